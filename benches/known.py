"""What one or two known specimens do for an unseen group, on the tables of lab.py that have groups.

Each fold of whole groups is predicted by a model that `train --group` fitted on the rest. A draw
takes random specimens of each group as `--known`; they and their replicates are not scored. R² is
pooled over the folds, and then averaged over the draws. Other arguments go to `subgrade train`.
"""

import csv
import io
import random
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import lab
import numpy as np
import product

GOALS = {"cbr-ash": 0.55}
DRAWS = 20
# That `train` needs to calibrate for known specimens.
FEWEST_GROUPS = 4
Rows = list[dict[str, str]]


def drawn(rows: Rows, inputs: list[str], count: int, seed: int) -> tuple[Rows, Rows]:
    """The known specimens, and the rows to score."""
    groups: dict[str, dict[tuple[str, ...], Rows]] = defaultdict(dict)
    for row in rows:
        groups[row["group"]].setdefault(tuple(row[name] for name in inputs), []).append(row)
    known, scored, stream = [], [], random.Random(seed)
    for mixes in (list(own.values()) for own in groups.values() if len(own) > count):
        stream.shuffle(mixes)
        known += [stream.choice(replicates) for replicates in mixes[:count]]
        scored += [row for replicates in mixes[count:] for row in replicates]
    return known, scored


def r2(rows: list[list[float]]) -> float:
    observed, predicted, *_ = np.array(rows).T
    return float(1 - np.mean((observed - predicted) ** 2) / observed.var())


def main() -> None:
    parser = product.parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+")
    options, passed_on = parser.parse_known_args()
    missed = False
    print("table                 R², coverage and rows scored, with 0, 1 and 2 known specimens")
    for table in lab.tables(options.folder):
        groups = {row.get("group") for row in table.rows}
        if len(groups) <= FEWEST_GROUPS or table.name not in (options.tables or [table.name]):
            continue
        *inputs, target = table.columns
        found: dict[tuple[int, int], list[list[float]]] = defaultdict(list)
        with tempfile.TemporaryDirectory() as spare:
            folder, saved = Path(spare), Path(spare) / "model"
            rows = table.by_group(folder).rows
            for fold in sorted({row["fold"] for row in rows}):
                train = lab.write(
                    folder / "train.csv", [row for row in rows if row["fold"] != fold]
                )
                roles = [f"--target={target}", "--group=group", "--ignore=fold", "--device=cpu"]
                product.run(options.binary, "train", train.path, *roles, "--out", saved, *passed_on)
                for count, seed in [
                    (0, 0),
                    *((count, seed) for count in (1, 2) for seed in range(DRAWS)),
                ]:
                    known, scored = drawn(
                        [row for row in rows if row["fold"] == fold], inputs, count, seed
                    )
                    if not scored:
                        continue
                    line = [
                        options.binary,
                        "predict",
                        saved,
                        lab.write(folder / "new.csv", scored).path,
                    ]
                    line += (
                        ["--known", lab.write(folder / "known.csv", known).path] if known else []
                    )
                    text = subprocess.run(line, capture_output=True, text=True, check=True).stdout
                    names = (target, "prediction", "lower", "upper")
                    found[count, seed] += [
                        [float(row[name] or "nan") for name in names]
                        for row in csv.DictReader(io.StringIO(text))
                    ]
        print(f"{table.name:20}", end="")
        for count in range(3):
            draws = [rows for (own, _), rows in found.items() if own == count]
            score = np.mean([r2(rows) for rows in draws])
            covered = np.mean([low <= y <= high for rows in draws for y, _, low, high in rows])
            missed |= count == 1 and bool(score < GOALS.get(table.name, -np.inf))
            print(f"{score:9.2f}{covered:5.0%}{len(draws[0]):5}", end="", flush=True)
        print()
    raise SystemExit("a goal was missed" if missed else 0)


if __name__ == "__main__":
    main()
