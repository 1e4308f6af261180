"""Loads reports of a narrow and of a wide table with long, hostile names in Chromium.

Usage: check_report.py BINARY [FOLDER]. With a folder, the runs and their screenshots stay in it.
"""

import csv
import math
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

HOSTILE = "<script>alert(1)</script> & $x^2$"
TARGET = "Unconfined compressive strength after soaking"
FIGURES = """Histogram, Box plots, Hexbin, Correlations, Parity plot, error by row, Residuals of,
Violins, Taylor, Radar, Score ranking, Choice of k, Loss curve, Learning curve, Tuning curve,
SHAP bars, SHAP beeswarm, SHAP waterfall, SHAP dependence, SHAP interaction, Partial dependence,
Feature reduction, Permutation null, The tree of m5p, on unseen families"""
STUDY = """--model=ann,xgb,m5p,mars,a-model-with-a-long-name-of-its-own=linear --folds=3 --tune=xgb
--trials=4 --reduce=1,2 --permutations=12 --compare-folds=2,4 --learning-curve --scrutinise=xgb,mars
--set=ann.epochs=20 --set=ann.ensemble=1 --set=xgb.n_estimators=30 --explain=xgb,ann --device=cpu"""

# Per figure: text that leaves it, text that covers other text, and a lack of marks.
FAULTS = """() => [...document.querySelectorAll('figure')].flatMap(figure => {
    const svg = figure.querySelector('svg'), frame = svg.getBoundingClientRect(), faults = [];
    const texts = [...svg.querySelectorAll('text')].filter(text => text.textContent.trim())
        .map(text => [text.textContent, text.getBoundingClientRect()]);
    const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
    texts.forEach(([text, box], place) => {
        if (shared(box, frame, 'left', 'right') < box.width - 1.5
            || shared(box, frame, 'top', 'bottom') < box.height - 1.5)
            faults.push(`"${text}" is clipped`);
        for (const [other, theirs] of texts.slice(0, place))
            if (shared(box, theirs, 'left', 'right') > 2
                && shared(box, theirs, 'top', 'bottom') > 2)
                faults.push(`"${text}" covers "${other}"`);
    });
    if (svg.querySelectorAll('circle, path, polyline, rect, line').length < 4)
        faults.push('it is empty');
    if (/NaN|inf\\b/.test(svg.innerHTML)) faults.push('it holds an undefined number');
    return faults.slice(0, 2).map(fault => `${figure.id}: ${fault}`);
})"""


def write_table(path: Path, features: int) -> None:
    """Twelve synthetic soils at 15 doses. All inputs but the dose belong to the soil."""
    draw = random.Random(features)
    long = [f"Share of the soil that passes sieve number {sieve} by mass" for sieve in range(37)]
    header = [
        HOSTILE,
        "Plasticity index of the untreated soil",
        "Classification by the unified system",
    ]
    header += long[: features - 3]
    rows = []
    for soil in range(12):
        own = [round(draw.uniform(1, 9) * 10 ** (column % 9 - 4), 6) for column in range(features)]
        for dose in range(15):
            strength = 9e3 * math.sqrt(dose + 1) * (1 + 900 * own[0]) + 4e3 * (dose > 7) * dose
            kind = f"montmorillonite-illite-kaolinite-{soil % 3}"
            rows.append([dose, own[0], kind, *own[3:], round(strength * draw.gauss(1, 0.05))])
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([[*header, TARGET], *rows])


def check(browser: Browser, report: Path) -> list[str]:
    page, faults = browser.new_page(viewport={"width": 1210, "height": 900}), list[str]()
    page.on("console", lambda message: faults.append(f"console: {message.text}"))
    page.on("pageerror", lambda error: faults.append(f"error: {error}"))
    page.on("request", lambda request: faults.append(f"request: {request.url}"))
    page.goto(report.as_uri())
    faults.remove(f"request: {report.as_uri()}")
    captions = " ".join(page.locator("figcaption b").all_inner_texts())
    wanted = [" ".join(title.split()) for title in FIGURES.split(",")]
    faults += [f"no figure: {title}" for title in wanted if title not in captions]
    assert page.locator("script").count() == 0 and HOSTILE in captions
    assert any("$x^2$" in text for text in page.locator("svg text").all_text_contents())
    assert page.locator(".answer").inner_text().startswith(f"The best model for {TARGET} is")
    faults += page.evaluate(FAULTS)
    page.screenshot(path=report.with_suffix(".png"), full_page=True)
    return faults


def main() -> None:
    with tempfile.TemporaryDirectory() as spare, sync_playwright() as playwright:
        folder, faults = Path(sys.argv[2] if sys.argv[2:] else spare).resolve(), []
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        for features in (3, 40):
            table, out = folder / f"{features}.csv", folder / f"{features}-inputs"
            write_table(table, features)
            data = ["--data", str(table), "--target", TARGET, f"--unit={TARGET}=Pa"]
            command = [sys.argv[1], "run", *data, *STUDY.split(), "--out", str(out)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            faults += [f"{out.name}: {fault}" for fault in check(browser, out / "report.html")]
        assert not faults, "\n".join(faults)
    print("Chromium shows every figure whole, with no error and no request")


if __name__ == "__main__":
    main()
