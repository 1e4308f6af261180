"""Runs each model's Python and workbook exports, in Python and LibreOffice, against `predict`.

The names and levels try to inject code. Models train on even values and predict odd ones too, which
puts rows exactly on the trees' thresholds.
"""

import csv
import io
import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path

MODELS = ["linear", "ridge", "quadratic", "mars", "m5p", "tree", "symbolic"]
HEADER = ['a"]+__import__("os")._exit(7)#', '=1+cmd|\'x\'!A1 """', "soil\\"]
LEVELS = ["clay", '")+1/0+("', "sa*d", "sand"]
TARGET = 'y"""; raise SystemExit(7)'
VARIANTS = {
    "plain": [],
    "prepared": ["--transform=log", "--fill=lime=0", "--derive=gap=lime - 0.1 * days"],
}


def table(rows: int, step: int) -> str:
    draw, text = random.Random(step), io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*HEADER, "lime", "days", TARGET])
    for row in range(rows):
        a, b, lime, days = (draw.randrange(0, 20 + 2 * (step == 1), step) for _ in range(4))
        soil = draw.randrange(len(LEVELS))
        y = 20 + (3 * a if a < 9 else 60 - a) + 0.1 * b * lime + 7 * soil + days + draw.random()
        cells = [a / 10, b, LEVELS[soil], lime or "", days]
        if row % 10 == 9:
            cells[row // 10 % 3] = ""
        writer.writerow([*cells, round(y, 2)])
    return text.getvalue()


def output(*command: object, given: str = "") -> str:
    done = subprocess.run(list(map(str, command)), input=given, capture_output=True, text=True)
    assert done.returncode == 0, (command, done.returncode, done.stderr)
    return done.stdout


def assert_equal(found: list[str], expected: list[dict[str, str]], what: str) -> None:
    for own, row in zip(found, expected, strict=True):
        assert math.isclose(float(own), float(row["prediction"]), rel_tol=1e-9), (what, own, row)


def main() -> None:
    binary, train, new = sys.argv[1], table(200, 2), table(150, 1)
    with tempfile.TemporaryDirectory() as spare:
        folder, expected = Path(spare), {}
        for model, variant in ((model, variant) for model in MODELS for variant in VARIANTS):
            name = f"{model}-{variant}"
            saved, script, book = (folder / f"{name}.{end}" for end in ("model", "py", "xlsx"))
            options = [f"--model={model}", "--intervals=none", "--set=symbolic.evaluations=9000"]
            options += [f"--target={TARGET}", *VARIANTS[variant], f"--out={saved}"]
            output(binary, "train", "-", *options, given=train)
            predicted = output(binary, "predict", saved, "-", given=new)
            expected[name] = list(csv.DictReader(io.StringIO(predicted)))
            output(binary, "formula", saved, "--out", script)
            assert_equal(output(sys.executable, script, given=new).split(), expected[name], name)
            output(binary, "formula", saved, "--data=-", "--out", book, given=new)

        # The last fields ask for UTF-8 and for values in full, not as they are shown.
        form = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,false"
        profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
        books = sorted(folder.glob("*.xlsx"))
        output("soffice", profile, "--headless", "--convert-to", form, "--outdir", folder, *books)
        for name, rows in expected.items():
            sheet = list(csv.reader((folder / f"{name}.csv").read_text("utf-8").splitlines()))
            result, specimens = sheet[4].index(TARGET), sheet[5 : 5 + len(rows)]
            assert_equal([row[result] for row in specimens], rows, f"{name}.xlsx")
            assert len({row[result + 1] for row in specimens}) > 1, "the range check never varies"
    print("Python and LibreOffice give what predict gives")


if __name__ == "__main__":
    main()
