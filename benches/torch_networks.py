"""The three networks in PyTorch, trained fold by fold and with the folds stacked by hand.

Both forms do the work that `subgrade cv` does with `same_settings`: scaling per fold, a new shuffle
each epoch, batches of up to 32, fused AdamW at a constant rate, and out-of-fold predictions.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

FOLDS = 10
FEATURES = 12
BATCH = 32
DECAY = 0.01
BETAS = (0.9, 0.95)
DEPTH = 3
MODELS = ("ann", "lstm", "soft-gbdt")


@dataclass(frozen=True)
class Case:
    model: str
    rows: int
    width: int
    epochs: int
    repeats: int = 1
    rate: float = 0.005


def same_settings(case: Case) -> dict[str, object]:
    shapes: dict[str, dict[str, object]] = {
        "ann": {"hidden": case.width, "layers": 2, "activation": "relu"},
        "lstm": {"hidden": case.width, "layers": 1},
        "soft-gbdt": {"trees": case.width, "depth": DEPTH, "init": "random"},
    }
    return shapes[case.model] | {
        "epochs": case.epochs,
        "batch_size": BATCH,
        "learning_rate": case.rate,
        "schedule": "constant",
        "weight_decay": DECAY,
        "beta2": BETAS[1],
        "embedding": 0,
        "dropout": 0,
        "patience": 0,
        "ensemble": 1,
    }


def synthetic_table(rows: int) -> tuple[Tensor, Tensor]:
    """Friedman's first function of the last five of 12 uniform inputs, with noise."""
    generator = torch.Generator().manual_seed(rows)
    x = torch.rand(rows, FEATURES, generator=generator)
    a, b, c, d, e = x[:, -5:].T
    y = 10 * torch.sin(math.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return x, y + torch.randn(rows, generator=generator)


class Stacked(nn.Module):
    """A linear layer per member: [members, rows, inputs] to [members, rows, outputs]."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(members, 1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)


Layer = Callable[[int, int], nn.Module]


class StockLstm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.cells = nn.LSTM(1, width, batch_first=True)
        self.head = nn.Linear(width, 1)

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.head(self.cells(x.unsqueeze(-1))[1][0][0])
        return output


class StackedLstm(nn.Module):
    def __init__(self, layer: Layer, width: int) -> None:
        super().__init__()
        self.width = width
        self.cell = layer(1 + width, 4 * width)
        self.head = layer(width, 1)

    def forward(self, x: Tensor) -> Tensor:
        h = c = x.new_zeros(*x.shape[:-1], self.width)
        for token in torch.split(x, 1, -1):
            gates, g = self.cell(torch.cat([token, h], -1)).split(3 * self.width, -1)
            i, f, o = gates.sigmoid().chunk(3, -1)
            c = torch.addcmul(f * c, i, g.tanh())
            h = o * c.tanh()
        output: Tensor = self.head(h)
        return output


class SoftTrees(nn.Module):
    def __init__(self, layer: Layer, trees: int) -> None:
        super().__init__()
        self.trees = trees
        self.splits = layer(FEATURES, DEPTH * trees)
        self.leaves = layer(trees << DEPTH, 1)

    def forward(self, x: Tensor) -> Tensor:
        band = (self.splits(x) + 0.5).clamp(0, 1)
        # Trees lie along the last axis, which keeps every elementwise op contiguous.
        gates = (band * band * (3 - 2 * band)).unflatten(-1, (DEPTH, self.trees)).split(1, -2)
        shares = torch.cat([1 - gates[0], gates[0]], -2) * self.trees**-0.5
        for gate in gates[1:]:
            right = shares * gate
            shares = torch.cat([shares - right, right], -2)
        output: Tensor = self.leaves(shares.flatten(-2))
        return output


def build(case: Case, members: int | None) -> nn.Module:
    def layer(inputs: int, outputs: int) -> nn.Module:
        return Stacked(members, inputs, outputs) if members else nn.Linear(inputs, outputs)

    width = case.width
    if case.model == "lstm":
        return StackedLstm(layer, width) if members else StockLstm(width)
    if case.model == "soft-gbdt":
        return SoftTrees(layer, width)
    hidden = [layer(FEATURES, width), nn.ReLU(True), layer(width, width), nn.ReLU(True)]
    return nn.Sequential(*hidden, layer(width, 1))


def fit(case: Case, x: Tensor, y: Tensor) -> Callable[[Tensor], Tensor]:
    """Trains on [rows, features], or on [members, rows, features], and returns the predictor."""
    members = x.shape[0] if x.dim() == 3 else None
    y = y.unsqueeze(-1)
    centre, spread = x.mean(-2, keepdim=True), x.std(-2, keepdim=True)
    level, scale = y.mean(-2, keepdim=True), y.std(-2, keepdim=True)
    samples = torch.cat([(x - centre) / spread, (y - level) / scale], -1)
    network = build(case, members).to(x.device)
    optimiser = torch.optim.AdamW(
        network.parameters(), case.rate, BETAS, weight_decay=DECAY, fused=True
    )
    rows = samples.shape[-2]
    for _ in range(case.epochs):
        shuffled = samples[..., torch.randperm(rows, device=x.device), :]
        for batch in shuffled.tensor_split(math.ceil(rows / BATCH), -2):
            optimiser.zero_grad()
            nn.functional.mse_loss(network(batch[..., :-1]), batch[..., -1:]).backward()  # type: ignore[no-untyped-call]
            optimiser.step()

    def predict(held_out: Tensor) -> Tensor:
        with torch.no_grad():
            predicted: Tensor = network((held_out - centre) / spread) * scale + level
        return predicted.squeeze(-1)

    return predict


def cross_validate(case: Case, stacked: bool, device: str = "cpu") -> tuple[float, float]:
    """Seconds and pooled RMSE. Row r is in fold r mod 10, and the rows divide evenly."""
    x, y = (part.to(device) for part in synthetic_table(case.rows))
    started = time.perf_counter()
    row = torch.arange(case.rows, device=device)
    folds = [row % FOLDS == fold for fold in range(FOLDS)] * case.repeats
    train, test = (torch.stack([row[held == side] for held in folds]) for side in (False, True))
    if stacked:
        predicted = fit(case, x[train], y[train])(x[test])
    else:
        pairs = zip(train, test, strict=True)
        predicted = torch.stack([fit(case, x[own], y[own])(x[held]) for own, held in pairs])
    rmse = (predicted - y[test]).square().mean().sqrt().item()
    return time.perf_counter() - started, rmse
