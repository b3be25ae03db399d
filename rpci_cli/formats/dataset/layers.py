"""A layer of a dataset as its cells' values, which may be negative."""

from dataclasses import replace

import numpy as np

from rpci_cli.core.stream.cells import Block, Cells
from rpci_cli.core.stream.csr import Csr, offsets_of
from rpci_cli.core.stream.matrix import CompactedRows, MatrixView, RowMatrix
from rpci_cli.formats.dataset.open import Dataset
from rpci_cli.formats.h5ad.fill import Matrices
from rpci_cli.formats.lazy.inputs import as_lazy
from rpci_cli.formats.lazy.matrix import LazyMatrix, as_csr
from rpci_cli.runtime.errors import DataError


class _SignedRows(RowMatrix):
    """Its offsets also count values that are left out."""

    def __init__(self, layer: LazyMatrix, name: str) -> None:
        self.layer, self.name = layer, name
        self.offsets, self.n_columns = offsets_of(layer.row_sizes()), layer.shape[1]

    def read_range(self, start: int, stop: int) -> Csr:
        return self.read(np.arange(start, stop))

    def read(self, rows: np.ndarray) -> Csr:
        read = _without_zeros(Csr.from_scipy(as_csr(self.layer.take(rows))))
        if not np.isfinite(read.values).all():
            raise DataError(
                f"{self.name} has a value that is not finite. Make it again, or use another layer."
            )
        return read

    def borders(self) -> np.ndarray:
        return self.layer.borders()


class _MadeRows(MatrixView):
    """A layer that is worked out from the counts, with the values that its file gets."""

    def __init__(self, layer: Matrices) -> None:
        cells, (self.values,) = layer.cells, layer.values.values()
        super().__init__(CompactedRows(cells.matrix, cells.rows, layer.stored))
        self.batch, self.depth, self.normalization = cells.batch, cells.depth, cells.normalization

    def read(self, rows: np.ndarray) -> Csr:
        counts = self.source.read(rows)
        depth = self.normalization.depth(counts) if self.depth is None else self.depth[rows]
        block = Block(counts, rows, self.batch[rows], depth, self.normalization)
        return _without_zeros(self.values(block))


def _without_zeros(rows: Csr) -> Csr:
    return rows if rows.values.all() else rows.where(rows.values != 0)


def layer_cells(dataset: Dataset, name: str) -> Cells | None:
    """The dataset's cells and genes with the layer as their "counts", if an input has it."""
    if name not in dataset.annotations.layers:
        return None
    layer = dataset.recipes.get(name, dataset.annotations.layers[name])
    if isinstance(layer, Matrices):
        return replace(dataset.cells, matrix=_MadeRows(layer), rows=np.arange(len(layer.cells)))
    layer = as_lazy(layer)
    matrix = _SignedRows(layer, f"layers['{name}'] of {dataset.name}")
    if lacking := np.count_nonzero(~layer.rows_from(lambda _: True)):
        raise DataError(
            f"{matrix.name} is missing for {lacking} cells. Give only inputs that have it."
        )
    return replace(dataset.cells, matrix=matrix, rows=np.arange(len(layer)))
