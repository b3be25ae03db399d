"""Checksums of cells and of coordinates, which don't depend on the order of the cells."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas.util import hash_array

from rpci_cli.core.stream.sample import sample_cells
from rpci_cli.runtime.shared_table import map_rows

SKETCH_SIZE = 4096


def hash_names(names: np.ndarray) -> np.ndarray:
    return hash_array(names.astype(object), categorize=False)


def hash_rows(points: np.ndarray) -> np.ndarray:
    """Of the float32 values, so that saving them as float64 changes nothing."""
    return np.concatenate(list(map_rows(_hash_some_rows, points)))


def _hash_some_rows(_start: int, points: np.ndarray) -> np.ndarray:
    # Raw output of the generator, which NumPy keeps the same from version to version.
    factors = np.random.PCG64(0).random_raw(points.shape[1]) | np.uint64(1)
    bits = np.ascontiguousarray(points, np.float32).view(np.uint32)
    return hash_array(np.einsum("ij,j->i", bits, factors))


def sum_hashes(hashes: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """A checksum of each group's members. The group -1 is left out."""
    sums = np.zeros(n_groups + 1, np.uint64)
    np.add.at(sums, groups, hashes)
    return sums[:-1]


def as_text(hashes: np.ndarray | np.uint64) -> str:
    """Eight hexadecimal digits for the sum of some hashes."""
    return f"{int(np.sum(hashes)) >> 32:08x}"


@dataclass(frozen=True)
class Sketch:
    """The smallest hashes of an embedding's rows: a fair sample of any subset of its cells.

    So it recognises the embedding after cells were dropped, renamed or put in another order.
    """

    n_cells: int
    smallest: np.ndarray  # ascending int32, which R reads too
    owners: np.ndarray  # the hashed names of those rows' cells

    @classmethod
    def of(cls, hashes: np.ndarray, names: np.ndarray) -> "Sketch":
        short = _shortened(hashes)
        rows = sample_cells(short, SKETCH_SIZE)
        return cls(len(hashes), short[rows], hash_names(names[rows]))

    @classmethod
    def of_points(cls, points: np.ndarray, names: np.ndarray) -> "Sketch":
        """As `of` their rows' hashes, of which only the smallest leave a worker."""
        rows, hashes = map(np.concatenate, zip(*map_rows(_smallest_hashes, points), strict=True))
        return replace(cls.of(hashes, names[rows]), n_cells=len(points))

    def covers(self, hashes: np.ndarray, names: np.ndarray) -> bool:
        """Whether each of these cells has the row that it had, as far as it can tell."""
        short = _shortened(hashes)
        sampled = short[short <= self.smallest[-1]] if self.n_cells > SKETCH_SIZE else short
        known = pd.DataFrame({"name": self.owners, "then": self.smallest})
        present = pd.DataFrame({"name": hash_names(names), "now": short})
        present = present[present["name"].isin(self.owners)]
        both = known.merge(present.drop_duplicates("name", keep=False))
        return bool(np.isin(sampled, self.smallest).all() and both["then"].equals(both["now"]))


def _smallest_hashes(start: int, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hashes = _hash_some_rows(start, points)
    rows = sample_cells(_shortened(hashes), SKETCH_SIZE)
    return start + rows, hashes[rows]


def _shortened(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> np.uint64(33)).astype(np.int32)
