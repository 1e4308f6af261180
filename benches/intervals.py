"""How often 95% intervals hold rows that had no part in the model or its calibration.

FOLDER is as for accuracy.py. For each value of `fold`, and then for up to ten sets of whole
`group`s, it runs `train` on the other rows and `predict` on those. Neither column is shown to
subgrade, so it must find the families itself. Coverage is averaged over the tables.
"""

import csv
import tempfile
from pathlib import Path
from statistics import mean

import product

HELD_OUT_GOAL = (0.93, 0.98)
UNSEEN_GOAL = 0.88


def coverage(binary: Path, model: str, rows: list[dict[str, str]], parts: list[str]) -> float:
    columns = [name for name in rows[0] if name not in ("group", "fold")]
    hits = 0
    with tempfile.TemporaryDirectory() as folder:
        train, test, saved = (Path(folder) / name for name in ("train.csv", "test.csv", "model"))
        for part in set(parts):
            sides = [
                [row for row, own in zip(rows, parts, strict=True) if (own == part) == held]
                for held in (False, True)
            ]
            for path, side in zip((train, test), sides, strict=True):
                product.write_table(
                    path, columns, ([row[name] for name in columns] for row in side)
                )
            product.run(
                binary, "train", train, "--target", columns[-1], "--model", model, "--out", saved
            )
            bounds = product.run(binary, "predict", saved, test).report["predictions"]
            for own, row in zip(bounds, sides[1], strict=True):
                hits += (
                    own["lower"] is not None
                    and own["lower"] <= float(row[columns[-1]]) <= own["upper"]
                )
    return hits / len(rows)


def main() -> None:
    parser = product.parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="xgb")
    options = parser.parse_args()
    missed = False
    for model in options.model.split(","):
        held_out, unseen = [], []
        for table in sorted((options.folder / "tables").glob("*.csv")):
            rows = list(csv.DictReader(table.read_text().splitlines()))
            held_out.append(coverage(options.binary, model, rows, [row["fold"] for row in rows]))
            if "group" in rows[0]:
                groups = list(dict.fromkeys(row["group"] for row in rows))
                parts = [str(groups.index(row["group"]) % 10) for row in rows]
                unseen.append(coverage(options.binary, model, rows, parts))
        for name, shares in (("held-out rows", held_out), ("unseen groups", unseen)):
            print(
                f"{model:17}{name} {mean(shares):.3f}  per table", *(f"{one:.2f}" for one in shares)
            )
        missed |= (
            not HELD_OUT_GOAL[0] <= mean(held_out) <= HELD_OUT_GOAL[1] or mean(unseen) < UNSEEN_GOAL
        )
    raise SystemExit("a goal was missed" if missed else 0)


if __name__ == "__main__":
    main()
