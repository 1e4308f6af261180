"""Every command with every model, as whole processes, on synthetic tables of growing size.

Models have their defaults, and there are 2 folds. `library` is the part of `cv` that runs from a
table in memory to predictions. `explain` takes 10 rows and `tune` 4 trials. A command that passes
--limit is shown as such, and is not tried on the larger tables of that width.
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import product
from synthetic import Table

ONE_ROW_GOAL = 0.02
THREADS_GOAL = 1.7
ROLES = ["--target=y", "--ignore=fold", "--device=cpu", "--folds=2"]
FORMULAS = {"linear", "ridge", "quadratic", "mars", "m5p", "tree", "symbolic"}


def lines(model: str, table: Table, path: Path) -> dict[str, list[object]]:
    saved, own = path.with_name("model"), [*ROLES, f"--model={model}"]
    given = ",".join(f"x{place}={value}" for place, value in enumerate(table.x[0]) if place > 1)
    found: dict[str, list[object]] = {
        "cv": ["cv", path, *own],
        "train": ["train", path, *own, "--out", saved],
        "predict": ["predict", saved, path],
        "explain": ["explain", saved, path, "--rows=10"],
        "mix": ["mix", saved, f"--given={given}", "--vary=x0,x1", "--require=10"],
    }
    found |= {"formula": ["formula", saved]} if model in FORMULAS else {}
    return found | (
        {} if model in ("mean", "linear") else {"tune": ["tune", path, *own, "--trials=4"]}
    )


def matrix(binary: Path, models: list[str], shapes: list[str], limit: int, folder: Path) -> None:
    too_slow: set[tuple[str, str, int]] = set()
    for shape in shapes:
        rows, features = map(int, shape.split("x"))
        table = Table.friedman(rows, features)
        path, out = table.write(folder), folder / shape
        whole: dict[str, list[object]] = {
            "describe": ["describe", path, *ROLES[:2]],
            "run": ["run", "--data", path, *ROLES, "--model=xgb,linear", "--out", out],
            "verify": ["verify", out],
        }
        for model, commands in [("-", whole), *((own, lines(own, table, path)) for own in models)]:
            print(f"{shape:11}{model:17}", end="")
            for name, line in commands.items():
                needs = (
                    "train"
                    if name in ("predict", "explain", "mix", "formula")
                    else "run" * (name == "verify")
                )
                try:
                    if {(model, name, features), (model, needs, features)} & too_slow:
                        continue
                    outcome = product.run(binary, *line, limit=limit)
                    print(f"{name} {outcome.seconds:.3f}", end="  ")
                    if name == "cv":
                        seconds = outcome.report["models"][0]["seconds"]
                        print(f"(library {seconds:.3f}, {outcome.peak_megabytes:.0f} MB)", end="  ")
                except TimeoutError:
                    too_slow.add((model, name, features))
                    print(f"{name} >{limit}", end="  ")
                except RuntimeError as refusal:
                    print(f"{name} [{str(refusal).splitlines()[-1][:90]}]", end="  ")
            print(flush=True)


def latency_and_threads(binary: Path, models: list[str], folder: Path) -> bool:
    """Whether a goal is missed."""
    path, row = Table.friedman(400, 10).write(folder), Table.friedman(1, 10).write(folder)
    missed, saved = False, folder / "model"
    print("model            one row, ms   two threads / one, for 10 folds of 400 rows")
    for model in models:
        own = [path, *ROLES[:3], f"--model={model}"]
        product.run(binary, "train", *own, "--folds=2", "--out", saved)

        def one_row() -> float:
            started = time.perf_counter()
            subprocess.run([binary, "predict", saved, row], capture_output=True, check=True)
            return time.perf_counter() - started

        latency = statistics.median(one_row() for _ in range(15))
        once = product.run(binary, "cv", *own, "--threads=1").report["models"][0]["seconds"]
        # Repeated until it lasts long enough to time.
        line = ["cv", *own, f"--repeats={min(200, 1 + int(0.5 / once))}"]
        one, two = (
            product.run(binary, *line, f"--threads={count}").report["models"][0]["seconds"]
            for count in (1, 2)
        )
        missed |= latency > ONE_ROW_GOAL or (one / two < THREADS_GOAL and model != "mean")
        print(f"{model:17}{1000 * latency:11.1f}{one / two:8.2f}", flush=True)
    return missed


def main() -> None:
    parser = product.parser(__doc__)
    shapes = [f"{rows}x{wide}" for wide in (5, 100) for rows in (40, 400, 4000, 100_000)]
    parser.add_argument("--tables", nargs="*", default=shapes, metavar="ROWSxFEATURES")
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--limit", type=int, default=15, metavar="SECONDS")
    parser.add_argument("--only-tables", action="store_true")
    options = parser.parse_args()
    models = options.models or [
        own["name"] for own in product.run(options.binary, "models").report["models"]
    ]
    with tempfile.TemporaryDirectory() as folder:
        matrix(options.binary, models, options.tables, options.limit, Path(folder))
        missed = not options.only_tables and latency_and_threads(
            options.binary, models, Path(folder)
        )
    raise SystemExit("a goal was missed" if missed else 0)


if __name__ == "__main__":
    main()
