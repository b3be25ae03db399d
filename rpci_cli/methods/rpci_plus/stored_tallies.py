"""Tallies of more batches than memory should hold, which wait in scratch space."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from rpci_cli.core.stream.cells import Cells
from rpci_cli.methods.rpci_plus.neighbourhoods import MAX_TALLIES
from rpci_cli.methods.rpci_plus.tally import Tally, tally_counts
from rpci_cli.runtime.session import scratch_file


class StoredTallies:
    def __init__(self, path: Path, n_groups: int, n_genes: int) -> None:
        self.path, self.n_groups, self.n_genes = path, n_groups, n_genes

    def __getitem__(self, number: int) -> Tally:
        sizes = self.n_groups * np.array([self.n_genes, self.n_genes, 1, 1])
        values = np.fromfile(self.path, np.float32, sizes.sum(), offset=4 * sizes.sum() * number)
        tables = np.split(values, sizes.cumsum()[:-1])
        return Tally(*(table.reshape(self.n_groups, -1) for table in tables))


Tallies = Sequence[Tally] | StoredTallies


@contextmanager
def bounded_tallies(
    cells: Cells,
    genes: np.ndarray,
    samples: Sequence[np.ndarray],
    member: np.ndarray,
    n_groups: int,
) -> Iterator[Tallies]:
    """As `tally_counts`, with at most `MAX_TALLIES` in memory. Each cell is still read once."""
    at_once = MAX_TALLIES // n_groups
    if len(samples) <= at_once:
        yield tally_counts(cells, genes, samples, member, n_groups)
        return
    with scratch_file() as (path, file):
        for first in range(0, len(samples), at_once):
            some = samples[first : first + at_once]
            file.writelines(
                table.astype(np.float32, copy=False).data
                for tally in tally_counts(cells, genes, some, member, n_groups)
                for table in vars(tally).values()
            )
    yield StoredTallies(path, n_groups, len(genes))
    path.unlink()
