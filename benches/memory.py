"""Peak memory of `subgrade cv` with its default models on a synthetic table of 10,000 rows.

Epochs are cut to 2, since memory does not grow with them. This is apart from networks.py because
a child's peak counts its parent's memory, and PyTorch's is large.
"""

import random
import tempfile
from pathlib import Path

import product

GOAL_MEGABYTES = 200


def main() -> None:
    options = product.parser(__doc__).parse_args()
    draw = random.Random(1)
    inputs = ([round(draw.random(), 4) for _ in range(12)] for _ in range(10_000))
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "synthetic.csv"
        header = [*(f"x{column}" for column in range(12)), "y"]
        product.write_table(table, header, ([*x, x[0] * x[1] + x[2]] for x in inputs))
        epochs = [f"--set={model}.epochs=2" for model in ("lstm", "ann", "soft-gbdt")]
        outcome = product.run(options.binary, "cv", table, "--target=y", "--device=cpu", *epochs)
    print(f"peak memory {outcome.peak_megabytes:.0f} MB (goal {GOAL_MEGABYTES})")
    raise SystemExit("the goal was missed" if outcome.peak_megabytes > GOAL_MEGABYTES else 0)


if __name__ == "__main__":
    main()
