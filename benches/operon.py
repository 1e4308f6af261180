"""`symbolic` beside Operon at size 30, on one thread and the tables of accuracy.py.

Operon has 200,000 evaluations and otherwise its defaults, on standardised inputs. With --refine,
the ways of refining are compared instead, at an equal number of evaluations.
"""

import time
from pathlib import Path

import lab
import numpy as np
import product

RMSE_GOAL = 0.95
TIME_GOAL = 0.5


def operon(table: lab.Table) -> tuple[float, float]:
    """Pooled RMSE and CPU-seconds."""
    from pyoperon.sklearn import SymbolicRegressor

    (x, y, folds), started = table.arrays(), time.process_time()
    errors = []
    for fold in np.unique(folds):
        held = folds == fold
        scaled = (x - x[~held].mean(0)) / np.maximum(x[~held].std(0), 1e-12)
        model = SymbolicRegressor(
            max_length=30, max_evaluations=200_000, n_threads=1, random_state=0
        )
        errors.append(model.fit(scaled[~held], y[~held]).predict(scaled[held]) - y[held])
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2))), time.process_time() - started


def main() -> None:
    parser = product.parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--refine", action="store_true")
    options = parser.parse_args()
    tables, recorded = lab.tables(options.folder), lab.peers(options.folder)

    def ours(table: lab.Table, *settings: str) -> tuple[float, float]:
        line = ["cv", *table.on_its_folds(), "--model=symbolic", "--threads=1", *settings]
        outcome = product.run(options.binary, *line)
        return outcome.report["models"][0]["cv"]["rmse"], outcome.cpu_seconds

    if options.refine:
        for refine in ("lm", "doa", "ooa", "rime", "none"):
            found = {table.name: ours(table, f"--set=symbolic.refine={refine}") for table in tables}
            ratios = [rmse / recorded[name, "operon"] for name, (rmse, _) in found.items()]
            total = sum(seconds for _, seconds in found.values())
            print(f"{refine:5} {product.geometric_mean(ratios):.3f}, {total:.0f} CPU-seconds")
        return
    print("table                RMSE / recorded, / this run's  CPU-seconds: ours, Operon's")
    rows = []
    for table in tables:
        (rmse, seconds), (theirs, their_seconds) = ours(table), operon(table)
        rows.append((rmse / recorded[table.name, "operon"], rmse / theirs, seconds / their_seconds))
        print(
            f"{table.name:24}{rows[-1][0]:8.2f}{rows[-1][1]:12.2f}{seconds:20.1f}{their_seconds:9.1f}"
        )
    error, fresh, share = (product.geometric_mean(column) for column in zip(*rows, strict=True))
    worst = max(row[2] for row in rows)
    print(f"RMSE ratio {error:.3f} ({fresh:.3f}); time ratio {share:.2f}, at most {worst:.2f}")
    raise SystemExit("a goal was missed" if error > RMSE_GOAL or share > TIME_GOAL else 0)


if __name__ == "__main__":
    main()
