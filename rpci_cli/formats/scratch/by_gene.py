"""Transposes a matrix through scratch space, for work that needs all cells of a gene at once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rpci_cli.core.stream.cells import Block, Cells
from rpci_cli.core.stream.csr import Csr, offsets_of
from rpci_cli.core.stream.gene_sums import Values, raw_counts
from rpci_cli.core.stream.matrix import block_borders
from rpci_cli.formats.read_ranges import read_ranges
from rpci_cli.formats.scratch.pieces import Piece, transpose, unpack
from rpci_cli.runtime.messages import track
from rpci_cli.runtime.once import Once
from rpci_cli.runtime.session import scratch_file, thread_map

Result = TypeVar("Result")

# A band of rows is read from every piece at once, and the pieces times the bands grow as the square
# of the cells. So bands are large, and are unpacked in panels that stay in the processor's cache.
VALUES_PER_BAND = 6 << 20
MIN_BANDS = 8  # so that small data also keep several threads busy


def map_genes(
    cells: Cells, function: Callable[[Csr, slice], Result], values: Values = Block.normalized
) -> Iterator[Result]:
    """`function(panel, genes)` for runs of genes in order. A panel is genes x all cells."""
    normalization, depths = cells.normalization, []
    if values is not Block.normalized or normalization.curves or normalization.target is None:
        transposed = cells.map(partial(_transposed, values), "Sorting by gene")
        return map_columns((piece for piece, _ in transposed), function)

    # Counts take half the scratch space that their logarithms would.
    def counts() -> Iterator[Piece]:
        for piece, depth in cells.map(partial(_transposed, raw_counts), "Sorting by gene"):
            depths.append(depth)
            yield piece

    normalizer = Once(lambda: normalization.by_column(np.concatenate(depths)))
    return map_columns(counts(), lambda panel, genes: function(normalizer()(panel), genes))


def _transposed(values: Values, block: Block) -> tuple[Piece, np.ndarray]:
    return transpose(values(block)), block.depth


def map_columns(
    pieces: Iterable[Piece], function: Callable[[Csr, slice], Result]
) -> Iterator[Result]:
    """Set the pieces side by side, and map over runs of the rows of that."""
    stored = _StoredPieces.of(pieces)
    cost = stored.offsets + 2 * len(stored.places) * np.arange(len(stored.offsets))  # with offsets
    step = min(VALUES_PER_BAND, cost[-1] // MIN_BANDS + 1)
    borders = np.unique(np.r_[np.searchsorted(cost, np.arange(0, cost[-1], step)), len(cost) - 1])

    def work(band: tuple[int, int]) -> list[Result]:
        return [function(*panel) for panel in stored.panels(*band)]

    results = thread_map(work, pairwise(borders.tolist()))
    yield from chain.from_iterable(track(results, len(borders) - 1, "Working through the genes"))
    stored.path.unlink()


@dataclass(frozen=True)
class _StoredPieces:
    path: Path
    offsets: np.ndarray  # of the rows, over all pieces
    width: int
    places: np.ndarray  # per piece, like the next two
    first_columns: np.ndarray
    n_words: np.ndarray  # in each entry

    @classmethod
    def of(cls, pieces: Iterable[Piece]) -> "_StoredPieces":
        about, width = [], 0
        offsets: Any = 0
        with scratch_file() as (path, file):
            for piece in pieces:
                about.append((file.tell(), width, piece.entries.itemsize // 4))
                file.write(piece.indptr.data)
                file.write(piece.entries.data)
                offsets, width = offsets + piece.indptr, width + piece.width
        return cls(path, offsets, width, *np.array(about).T.copy())

    def panels(self, start: int, stop: int) -> Iterator[tuple[Csr, slice]]:
        """These rows in runs, each with its place among all rows."""
        starts, words = self._read(start, stop)
        offsets = self.offsets[start : stop + 1]
        for first, last in pairwise(block_borders(offsets - offsets[0]).tolist()):
            indptr = offsets[first : last + 1] - offsets[first]
            panel = Csr(indptr, np.empty(indptr[-1], "i4"), np.empty(indptr[-1], "f4"), self.width)
            unpack(starts[:, first : last + 1], words, self.n_words, self.first_columns, panel)
            yield panel, slice(start + first, start + last)

    def _read(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each piece's rows start among the words, and those."""
        sizes = np.full(len(self.places), 8 * (stop - start + 1))
        starts = read_ranges(self.path, self.places + 8 * start, sizes).view(np.int64)
        starts = starts.reshape(len(sizes), -1) * self.n_words[:, None]
        first, sizes = starts[:, 0], starts[:, -1] - starts[:, 0]
        words = read_ranges(self.path, self.places + 8 * len(self.offsets) + 4 * first, 4 * sizes)
        starts += (offsets_of(sizes)[:-1] - first)[:, None]
        return starts, words.view(np.int32)
