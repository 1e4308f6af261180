"""Path-dependent TreeSHAP beside the faster of XGBoost and shap, at equal threads.

Each side grows its trees with the same settings on 1,000 synthetic rows by 10 inputs. A time runs
from rows in memory to their values. A peer that would take over --limit seconds explains as many
rows as fit in that time, and is scaled up.
"""

import itertools
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import product
import shap
import xgboost
from lab import Array
from sklearn.ensemble import RandomForestRegressor
from synthetic import ROLES, Table

GOAL = 3.0
BOOSTING = {"learning_rate": 0.05, "reg_lambda": 1}
FORESTS: dict[str, tuple[str, dict[str, Any]]] = {
    "shallow": ("xgb", {"n_estimators": 300, "max_depth": 3, **BOOSTING}),
    "middling": ("xgb", {"n_estimators": 100, "max_depth": 6, **BOOSTING}),
    "deep": ("xgb", {"n_estimators": 50, "max_depth": 12, **BOOSTING}),
    "unpruned": ("forest", {"n_estimators": 20}),
}


def timed(explain: Callable[[Array], object], x: Array, limit: float) -> float:
    def per_row(rows: int) -> float:
        started = time.perf_counter()
        explain(x[:rows])
        return (time.perf_counter() - started) / rows

    return len(x) * per_row(min(len(x), max(20, int(limit / min(per_row(20), per_row(20))))))


def peers(model: Any, pairs: bool) -> dict[str, Callable[[Array], object]]:  # noqa: ANN401
    explainer = shap.TreeExplainer(model)
    values = partial(explainer.shap_values, check_additivity=False)
    found = {"shap": explainer.shap_interaction_values if pairs else values}
    if isinstance(model, xgboost.XGBRegressor):
        asked = {"pred_interactions" if pairs else "pred_contribs": True}
        found["XGBoost"] = lambda x: model.get_booster().predict(xgboost.DMatrix(x), **asked)
    return found


def main() -> None:
    parser = product.parser(__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[300, 30_000])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--limit", type=float, default=4)
    options = parser.parse_args()
    machine, ratios = ["--device=cpu", f"--threads={options.threads}"], []
    print(f"XGBoost {xgboost.__version__}, shap {shap.__version__}")
    print("forest      rows  pairs  subgrade  fastest peer       ratio")
    with tempfile.TemporaryDirectory() as spare:
        train, saved = Table.friedman(1000, 10), Path(spare) / "model"
        for name, (kind, settings) in FORESTS.items():
            line = [train.write(Path(spare)), *ROLES, f"--model={kind}", "--intervals=none"]
            product.run(
                options.binary, "train", *line, *product.settings(kind, settings), "--out", saved
            )
            make = partial(xgboost.XGBRegressor, tree_method="exact")
            model = (make if kind == "xgb" else RandomForestRegressor)(
                **settings, n_jobs=options.threads
            )
            model.fit(train.x, train.y)
            for rows, pairs in itertools.product(options.rows, (False, True)):
                table = Table.friedman(rows, 10)
                line = [saved, table.write(Path(spare)), *machine, *["--interactions"] * pairs]
                own = product.run(options.binary, "explain", *line).report["seconds"]
                theirs, peer = min(
                    (timed(explain, table.x, options.limit), peer)
                    for peer, explain in peers(model, pairs).items()
                )
                ratios.append(theirs / own)
                print(
                    f"{name:9}{rows:7}{pairs!s:>7}{own:10.4f}",
                    f"{theirs:10.3f} {peer:8}{theirs / own:7.1f}",
                    flush=True,
                )
    raise SystemExit(f"the goal is {GOAL}" if min(ratios) < GOAL else 0)


if __name__ == "__main__":
    main()
