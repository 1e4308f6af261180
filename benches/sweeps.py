"""A sweep of 10-fold trials beside Optuna with XGBoost or PyTorch, on one thread.

`search` lets each side's TPE choose its trials. `replay` gives the peer the very list that our
random search fitted. XGBoost keeps its matrices between trials. PyTorch runs fold by fold, as is
usual, and with the folds stacked by hand. Our time is that of the whole process.
"""

import itertools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import lab
import networks
import numpy as np
import product
import spaces
import torch
import torch_networks as peer
import xgboost
from spaces import Settings
from synthetic import ROLES, Table
from torch_networks import Case

GOAL = 10.0
SPARROW_GOAL = 90.0
STEPS = 60
# The widths and rates of each network's default space.
NETWORKS: dict[str, spaces.Space] = {
    "ann": {"hidden": (16, 128, True), "learning_rate": (0.001, 0.05, True)},
    "lstm": {"hidden": (8, 48, True), "learning_rate": (0.003, 0.06, True)},
}
Scorers = dict[str, Callable[[Settings], float]]


def boosters(rows: int) -> Scorers:
    x, y = (part.numpy() for part in peer.synthetic_table(rows))
    held = [np.arange(rows) % peer.FOLDS == fold for fold in range(peer.FOLDS)]
    folds = [(xgboost.DMatrix(x[~own], y[~own]), xgboost.DMatrix(x[own]), y[own]) for own in held]

    def score(settings: Settings) -> float:
        rest = settings | {"nthread": 1, "tree_method": "exact"}
        trees = rest.pop("n_estimators")
        errors = [xgboost.train(rest, own, trees).predict(new) - truth for own, new, truth in folds]
        return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))

    # On tables this small `exact` is its faster method.
    return {"XGBoost": score}


def trainers(case: Case) -> Scorers:
    def score(settings: Settings, stacked: bool) -> float:
        own = Case(
            case.model, case.rows, settings["hidden"], case.epochs, 1, settings["learning_rate"]
        )
        return peer.cross_validate(own, stacked)[1]

    return {"by fold": lambda own: score(own, False), "stacked": lambda own: score(own, True)}


def sparrow(binary: Path, folder: Path) -> float:
    """CPU-seconds for 250 rounds of 30 sparrows, on 5 folds of 100 rows."""
    space = {
        "n_estimators": (10, 200, False),
        "max_depth": (1, 10, False),
        "learning_rate": (0.01, 1.0, False),
    }
    line = [
        Table.friedman(100, 5).write(folder),
        ROLES[0],
        "--ignore=fold",
        "--folds=5",
        "--device=cpu",
    ]
    line += ["--search=ssa", "--generation=30", "--trials=7500", *spaces.options("xgb", space)]
    outcome = product.run(binary, "tune", *line)
    print(
        f"sparrow search: {outcome.cpu_seconds:.1f} CPU-seconds,",
        f"{outcome.report['fitted']} distinct trials",
    )
    return outcome.cpu_seconds


def main() -> None:
    parser = product.parser(__doc__)
    parser.add_argument("--models", nargs="*", default=["xgb", "ann", "lstm"])
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 400])
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--replayed", type=int, default=32)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    with tempfile.TemporaryDirectory() as spare:
        missed = sparrow(options.binary, Path(spare)) > SPARROW_GOAL
        print(
            "model rows  peer      search: ours, theirs, ratio; best RMSE",
            "  replay: ours, theirs, ratio",
        )
        for model, rows in itertools.product(options.models, options.rows):
            case = Case(model, rows, 16, STEPS // -(-9 * rows // 10 // peer.BATCH))
            space, scorers = (
                (spaces.XGB, boosters(rows))
                if model == "xgb"
                else (NETWORKS[model], trainers(case))
            )
            fixed = [] if model == "xgb" else product.settings(model, peer.same_settings(case))
            line = [
                "tune",
                networks.write_table(Path(spare), rows),
                *ROLES,
                "--device=cpu",
                "--threads=1",
            ]
            line += [*fixed, *spaces.options(model, space)]
            own, out = (
                product.run(options.binary, *line, f"--trials={options.trials}"),
                Path(spare) / f"{model}{rows}",
            )
            line += ["--search=random", f"--trials={options.replayed}", "--out", out]
            again = product.run(options.binary, *line).seconds
            listed = [
                {name: type(ends[0])(row[name]) for name, ends in space.items()}
                for row in lab.read(out / "trials.csv")
            ]
            for name, score in scorers.items():
                score(listed[0])
                started, best = (
                    time.perf_counter(),
                    spaces.optimise(space, score, options.trials, 0),
                )
                searched = time.perf_counter() - started
                for settings in listed:
                    score(settings)
                replayed = time.perf_counter() - started - searched
                missed |= name != "stacked" and searched / own.seconds < GOAL
                search = f"{own.seconds:14.2f}{searched:8.1f}{searched / own.seconds:7.1f}"
                scores = f"{own.report['best']['cv']['rmse']:7.2f}{best:5.2f}"
                print(
                    f"{model:5}{rows:5}  {name:8}{search}{scores}",
                    f"{again:14.2f}{replayed:8.1f}{replayed / again:7.1f}",
                    flush=True,
                )
    raise SystemExit("a goal was missed" if missed else 0)


if __name__ == "__main__":
    main()
