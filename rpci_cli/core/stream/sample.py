"""The one way to sample cells: by a seeded hash of their names.

A sample is then the same cells in whatever order they, or the inputs, come.
"""

import numpy as np
import pandas as pd
from pandas.util import hash_array

from rpci_cli.core.stream.cells import Cells
from rpci_cli.core.stream.chunks import in_chunks

MIN_SAMPLE_PER_BATCH = 100
CELLS_WANTED_PER_LABEL, MIN_LABELS_TAKEN = 40, 50
NAMES_AT_ONCE = 1 << 14  # which stay in the cache between pandas' passes over them


def hash_cells(names: np.ndarray, batch: pd.Categorical, seed: int) -> np.ndarray:
    """A random number for each cell. A sample takes the cells with the lowest.

    The batch's name goes in too, since barcodes repeat across batches.
    """
    of_batch = _hash(np.array([*map(str, batch.categories), ""]), seed)[batch.codes]  # -1: none
    return hash_array(_hash(names, seed) + np.uint64(3) * of_batch)


def hashes_of(cells: Cells, seed: int) -> np.ndarray:
    """`hash_cells` of cells whose counts are open."""
    return hash_cells(cells.names, pd.Categorical.from_codes(cells.batch, cells.batch_names), seed)


def sample_cells(hashes: np.ndarray, max_cells: int) -> np.ndarray:
    """Rows in a random order, so that the first n are a sample of n."""
    if max_cells >= len(hashes):
        return np.argsort(hashes, kind="stable")
    rows = np.flatnonzero(hashes <= np.partition(hashes, max_cells)[max_cells])
    return rows[np.argsort(hashes[rows], kind="stable")[:max_cells]]


def sample_by_label(labels: np.ndarray, hashes: np.ndarray, max_cells: int) -> np.ndarray:
    """Ascending rows. The commonest labels are thinned first, so that rare ones stay whole.

    Where there are so many labels that none would keep enough cells, the largest are taken.
    """
    sizes = np.bincount(labels[labels >= 0])
    taken = np.argsort(-sizes, kind="stable")
    if sizes.sum() > max_cells:
        needed = np.minimum(sizes[taken], CELLS_WANTED_PER_LABEL).cumsum()
        taken = taken[: max(np.searchsorted(needed, max_cells, side="right"), MIN_LABELS_TAKEN)]
    rows = sample_cells(hashes, len(hashes))
    rows = rows[np.isin(labels[rows], taken)]
    rank_in_label = pd.Series(labels[rows]).groupby(labels[rows]).cumcount().to_numpy()
    return np.sort(rows[np.argsort(rank_in_label, kind="stable")[:max_cells]])


def shuffle_by_batch(cells: Cells, seed: int, max_cells: int | None = None) -> list[np.ndarray]:
    """Each batch's cells, or so many, in a random order, so that the first n are a sample of n."""
    hashes = _hash(cells.names, seed)
    return [rows[sample_cells(hashes[rows], max_cells or len(rows))] for rows in cells.by_batch()]


def equal_share(sizes: np.ndarray, total: int) -> int:
    """The most cells to take of each batch, so that all together give no more than `total`."""
    ascending = np.sort(sizes)
    left = (total - np.cumsum(ascending) + ascending) // np.arange(len(sizes), 0, -1)
    return int(max(np.minimum(left, ascending).max(), 1))


def sample_by_batch(cells: Cells, max_cells: int, seed: int) -> list[np.ndarray]:
    """About `max_cells`, from each batch in proportion, but 100 or all of a small one."""
    share = max_cells / len(cells)
    return [
        rows[: max(round(share * len(rows)), MIN_SAMPLE_PER_BATCH)]
        for rows in shuffle_by_batch(cells, seed)
    ]


def _hash(names: np.ndarray, seed: int) -> np.ndarray:
    parts = in_chunks(np.asarray(names, object), NAMES_AT_ONCE)
    return np.concatenate([hash_array(some, "utf8", f"{seed:016d}", False) for some in parts])
