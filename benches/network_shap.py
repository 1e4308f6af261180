"""SHAP for the networks beside shap's explainers on PyTorch, at equal error and on one thread.

Each side trains the same plain network on 300 synthetic rows by 12 inputs, and explains it against
100 background rows. Its error is the RMS distance from its own exact values, as a share of their
RMS. subgrade has its default budget. Each of shap's explainers doubles its own until it errs no
more, and is then credited with the time, between its last two, at which it would just draw level.
"""

import math
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import networks
import numpy as np
import product
import shap
import torch
import torch_networks as peer
from lab import Array
from torch_networks import Case

GOAL = 10.0
ROWS, BACKGROUND, EXPLAINED = 300, 100, 6
WIDTHS = {"ann": 64, "lstm": 32, "soft-gbdt": 32}


def error(found: Array, exact: Array) -> float:
    return float(np.sqrt(np.mean((found - exact) ** 2) / np.mean(exact**2)))


def timed(explain: Callable[[int], Array], budget: int) -> tuple[float, Array]:
    """Seconds per row, and the values."""
    started, values = time.perf_counter(), explain(budget)
    return (time.perf_counter() - started) / EXPLAINED, values


def level(explain: Callable[[int], Array], exact: Array, allowed: float, limit: float) -> float:
    """Seconds per row to reach the error. Infinite if that is over `limit`."""
    budget, before = 50, None
    explain(budget)
    while True:
        seconds, values = timed(explain, budget)
        if (found := error(values, exact)) <= allowed:
            if before is None or found < 1e-5:
                return seconds
            share = math.log(before[1] / allowed) / math.log(before[1] / found)
            return float(before[0] * (seconds / before[0]) ** share)
        if seconds > limit:
            return math.inf
        budget, before = 2 * budget, (seconds, found)


def theirs(case: Case, allowed: float) -> dict[str, float]:
    x, y = peer.synthetic_table(ROWS)
    predict, rows, others = peer.fit(case, x, y), x[:EXPLAINED].numpy(), x[-BACKGROUND:].numpy()

    def model(blends: Array) -> Array:
        # In pieces that stay in the cache, which is PyTorch's fastest.
        pieces = torch.as_tensor(blends, dtype=torch.float32).split(2048)  # type: ignore[no-untyped-call]
        return torch.cat([predict(piece) for piece in pieces]).double().numpy()

    whole = shap.ExactExplainer(model, others)
    whole(rows[:1])
    seconds, exact = timed(lambda _: whole(rows, silent=True).values, 0)
    orders = shap.PermutationExplainer(model, others, seed=0)
    kernel, sampling = shap.KernelExplainer(model, others), shap.SamplingExplainer(model, others)
    sampled: dict[str, Callable[[int], Array]] = {
        "permutation": lambda count: orders(rows, max_evals=count, silent=True).values,
        "kernel": lambda count: kernel.shap_values(rows, nsamples=count, l1_reg=False, silent=True),
        "sampling": lambda count: sampling.shap_values(rows, nsamples=64 * count, silent=True),
    }
    return {"exact": seconds} | {
        name: level(own, exact, allowed, seconds) for name, own in sampled.items()
    }


def main() -> None:
    options = product.parser(__doc__).parse_args()
    torch.set_num_threads(1)
    ratios = []
    with tempfile.TemporaryDirectory() as spare:
        table, saved = networks.write_table(Path(spare), ROWS), Path(spare) / "model"

        def ours(*more: str) -> tuple[float, Array]:
            line = [saved, table, "--rows=64", "--device=cpu", "--threads=1", *more]
            report = product.run(options.binary, "explain", *line).report
            return report["seconds"] / len(report["shap"]), np.array(report["shap"])

        for model, width in WIDTHS.items():
            case = Case(model, ROWS, width, epochs=100)
            line = [table, "--target=y", "--ignore=fold", f"--model={model}", "--intervals=none"]
            line += product.settings(model, peer.same_settings(case))
            product.run(options.binary, "train", *line, "--out", saved)
            (own, values), (whole, exact) = (
                ours(),
                ours(f"--evaluations={BACKGROUND << peer.FEATURES}"),
            )
            found = theirs(case, error(values, exact))
            ratios.append(min(found.values()) / own)
            each = ", ".join(f"{name} {1000 * seconds:.0f}" for name, seconds in found.items())
            print(
                f"{model}: error {error(values, exact):.2%};",
                f"ms a row: {1000 * own:.2f}, against {each}",
            )
            print(
                f"  ratio {ratios[-1]:.1f}; with every coalition {found['exact'] / whole:.1f}",
                flush=True,
            )
    raise SystemExit(f"the goal is {GOAL}" if min(ratios) < GOAL else 0)


if __name__ == "__main__":
    main()
