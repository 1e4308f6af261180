"""Every model beside other tools on real tables, on both kinds of split.

A figure is the geometric mean over the tables of a pooled out-of-fold RMSE divided by another.
`usual` is on each table's own folds, where the peers' errors are the recorded ones. `unseen` holds
out whole groups, and the Python peers run beside us. Other arguments go to `subgrade cv`.
"""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import lab
import numpy as np
import product
from catboost import CatBoostRegressor
from sklearn import ensemble, linear_model, model_selection, neighbors, pipeline, preprocessing
from xgboost import XGBRegressor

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
    "linear": {},
    "mean": {},
}
WORST_AUTO = 1.05

PEERS: dict[str, Any] = {
    "catboost": CatBoostRegressor(verbose=0, allow_writing_files=False, thread_count=1),
    "xgboost": XGBRegressor(n_jobs=1),
    "sklearn-forest": ensemble.RandomForestRegressor(random_state=0),
    "sklearn-extra-trees": ensemble.ExtraTreesRegressor(random_state=0),
    "sklearn-boost": ensemble.GradientBoostingRegressor(random_state=0),
    "sklearn-knn": neighbors.KNeighborsRegressor(),
    "sklearn-ridge": linear_model.Ridge(),
}


def theirs(peer: str, table: lab.Table) -> float:
    x, y, folds = table.arrays()
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), PEERS[peer])
    split = model_selection.PredefinedSplit(folds)
    return float(
        np.sqrt(np.mean((model_selection.cross_val_predict(model, x, y, cv=split) - y) ** 2))
    )


def ratios(errors: list[float], others: list[float]) -> list[float]:
    return [own / other for own, other in zip(errors, others, strict=True)]


def main() -> None:
    parser = product.parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default=",".join(GOALS))
    parser.add_argument("--peers", default=",".join(PEERS))
    options, passed_on = parser.parse_known_args()
    warnings.simplefilter("ignore")
    tables, recorded = lab.tables(options.folder), lab.peers(options.folder)
    usual = {peer: [recorded[table.name, peer] for table in tables] for _, peer in recorded}
    missed = False

    def ours(model: str, line: list[object]) -> product.Outcome:
        return product.run(options.binary, "cv", *line, f"--model={model}", *passed_on)

    def errors(outcomes: list[product.Outcome]) -> list[float]:
        return [outcome.report["models"][0]["cv"]["rmse"] for outcome in outcomes]

    def beside_catboost(name: str, split: dict[str, list[float]]) -> float:
        return product.geometric_mean(ratios(split[name], split["catboost"]))

    with tempfile.TemporaryDirectory() as folder:
        grouped = [table.by_group(Path(folder)) for table in tables if table.has_groups]
        chosen = {"catboost", *options.peers.split(",")}
        unseen = {peer: [theirs(peer, table) for table in grouped] for peer in chosen}
        print("RMSE / CatBoost's     usual unseen  CPU-seconds for usual; RMSE / its own peer's")
        for peer in usual:
            fresh = f"{beside_catboost(peer, unseen):7.3f}" if peer in unseen else ""
            print(f"{peer:20}{beside_catboost(peer, usual):7.3f}{fresh}", flush=True)
        for model in options.model.split(","):
            outcomes = [ours(model, table.on_its_folds()) for table in tables]
            usual[model] = errors(outcomes)
            unseen[model] = errors(
                [ours(model, own.on_its_folds("--group=group")) for own in grouped]
            )
            both = "".join(f"{beside_catboost(model, split):7.3f}" for split in (usual, unseen))
            print(f"{model:20}{both}{sum(own.cpu_seconds for own in outcomes):7.1f}", end="")
            for peer, goal in GOALS[model].items():
                ratio = product.geometric_mean(ratios(usual[model], usual[peer]))
                missed |= ratio > goal
                print(f"  {peer} {ratio:.3f} (goal {goal})", end="")
            if model == "auto":
                each = [ratios(split[model], split["catboost"]) for split in (usual, unseen)]
                missed |= max(each[0]) > WORST_AUTO or beside_catboost(model, unseen) >= 1
                print(
                    "\n  per table:",
                    *(" ".join(f"{one:.2f}" for one in own) + ";" for own in each),
                    end="",
                )
            print(flush=True)
    raise SystemExit("a goal was missed" if missed else 0)


if __name__ == "__main__":
    main()
