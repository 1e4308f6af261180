"""10-fold training of the networks in subgrade and in PyTorch, side by side on the CPU.

Each side's time runs from a table in memory to out-of-fold predictions, and is the best of
--rounds. PyTorch is warmed up first; subgrade starts cold each time. The tables are synthetic.
"""

import itertools
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import product
import torch
import torch_networks as peer
from torch_networks import Case

MEAN_GOAL = 5.0
WORST_GOAL = 1.5


def write_table(folder: Path, rows: int) -> Path:
    path = folder / f"synthetic-{rows}.csv"
    x, y = peer.synthetic_table(rows)
    header = [*(f"x{column}" for column in range(peer.FEATURES)), "y", "fold"]
    cells = ([*x[row].tolist(), y[row].item(), row % peer.FOLDS] for row in range(rows))
    product.write_table(path, header, cells)
    return path


def ours(binary: Path, table: Path, case: Case, *arguments: object) -> tuple[float, float]:
    """Seconds and pooled RMSE."""
    roles = ["--target", "y", "--fold-column", "fold", "--repeats", case.repeats]
    settings = product.settings(case.model, peer.same_settings(case))
    outcome = product.run(binary, "cv", table, *roles, "--model", case.model, *settings, *arguments)
    result = outcome.report["models"][0]
    return result["seconds"], result["cv"]["rmse"]


def main() -> None:
    parser = product.parser(__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--models", nargs="+", default=peer.MODELS)
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 1000, 10_000])
    parser.add_argument("--widths", nargs="+", type=int, default=[16, 27, 50, 128])
    parser.add_argument("--steps", type=int, default=280, help="steps per fold, in whole epochs")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--smoke", action="store_true", help="only see that it runs: no goals")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)
    machine = ["--device", "cpu", "--threads", options.threads]

    print(f"PyTorch {torch.__version__}, {options.threads} threads; seconds, then each one's RMSE")
    print("model       rows width  subgrade  by fold  stacked  ratio")
    ratios: dict[str, list[float]] = {model: [] for model in options.models}
    with tempfile.TemporaryDirectory() as folder:
        tables = {rows: write_table(Path(folder), rows) for rows in options.rows}
        for model, rows, width in itertools.product(options.models, options.rows, options.widths):
            case = Case(
                model, rows, width, math.ceil(options.steps / math.ceil(0.9 * rows / peer.BATCH))
            )
            results = [
                min(
                    ours(options.binary, tables[rows], case, *machine)
                    for _ in range(options.rounds)
                )
            ]
            for stacked in (False, True):
                peer.cross_validate(replace(case, rows=100, epochs=1), stacked)
                results.append(
                    min(peer.cross_validate(case, stacked) for _ in range(options.rounds))
                )
            (own, by_fold, together), scores = zip(*results, strict=True)
            ratios[model].append(min(by_fold, together) / own)
            times = f"{own:10.4f}{by_fold:9.3f}{together:9.3f}{ratios[model][-1]:7.1f}"
            print(
                f"{model:10}{rows:6}{width:6}{times}  ",
                *(f"{score:.2f}" for score in scores),
                flush=True,
            )
    everything = [ratio for own in ratios.values() for ratio in own]
    for name, some in (*ratios.items(), ("all", everything)):
        print(f"{name}: geometric mean {product.geometric_mean(some):.1f}, worst {min(some):.1f}")
    if not options.smoke and (
        product.geometric_mean(everything) < MEAN_GOAL or min(everything) < WORST_GOAL
    ):
        raise SystemExit(f"the goals are a mean of {MEAN_GOAL} and a worst of {WORST_GOAL}")


if __name__ == "__main__":
    main()
