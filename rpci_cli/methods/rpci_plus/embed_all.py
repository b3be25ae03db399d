"""Takes what was fitted on a sample to every cell, in one pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rpci_cli.core.stream.cells import Block, Cells
from rpci_cli.core.stream.chunks import rows_by
from rpci_cli.methods.rpci_plus.frame import Frame
from rpci_cli.methods.rpci_plus.neighbourhoods import Neighbourhoods
from rpci_cli.methods.rpci_plus.shifts import Shifts
from rpci_cli.methods.rpci_plus.space import Located
from rpci_cli.runtime.shared_table import Table, empty_table
from rpci_cli.runtime.whole_pages import Piece

Part = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Embedder:
    locate: Callable[[Block], Located]
    shifts: Sequence[Shifts]  # per batch
    frame: Frame
    hoods: Neighbourhoods

    def embed(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """The aligned coordinates, and each cell's neighbourhood."""
        table = empty_table(len(cells), self.frame.axes.shape[1])
        member = np.empty(len(cells), np.int16)
        locate, align = partial(_with_batches, self.locate), partial(self._align, table)

        def ends() -> Iterator[list[Piece]]:
            for start, own, left in cells.map_runs(locate, align, "Projecting", backwards=True):
                member[start : start + len(own)] = own
                yield left

        return table.filled(ends()), member

    def _align(self, table: Table, blocks: Iterator[Part]) -> tuple[int, np.ndarray, list[Piece]]:
        """Many blocks at once, since one may hold only a few cells of each batch."""
        batch, rows, points = map(np.concatenate, zip(*blocks, strict=True))
        for own in rows_by(batch):
            self.shifts[batch[own[0]]].apply(points, own)
        aligned, order = self.frame.embed(points), np.argsort(rows, kind="stable")
        start, member = int(rows[order[0]]), self.hoods.assign(aligned).astype(np.int16)
        return start, member[order], table.put(start, aligned[order])


def _with_batches(locate: Callable[[Block], Located], block: Block) -> Part:
    return block.batch, *locate(block)
