"""RMSE ratios to other tools on real tables.

FOLDER holds tables/*.csv, whose columns are the inputs, the target, perhaps `group`, and `fold`;
and peers.csv, with the columns table, peer and rmse. A ratio is the geometric mean over the tables
of our pooled out-of-fold RMSE divided by the peer's. Other arguments go to `subgrade cv`.
"""

import csv
from pathlib import Path

import product

# Per model, its peers and the ratio that it should not exceed.
GOALS: dict[str, dict[str, float]] = {
    "lstm": {"sklearn-mlp": 0.95},
    "ann": {"sklearn-mlp": 0.95, "realmlp": 1.0},
    "soft-gbdt": {"sklearn-mlp": 0.95},
    "tree": {"sklearn-tree": 1.02},
    "forest": {"sklearn-forest": 1.02},
    "extra-trees": {"sklearn-extra-trees": 1.02},
    "gb": {"sklearn-boost": 1.02},
    "xgb": {"xgboost": 1.02},
    "catb": {"catboost": 1.02},
    "m5p": {"weka-m5p": 1.02},
    "mars": {"earth": 0.97},
    "knn": {"sklearn-knn": 1.02},
    "ridge": {"sklearn-ridge": 1.02},
    "gaussian-process": {"sklearn-gp": 1.02},
    "symbolic": {"operon": 0.95},
    "auto": {"catboost": 0.88},
    # These have no peer of their own, and must beat a straight line.
    "lwp": {"sklearn-ridge": 1.0},
    "quadratic": {"sklearn-ridge": 1.0},
}


def main() -> None:
    parser = product.parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default=",".join(GOALS))
    options, passed_on = parser.parse_known_args()
    with (options.folder / "peers.csv").open() as file:
        peers = {(row["table"], row["peer"]): float(row["rmse"]) for row in csv.DictReader(file)}

    missed = False
    for model in options.model.split(","):
        rmse, seconds = {}, {}
        for table in sorted((options.folder / "tables").glob("*.csv")):
            header = table.read_text().splitlines()[0].split(",")
            *_, target = (name for name in header if name not in ("group", "fold"))
            roles = ["--target", target, "--fold-column", "fold"]
            roles += ["--ignore", "group"] if "group" in header else []
            command = ["cv", table, *roles, "--model", model, "--device", "cpu", *passed_on]
            outcome = product.run(options.binary, *command)
            rmse[table.stem] = outcome.report["models"][0]["cv"]["rmse"]
            seconds[table.stem] = outcome.cpu_seconds
        for peer, goal in GOALS[model].items():
            ratios = [ours / peers[table, peer] for table, ours in rmse.items()]
            ratio = product.geometric_mean(ratios)
            missed |= ratio > goal
            each = " ".join(f"{one:.2f}" for one in ratios)
            print(f"{model:16} / {peer:19} {ratio:.3f} (goal {goal})  per table {each}")
        first = next(iter(seconds))
        total = sum(seconds.values())
        print(f"{'':16}   CPU-seconds: {seconds[first]:.2f} on {first}, {total:.1f} in all")
    raise SystemExit("a goal was missed" if missed else 0)


if __name__ == "__main__":
    main()
