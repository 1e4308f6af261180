"""The `housing` study on its paper's own table, over the first seeds, beside the paper's Table 5.

Each figure is the mean R² of the tuned ensemble and of the network: on the test part with its
standard deviation over the splits, and on unseen soils. Other arguments go to `subgrade run`.
"""

import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

import product


def main() -> None:
    parser = product.parser(__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--splits", type=int, default=10)
    options, passed_on = parser.parse_known_args()
    found: dict[tuple[str, str], list[list[float]]] = defaultdict(list)
    for seed in range(options.splits):
        with tempfile.TemporaryDirectory() as out:
            line = ["--data", options.table, f"--seed={seed}", "--explain=none", "--device=cpu"]
            report = product.run(
                options.binary, "run", "housing", *line, "--out", out, *passed_on
            ).report
        for part in (report, *report["parts"]):
            for model in part["models"]:
                scores = [
                    (model[key] or {"r2": float("nan")})["r2"]
                    for key in ("test", "cv_unseen_group")
                ]
                found[part["part"], model["model"]].append(scores)
    for (part, model), splits in found.items():
        test, unseen = zip(*splits, strict=True)
        spread = f"± {statistics.stdev(test):.2f} ({min(test):.2f} to {max(test):.2f})"
        both = f"test {statistics.mean(test):.2f} {spread}; unseen {statistics.mean(unseen):.2f}"
        print(f"{part:32}{model:9} {both}")


if __name__ == "__main__":
    main()
