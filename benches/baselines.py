"""10-fold cross-validation of the baselines in subgrade and in their peers, side by side.

Both sides get the same hyperparameters and one thread. A time runs from a table in memory to
out-of-fold predictions, and is the best of --rounds; of earth and Weka only the fits are timed.
The tables are synthetic. From 40,000 cells on there are 2 folds, and fewer trees.
"""

import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import foreign
import product
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn import (
    ensemble,
    gaussian_process,
    linear_model,
    neighbors,
    pipeline,
    preprocessing,
    tree,
)
from synthetic import Table
from threadpoolctl import threadpool_limits
from xgboost import XGBRegressor

LAB_ROWS = 1000

Peer = Callable[[Table], float]


@dataclass
class Contest:
    settings: dict[str, Any]
    peers: dict[str, Peer]
    # How many times faster than the fastest peer, on lab-sized tables.
    goal: float = 2.0


def python(make: Callable[[], Any]) -> Peer:
    def seconds(table: Table) -> float:
        started, folds = time.perf_counter(), table.fold_of_rows()
        for fold in range(table.folds):
            held = folds == fold
            make().fit(table.x[~held], table.y[~held]).predict(table.x[held])
        return time.perf_counter() - started

    return seconds


def scaled(make: Callable[[], Any]) -> Peer:
    return python(lambda: pipeline.make_pipeline(preprocessing.StandardScaler(), make()))


def earth(table: Table) -> float:
    code = f"""x <- as.matrix(d[-ncol(d)]); k <- seq_len(nrow(d)) %% {table.folds};
        invisible(earth(x[1:30, ], d$y[1:30]));
        fit <- function(f) earth(x[k != f, ], d$y[k != f], degree = 2);
        cat(system.time(for (f in unique(k)) fit(f))[["elapsed"]])"""
    return float(foreign.r(code, table.x, table.y))


def weka(table: Table) -> float:
    return float(foreign.weka("time", table.folds, table.x, table.y))


def contests(table: Table) -> dict[str, Contest]:
    (rows, features), large = table.x.shape, table.is_large
    forest = {"n_estimators": 10 if large else 100}
    boosting = {"n_estimators": 100, "learning_rate": 0.3, "max_depth": 6, "reg_lambda": 1}
    cat = {"iterations": 200 if large else 1000, "depth": 6, "learning_rate": 0.05}
    light = {"num_leaves": 64, "min_child_samples": 1, "min_data_in_bin": 1, "verbose": -1}
    boosters = {
        "XGBoost hist": python(lambda: XGBRegressor(**boosting, n_jobs=1)),
        "LightGBM": python(lambda: LGBMRegressor(**boosting, **light, n_jobs=1)),
    }
    gb = {"scikit-learn": python(lambda: ensemble.GradientBoostingRegressor(**forest))}
    quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    knn = {"n_neighbors": 5, "weights": "distance"}
    as_earth = {"nk": 0, "thresh": 0.001, "adjust_endspan": 3}
    found = {
        "xgb": Contest(boosting, boosters, 10 if rows <= 150 else 5),
        "catb": Contest(cat, {"CatBoost": python(lambda: CatBoostRegressor(**cat, **quiet))}, 4),
        "gb": Contest(forest, gb),
        "tree": Contest(
            {"min_samples_split": 2}, {"scikit-learn": python(tree.DecisionTreeRegressor)}
        ),
        "forest": Contest(
            forest, {"scikit-learn": python(lambda: ensemble.RandomForestRegressor(**forest))}, 10
        ),
        "extra-trees": Contest(
            forest, {"scikit-learn": python(lambda: ensemble.ExtraTreesRegressor(**forest))}
        ),
        "mars": Contest(as_earth, {"earth": earth}, 2),
        "m5p": Contest({"criterion": "weka", "smoothing": 15}, {"Weka": weka}, 2),
        "knn": Contest(knn, {"scikit-learn": scaled(lambda: neighbors.KNeighborsRegressor(**knn))}),
        "linear": Contest({}, {"scikit-learn": python(linear_model.LinearRegression)}),
        "ridge": Contest({}, {"scikit-learn": scaled(linear_model.Ridge)}),
    }
    if table.x.size > 1_000_000:
        # Weka would take a quarter of an hour.
        del found["m5p"]
    if not large:
        boosters["XGBoost exact"] = python(
            lambda: XGBRegressor(**boosting, n_jobs=1, tree_method="exact")
        )
    if rows * features <= 4000:
        kernels = gaussian_process.kernels
        kernel = kernels.ConstantKernel() * kernels.Matern(
            [1.0] * features, nu=2.5
        ) + kernels.WhiteKernel(0.1)
        process = scaled(
            lambda: gaussian_process.GaussianProcessRegressor(kernel, normalize_y=True)
        )
        found["gaussian-process"] = Contest({}, {"scikit-learn": process}, 10)
    return found


def main() -> None:
    parser = product.parser(__doc__)
    parser.add_argument(
        "--tables",
        nargs="+",
        default=[f"{rows}x{wide}" for wide in (5, 100) for rows in (40, 400, 4000, 100_000)],
        metavar="ROWSxFEATURES",
    )
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    missed = []
    print("model                 table  subgrade  fastest peer            ratio  goal")
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for shape in options.tables:
            rows, features = map(int, shape.split("x"))
            table = Table.friedman(rows, features)
            path = table.write(Path(folder))
            for model, contest in contests(table).items():
                if options.models and model not in options.models:
                    continue
                command = [
                    "cv",
                    path,
                    "--target=y",
                    "--fold-column=fold",
                    "--device=cpu",
                    "--threads=1",
                    f"--model={model}",
                ]
                command += product.settings(model, contest.settings)
                rounds = range(options.rounds)
                own = min(
                    product.run(options.binary, *command).report["models"][0]["seconds"]
                    for _ in rounds
                )
                theirs, name = min(
                    (peer(table), name) for name, peer in contest.peers.items() for _ in rounds
                )
                goal = 1 if rows > LAB_ROWS else contest.goal if features <= 12 else 2
                times = f"{own:10.4f}{theirs:9.3f} {name:14}{theirs / own:7.1f}"
                print(f"{model:17}{shape:>10}{times}{goal:6}", flush=True)
                missed += [f"{model} on {shape}"] * (theirs / own < goal)
    raise SystemExit(f"goals missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
