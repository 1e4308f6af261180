"""Synthetic tables: Friedman's first function of inputs with 5 to 1,000 distinct values."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import product
from lab import Array

ROLES = ["--target=y", "--fold-column=fold"]


@dataclass
class Table:
    x: Array
    y: Array

    @staticmethod
    def friedman(rows: int, features: int) -> "Table":
        generator = np.random.default_rng(rows)
        levels = np.resize([1000, 40, 200, 5, 12], features)
        x = np.round(np.floor(generator.random((rows, features)) * levels) / levels, 4)
        a, b, c, d, e = x[:, :5].T
        y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
        return Table(x, np.round(y + generator.normal(size=rows), 3))

    @property
    def is_large(self) -> bool:
        return self.x.size >= 40_000

    @property
    def folds(self) -> int:
        return 2 if self.is_large else 10

    def fold_of_rows(self) -> Array:
        return np.arange(len(self.y), dtype=np.float64) % self.folds

    def write(self, folder: Path) -> Path:
        rows, features = self.x.shape
        path = folder / f"synthetic-{rows}x{features}.csv"
        cells = np.column_stack([self.x, self.y, self.fold_of_rows()]).tolist()
        product.write_table(path, [*(f"x{place}" for place in range(features)), "y", "fold"], cells)
        return path
