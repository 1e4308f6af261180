"""Times each op other than the networks', and two large sweeps, on a GPU and on the CPU.

Each job is a whole command on a synthetic table, with start-up and shader compilation. It ends
within --minutes: a job that passes its share is shown as such.
"""

import json
import tempfile
import time
from pathlib import Path

import product
from synthetic import ROLES, Table


def jobs(table: Path, model: Path, trials: int) -> dict[str, list[object]]:
    cv = ["cv", table, *ROLES, f"--repeats={max(1, trials // 25)}"]
    sweep = ["tune", table, *ROLES, "--search=random", f"--trials={trials}", "--generation=100"]
    return {
        "splits": [*cv, "--model=xgb"],
        "forest": ["predict", model, table],
        "shapley": ["explain", model, table],
        "shapley, pairs": ["explain", model, table, "--interactions"],
        "knots": [*cv, "--model=mars"],
        "neighbours": [*cv, "--model=knn"],
        "sweep of xgb": [*sweep, "--model=xgb", f"--set=xgb.n_estimators={min(trials, 100)}"],
        "sweep of ann": [
            *sweep,
            "--model=ann",
            "--set=ann.ensemble=1",
            f"--set=ann.epochs={min(trials, 50)}",
        ],
    }


def main() -> None:
    parser = product.parser(__doc__)
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--minutes", type=float, default=7)
    parser.add_argument("--out", type=Path, help="also write the figures here, as JSON")
    options = parser.parse_args()
    deadline = time.monotonic() + 60 * options.minutes
    listing = product.run(options.binary, "devices", "--device", options.device).report["devices"][
        0
    ]
    print(
        f"{listing['name']} passed {len(listing['checks'])} checks; seconds on it, and on the CPU"
    )
    found: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory() as spare:
        table, model = Table.friedman(options.rows, 10).write(Path(spare)), Path(spare) / "model"
        product.run(
            options.binary, "train", table, *ROLES, "--model=xgb", "--device=cpu", "--out", model
        )
        for name, line in jobs(table, model, options.trials).items():
            print(f"{name:16}", end="")
            for device in (options.device, "cpu"):
                limit = max(1, int(deadline - time.monotonic()) // 4)
                try:
                    seconds = product.run(
                        options.binary, *line, "--device", device, limit=limit
                    ).seconds
                    found.setdefault(name, {})[device] = seconds
                    print(f"{seconds:10.2f}", end="")
                except TimeoutError:
                    print(f"{'>' + str(limit):>10}", end="")
            print(flush=True)
    if options.out:
        options.out.write_text(json.dumps({"adapter": listing["name"], "seconds": found}, indent=1))
    if not any(options.device in own for own in found.values()):
        raise SystemExit("nothing was timed on the GPU")


if __name__ == "__main__":
    main()
