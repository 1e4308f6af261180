"""Checks and times subgrade on a GPU, against its CPU path and against PyTorch.

Needs a built binary, Python with torch, and a driver for Vulkan, Metal or DX12. It ends within
--minutes: a measurement that would not fit is skipped and shown as a dash. Seconds are for 10-fold
training on a synthetic table of 330 rows, repeated to reach each number of members. Both sides are
timed warm: subgrade's start-up (shader compilation) is measured apart, shown and subtracted.
PyTorch fold by fold is measured on 10 members and scaled, since it runs them one after another.
"""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import networks
import product
import torch
import torch_networks as peer
from torch_networks import Case

ROWS = 330
WIDTHS = {"ann": 64, "lstm": 32, "soft-gbdt": 32}
Timing = Callable[[Case], tuple[float, float]]


class Budget:
    """Runs a measurement only if it would end in time, even growing in step with its members."""

    def __init__(self, minutes: float) -> None:
        self.deadline = time.monotonic() + 60 * minutes
        self.per_repeat: dict[tuple[str, str], float] = {}

    def measure(self, name: str, timing: Timing, case: Case) -> float | None:
        expected = self.per_repeat.get((name, case.model), 1.0) * case.repeats
        # A third, so that one slow form cannot starve those after it.
        if expected > (self.deadline - time.monotonic()) / 3:
            return None
        try:
            seconds, _ = timing(case)
        except (RuntimeError, torch.OutOfMemoryError) as failure:
            print(f"{name} failed on {case}: {failure}")
            return None
        self.per_repeat[name, case.model] = seconds / case.repeats
        return seconds


def show(value: float | None, digits: int) -> str:
    return f"{'-' if value is None else format(value, f'.{digits}f'):>10}"


def main() -> None:
    parser = product.parser(__doc__)
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--members", nargs="+", type=int, default=[10, 50, 200, 500, 2000])
    parser.add_argument("--epochs", type=int, default=50)
    parser.add_argument("--minutes", type=float, default=7)
    parser.add_argument("--out", type=Path, help="also write the figures here, as JSON")
    options = parser.parse_args()
    budget = Budget(options.minutes)
    subprocess.run([options.binary, "devices", "--device", options.device], check=True)
    listing = product.run(
        options.binary, "devices", "--device", options.device, "--no-check"
    ).report
    cuda = torch.cuda.is_available()
    torch_device = "cuda" if cuda else "cpu"
    torch_name = (
        f"PyTorch {torch.__version__} on {torch.cuda.get_device_name() if cuda else 'the CPU'}"
    )
    print(torch_name)

    records: list[dict[str, object]] = []
    with tempfile.TemporaryDirectory() as folder:
        table = networks.write_table(Path(folder), ROWS)

        def ours(device: str) -> Timing:
            return lambda case: networks.ours(options.binary, table, case, "--device", device)

        by_fold = partial(peer.cross_validate, stacked=False, device=torch_device)
        stacked = partial(peer.cross_validate, stacked=True, device=torch_device)
        cases = [Case(model, ROWS, width, options.epochs) for model, width in WIDTHS.items()]
        start_up, ten_by_fold = {}, {}
        for case in cases:
            brief = replace(case, epochs=1)
            # The first launch also fills the driver's shader cache, which later ones find.
            start_up[case.model] = min(ours(options.device)(brief)[0] for _ in range(2))
            by_fold(brief)
            stacked(brief)
            ten_by_fold[case.model] = budget.measure("by fold", by_fold, case)
            print(f"{case.model}: start-up {start_up[case.model]:.2f} s", flush=True)

        columns = ["gpu", "cpu", "stacked", "by fold"]
        print(
            f"{'model':10}{'members':>8}",
            *(f"{name:>10}" for name in columns),
            "  times faster than each",
        )
        for members in options.members:
            for case in (replace(case, repeats=max(1, members // peer.FOLDS)) for case in cases):
                cold, ten = (
                    budget.measure("gpu", ours(options.device), case),
                    ten_by_fold[case.model],
                )
                gpu = cold - start_up[case.model] if cold and cold > start_up[case.model] else None
                others = [
                    budget.measure("cpu", ours("cpu"), case),
                    budget.measure("stacked", stacked, case),
                ]
                others.append(ten and ten * case.repeats)
                ratios = [other / gpu if other and gpu else None for other in others]
                seconds = dict(zip(columns, [gpu, *others], strict=True))
                cells = [
                    *(show(one, 3) for one in seconds.values()),
                    *(show(one, 2) for one in ratios),
                ]
                print(f"{case.model:10}{case.repeats * peer.FOLDS:8}", *cells, flush=True)
                records.append(
                    {"model": case.model, "members": case.repeats * peer.FOLDS, **seconds}
                )
                if options.out:
                    heading = {"adapter": listing["devices"][0]["name"], "peer": torch_name}
                    options.out.write_text(
                        json.dumps({**heading, "start_up": start_up, "seconds": records}, indent=1)
                    )
    if not any(record["gpu"] for record in records):
        raise SystemExit("nothing was timed on the GPU")


if __name__ == "__main__":
    main()
