"""How good a winner each search finds at equal trials, beside Optuna's TPE and random search.

All tune subgrade's `xgb` over one space, on the tables of lab.py and their own folds, so only the
search differs. A figure is the geometric mean over tables and seeds of the best RMSE divided by
that of random search, with the standard error of that mean.
"""

import itertools
from pathlib import Path

import lab
import numpy as np
import product
import spaces


def main() -> None:
    parser = product.parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--searches", nargs="+", default=["optuna", "tpe", "bayes", "ssa", "doa", "ooa", "rime"]
    )
    parser.add_argument("--trials", type=int, default=60)
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()

    def best(search: str, table: lab.Table, seed: int) -> float:
        line = [*table.on_its_folds(), f"--seed={seed}", "--threads=1"]

        def score(settings: spaces.Settings) -> float:
            outcome = product.run(
                options.binary, "cv", *line, "--model=xgb", *product.settings("xgb", settings)
            )
            return float(outcome.report["models"][0]["cv"]["rmse"])

        if search == "optuna":
            return spaces.optimise(spaces.XGB, score, options.trials, seed)
        line += [
            f"--search={search}",
            f"--trials={options.trials}",
            *spaces.options("xgb", spaces.XGB),
        ]
        return float(product.run(options.binary, "tune", *line).report["best"]["cv"]["rmse"])

    cases, logs = list(itertools.product(lab.tables(options.folder), range(options.seeds))), {}
    for search in ["random", *options.searches]:
        logs[search] = np.log([best(search, *case) for case in cases])
        gaps = logs[search] - logs["random"]
        spread = gaps.std(ddof=1) / np.sqrt(len(gaps))
        print(
            f"{search:8}{np.exp(gaps.mean()):7.3f} ± {spread:.3f};",
            f"ahead in {sum(gaps < 0)} of {len(gaps)}",
            flush=True,
        )
    missed = "tpe" in logs and any(
        logs["tpe"].mean() > logs.get(peer, logs["tpe"]).mean() for peer in ("optuna", "random")
    )
    raise SystemExit("the default search is behind" if missed else 0)


if __name__ == "__main__":
    main()
