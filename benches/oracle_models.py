"""Writes tests/fixtures/peers.json: synthetic tables, and what other tools make of them.

Each model is fitted on the first rows and predicts the rest. Inputs are multiples of 1/1024, which
f32 holds exactly, and leaves are large enough that no two splits tie.
"""

import json
import re
from pathlib import Path
from typing import Any

import foreign
import numpy as np
from foreign import Array
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

TRAIN = 160
ROWS = 190
Case = dict[str, Any]


def tables() -> dict[str, tuple[Array, Array]]:
    generator = np.random.default_rng(4)
    x = generator.integers(0, 10 * 1024, (ROWS, 3)) / 1024
    noise = generator.normal(size=ROWS)
    a, b, c = x.T
    smooth = 4 * np.sin(a) + 0.3 * a * b + c + noise
    gaps = np.where((generator.random(x.shape) < 0.3) & [False, True, False], np.nan, x)
    # A full factorial design, in which neither hinge can hide the other.
    grid = np.vstack([np.column_stack([*np.divmod(np.arange(TRAIN), 10), c[:TRAIN]]), x[TRAIN:]])
    hinges = 3 * np.maximum(grid[:, 0] - 7, 0) + 2 * np.maximum(5 - grid[:, 1], 0) + 0.05 * noise
    regimes = np.where(a < 5, 2 * b, 60 - 3 * c) + 0.3 * noise
    laws = {
        "smooth": (x, smooth),
        "gaps": (gaps, smooth),
        "hinges": (grid, hinges),
        "regimes": (x, regimes),
    }
    return {
        name: (inputs, np.round(target * 1024) / 1024) for name, (inputs, target) in laws.items()
    }


def python_cases(data: dict[str, tuple[Array, Array]]) -> list[Case]:
    peers: dict[str, Any] = {
        "tree": DecisionTreeRegressor,
        "gb": GradientBoostingRegressor,
        "xgb": lambda **settings: XGBRegressor(tree_method="exact", **settings),
        "knn": lambda **settings: make_pipeline(StandardScaler(), KNeighborsRegressor(**settings)),
        "ridge": lambda **settings: make_pipeline(StandardScaler(), Ridge(**settings)),
    }
    large = {"n_estimators": 12, "min_child_weight": 7}
    wanted: list[tuple[str, str, dict[str, Any]]] = [
        ("tree", "smooth", {"min_samples_leaf": 6}),
        ("tree", "smooth", {"max_depth": 4, "min_samples_split": 25, "min_impurity_decrease": 0.6}),
        ("tree", "gaps", {"min_samples_leaf": 10}),
        ("gb", "smooth", {"n_estimators": 40, "min_samples_leaf": 6}),
        ("xgb", "smooth", large),
        ("xgb", "smooth", large | {"reg_lambda": 4, "reg_alpha": 3, "gamma": 25, "max_depth": 4}),
        ("xgb", "gaps", {"n_estimators": 6, "min_child_weight": 15, "max_depth": 2}),
        ("knn", "smooth", {"n_neighbors": 5, "weights": "uniform"}),
        ("knn", "smooth", {"n_neighbors": 9, "weights": "distance", "p": 1}),
        ("ridge", "smooth", {"alpha": 30}),
    ]
    cases = []
    for model, table, settings in wanted:
        x, y = data[table]
        predicted = peers[model](**settings).fit(x[:TRAIN], y[:TRAIN]).predict(x[TRAIN:])
        # XGBoost keeps its sums in f32.
        tolerance = 1e-4 if model == "xgb" else 1e-9
        case = {"model": model, "table": table, "settings": settings, "tolerance": tolerance}
        cases.append(case | {"predicted": predicted.tolist()})
    return cases


def loess_case(x: Array, y: Array, degree: int, span: float) -> Case:
    code = f"""d[1:3] <- scale(d[1:3], scale = sapply(d[1:{TRAIN}, 1:3], sd));
        fit <- loess(y ~ x0 + x1 + x2, d[1:{TRAIN}, ], span = {span}, degree = {degree},
                     normalize = FALSE, surface = "direct");
        cat(predict(fit, d[-(1:{TRAIN}), ]))"""
    settings = {"degree": degree, "span": span, "ridge": 0}
    predicted = [float(word) for word in foreign.r(code, x, y).split()]
    return {
        "model": "lwp",
        "table": "smooth",
        "settings": settings,
        "tolerance": 1e-8,
        "predicted": predicted,
    }


def earth_case(x: Array, y: Array) -> Case:
    code = f"""fit <- earth(y ~ ., d[1:{TRAIN}, ], degree = 2, minspan = 1, endspan = 5);
        for (term in fit$selected.terms[-1]) for (input in which(fit$dirs[term, ] != 0))
            cat("hinge", input - 1, fit$cuts[term, input], fit$dirs[term, input], "\\n");
        cat("predicted", predict(fit, d[-(1:{TRAIN}), ]))"""
    *lines, last = foreign.r(code, x, y).splitlines()
    hinges = [line.split()[1:] for line in lines]
    return {
        "model": "mars",
        "table": "hinges",
        "settings": {
            "minspan": 1,
            "endspan": 5,
            "nk": 0,
            "thresh": 0.001,
            "adjust_endspan": 3,
            "extrapolation": "linear",
        },
        "tolerance": 1e-6,
        "hinges": [[int(at), float(knot), sign == "1"] for at, knot, sign in hinges],
        "predicted": [float(word) for word in last.split()[1:]],
    }


def weka_case(x: Array, y: Array) -> Case:
    text = foreign.weka("show", TRAIN, x, y)
    return {
        "model": "m5p",
        "table": "regimes",
        "settings": {"criterion": "weka", "smoothing": 15},
        "tolerance": 1e-5,
        "splits": [[int(at), float(cut)] for at, cut in re.findall(r"x(\d) <= +([\d.]+)", text)],
        "predicted": [float(word) for word in re.findall(r"predicted (\S+)", text)],
    }


def main() -> None:
    data = tables()
    cases = python_cases(data)
    cases += [loess_case(*data["smooth"], *shape) for shape in ((0, 0.1), (1, 0.3), (2, 0.75))]
    cases += [earth_case(*data["hinges"]), weka_case(*data["regimes"])]
    texts = {}
    for name, (x, y) in data.items():
        rows = [foreign.names(x), *np.column_stack([x, y]).tolist()]
        texts[name] = "".join(",".join(map(str, row)) + "\n" for row in rows)
    lines = ",\n".join(map(json.dumps, cases))
    path = Path(__file__).parent.parent / "tests" / "fixtures" / "peers.json"
    path.write_text(
        f'{{"train": {TRAIN}, "cases": [\n{lines}\n], "tables": {json.dumps(texts, indent=0)}}}\n'
    )


if __name__ == "__main__":
    main()
