"""A folder of real tables.

It holds tables/*.csv, whose columns are the inputs, the target, perhaps `group`, and `fold`; and
peers.csv, with the columns table, peer and rmse.
"""

import csv
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
import product

Array = npt.NDArray[np.float64]


@dataclass
class Table:
    path: Path
    rows: list[dict[str, str]]

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def columns(self) -> list[str]:
        """The inputs, then the target."""
        return [name for name in self.rows[0] if name not in ("group", "fold")]

    @property
    def has_groups(self) -> bool:
        return "group" in self.rows[0]

    def on_its_folds(self, groups: str = "--ignore=group") -> list[object]:
        roles = ["--target", self.columns[-1], "--fold-column=fold", "--device=cpu"]
        return [self.path, *roles, *[groups] * self.has_groups]

    def by_group(self, folder: Path) -> "Table":
        """A copy in up to 10 folds that part no group. The largest groups are dealt first."""
        sizes = Counter(row["group"] for row in self.rows)
        loads, folds = [0] * min(10, len(sizes)), {}
        for group, size in sizes.most_common():
            folds[group] = loads.index(min(loads))
            loads[folds[group]] += size
        rows = [row | {"fold": str(folds[row["group"]])} for row in self.rows]
        return write(folder / self.path.name, rows)

    def encoded(self, name: str) -> Array:
        """A number with its blanks at the median, or a category as a column per level."""
        cells = np.array([row[name] for row in self.rows])
        try:
            values = np.array([float(cell or "nan") for cell in cells])
        except ValueError:
            return np.column_stack([cells == level for level in np.unique(cells)]).astype(float)
        return np.where(np.isnan(values), np.nanmedian(values), values)

    def arrays(self) -> tuple[Array, Array, Array]:
        """Inputs, targets and folds."""
        *inputs, target = map(self.encoded, self.columns)
        return np.column_stack(inputs), target, self.encoded("fold")


def read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write(path: Path, rows: list[dict[str, str]]) -> Table:
    product.write_table(path, list(rows[0]), (row.values() for row in rows))
    return Table(path, rows)


def tables(folder: Path) -> list[Table]:
    return [Table(path, read(path)) for path in sorted((folder / "tables").glob("*.csv"))]


def peers(folder: Path) -> dict[tuple[str, str], float]:
    """By table and peer, the pooled RMSE on the table's folds."""
    return {(row["table"], row["peer"]): float(row["rmse"]) for row in read(folder / "peers.csv")}
