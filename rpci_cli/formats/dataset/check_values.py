"""Makes sure that every batch holds the kind of values that the others do.

A few cells of each batch and input are judged at once. Passes then watch for what lies between.

Values that were scaled down and then rounded can't be told from downsampled counts, and pass.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from rpci_cli.core.preprocess.value_kinds import (
    COUNTS,
    DOUBTFUL,
    SHAPELESS,
    TELLING_SIZE,
    Kind,
    find_log_base,
    judge_cells,
)
from rpci_cli.core.stream.cells import Cells
from rpci_cli.core.stream.chunks import rows_by
from rpci_cli.core.stream.csr import Csr
from rpci_cli.core.stream.matrix import MatrixView
from rpci_cli.runtime.errors import DataError

CELLS_PER_GROUP, GROUPS_AT_ONCE, PLACES = 8, 64, 10


def check_values(cells: Cells, samples: pd.Categorical, name: str, are_counts: bool) -> Cells:
    """`are_counts` is the user's word for it, which settles doubts but not proof."""
    if cells.normalization.target is None:
        for batch, block in _read_groups(cells, samples, name):
            _check_logs(block, batch, name)
        return cells
    kinds = [(batch, judge_cells(block)) for batch, block in _read_groups(cells, samples, name)]
    found = {kind for _, kind in kinds}
    allowed = {*COUNTS, *(DOUBTFUL if are_counts else ())}
    if Kind.FRACTIONAL in found:
        allowed |= set(SHAPELESS)
    for batch, kind in kinds:
        if kind not in allowed:
            raise _no_counts(f"The batch '{batch}' of {name}", kind)
    if found != {Kind.WHOLE}:
        return cells
    return replace(cells, matrix=_Watched(cells, name, allowed))


def _read_groups(cells: Cells, samples: pd.Categorical, name: str) -> Iterator[tuple[str, Csr]]:
    groups = _choose_groups(cells, samples)
    for start in range(0, len(groups), GROUPS_AT_ONCE):
        some = groups[start : start + GROUPS_AT_ONCE]
        rows = np.unique(np.concatenate(some))
        try:
            counts = cells.gather(rows).counts
        except DataError:
            for group in some:
                _name_fault(cells, group)
            raise
        for group in some:
            batch = cells.batch_names[cells.batch[group[0]]]
            yield batch, counts.take_rows(np.searchsorted(rows, group))


def _name_fault(cells: Cells, group: np.ndarray) -> None:
    try:
        cells.gather(group)
    except DataError as error:
        if cells.n_batches > 1:
            batch = cells.batch_names[cells.batch[group[0]]]
            raise DataError(f"In the batch '{batch}': {error}") from None


def _choose_groups(cells: Cells, samples: pd.Categorical) -> list[np.ndarray]:
    """The first cells of each batch of each input, and some along the way. Runs read fastest."""
    is_telling = np.diff(cells.matrix.offsets)[cells.rows] >= TELLING_SIZE
    parts = rows_by(cells.batch, samples.codes)
    stride, groups = max(len(cells) // PLACES, CELLS_PER_GROUP), []
    for part in parts:
        rows = part[is_telling[part]] if is_telling[part].any() else part
        starts = range(0, max(len(rows) - CELLS_PER_GROUP, 1), stride)
        groups += [rows[start : start + CELLS_PER_GROUP] for start in starts]
    return groups


def _check_logs(unlogged: Csr, batch: str, name: str) -> None:
    # Rounding undoes the error of the way through the exponential.
    logs = unlogged.with_values(np.log1p(unlogged.values).round(5))
    if len(logs.values) >= TELLING_SIZE and (logs.values == np.rint(logs.values)).all():
        held = "counts"
    elif find_log_base([logs.with_values(np.log1p(unlogged.values))]) not in (None, math.e):
        held = "logarithms to another base than the others"
    else:
        return
    raise DataError(
        f"The batch '{batch}' of {name} holds {held}, among normalised values. "
        "Give the raw counts of all batches, or normalise them alike."
    )


def _no_counts(where: str, kind: Kind) -> DataError:
    advice = " If they are counts after all, say so with --no-normalized." * (kind in DOUBTFUL)
    return DataError(
        f"{where} holds no raw counts, but {kind.value}. Give its counts, or leave it out with "
        f"--select. Only if all cells are normalised alike, use --normalized.{advice}"
    )


class _Watched(MatrixView):
    """Whole counts, in which a fraction is looked into. Two values of each cell give it away."""

    def __init__(self, cells: Cells, name: str, allowed: set[Kind]) -> None:
        super().__init__(cells.matrix)
        self.name, self.allowed, self.batch_names = name, allowed, cells.batch_names
        self.batch = np.zeros(self.n_rows, np.min_scalar_type(cells.n_batches))
        self.batch[cells.rows] = cells.batch

    def read(self, rows: np.ndarray) -> Csr:
        block = self.source.read(rows)
        filled = np.flatnonzero(np.diff(block.indptr))
        ends = block.values[[block.indptr[filled], block.indptr[filled + 1] - 1]]
        odd = filled[(ends != np.rint(ends)).any(axis=0)][:CELLS_PER_GROUP]
        if len(odd) and (kind := judge_cells(block.take_rows(odd))) not in self.allowed:
            row = rows[odd[0]]
            batch = self.batch_names[self.batch[row]]
            raise _no_counts(f"Cell {row + 1} of {self.name}, in the batch '{batch}',", kind)
        return block
