"""Design matrices whose rows are groups of cells: samples, or cells that a model can't tell apart.

The factor with the most levels gets an intercept per level instead of columns, so that a fit
takes no longer with 1,000 batches or donors than with two.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from rpci_cli.core.de.comparison import Untestable

MAX_COLUMNS = 100
BATCH = "batch"


@dataclass(frozen=True)
class Tested:
    """The columns that a question brings. The last `count` are tested, and any others aren't."""

    columns: np.ndarray  # rows x slopes
    count: int = 1


@dataclass(frozen=True)
class Design:
    blocks: np.ndarray  # int32 per row: which intercept it has
    columns: np.ndarray  # rows x slopes; the last `n_tested` are tested
    terms: tuple[str, ...] = ()
    n_tested: int = 1

    @property
    def n_blocks(self) -> int:
        return int(self.blocks.max()) + 1

    @property
    def n_coefficients(self) -> int:
        return self.n_blocks + self.columns.shape[1]

    def without_side(self) -> "Design":
        return replace(self, columns=self.columns[:, : -self.n_tested].copy())

    def levers(self) -> np.ndarray:
        """Rows x tested slopes: what the other terms leave of the tested columns."""
        return unexplained(self, self.columns[:, -self.n_tested :])


def number_rows(keys: Iterable[np.ndarray]) -> np.ndarray:
    """A number from 0 per cell, which cells share where all their keys are equal."""
    numbers = np.zeros(1, np.int64)
    for key in keys:
        own = _ranks(np.asarray(key))
        numbers = _ranks(numbers * (own.max(initial=0) + 1) + own) if numbers.any() else own
    return numbers


def _ranks(key: np.ndarray) -> np.ndarray:
    """Of the distinct values. Codes need no sorting."""
    if key.dtype.kind in "bi" and len(key) and 0 <= key.min() <= key.max() < len(key):
        codes = key.astype(np.int64, copy=False)
        return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
    return np.unique(key, return_inverse=True)[1]


def row_means(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(rows, values) / np.bincount(rows)


def row_values(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each row's value of something that its cells share."""
    shared = np.empty(rows.max() + 1, values.dtype)
    shared[rows] = values
    return shared


def is_factor(values: np.ndarray) -> bool:
    return values.dtype.kind != "f"


def is_constant(rows: np.ndarray, values: np.ndarray) -> bool:
    return bool((row_values(rows, values)[rows] == values).all())


def make_design(rows: np.ndarray, tested: Tested, terms: Mapping[str, np.ndarray]) -> Design:
    """A row is the mean of its cells. Terms that others explain are left out."""
    factors = {name: number_rows([values]) for name, values in terms.items() if is_factor(values)}
    whole = [name for name in factors if is_constant(rows, factors[name])]
    largest = max(whole, key=lambda name: factors[name].max(), default=None)
    blocks = row_values(rows, np.zeros(len(rows), int) if largest is None else factors[largest])
    others = [name for name in terms if name != largest]
    if sum(factors[name].max() if name in factors else 1 for name in others) > MAX_COLUMNS:
        raise Untestable(
            f"the covariates {', '.join(others)} need over {MAX_COLUMNS} coefficients. "
            "Leave out those with many levels"
        )
    names, columns = [], []
    for name in others:
        if name in factors:
            own = [row_means(rows, factors[name] == level) for level in range(factors[name].max())]
        else:
            own = [row_means(rows, standardized(terms[name]))]
        names += [name] * len(own)
        columns += own
    matrix = np.column_stack([*columns, tested.columns])
    kept = independent(blocks, matrix)
    if not kept[-tested.count :].all():
        raise Untestable(
            f"the sides can't be told from {' and '.join(terms)}. Leave that covariate out"
        )
    used = {name for name, keep in zip(names, kept, strict=False) if keep}
    used |= {largest} if largest and blocks.any() else set()
    in_order = tuple(name for name in terms if name in used)
    matrix = np.ascontiguousarray(matrix[:, kept])
    return Design(blocks.astype(np.int32), matrix, in_order, tested.count)


def design_with_batch(
    rows: np.ndarray,
    in_a: np.ndarray,
    terms: Mapping[str, np.ndarray],
    batch: np.ndarray | None,
    n_observations: int,
) -> Design:
    """With the batch too, unless that is confounded with the sides or leaves no residuals."""
    side = Tested(row_means(rows, in_a)[:, None])
    if batch is not None and is_constant(rows, batch):
        try:
            design = make_design(rows, side, {**terms, BATCH: terms.get(BATCH, batch)})
            if n_observations > design.n_coefficients + 1:
                return design
        except Untestable:
            pass
    return make_design(rows, side, terms)


def standardized(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std() if np.ptp(values) else np.zeros(len(values))


def centred(blocks: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Each column less its mean in each block."""
    return np.column_stack([column - row_means(blocks, column)[blocks] for column in matrix.T])


def unexplained(design: Design, matrix: np.ndarray) -> np.ndarray:
    """Each column less what the intercepts and the untested columns explain of it."""
    matrix = centred(design.blocks, matrix)
    others = centred(design.blocks, design.columns)[:, : -design.n_tested]
    return matrix - others @ np.linalg.lstsq(others, matrix)[0]


def independent(blocks: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """A mask of the columns that neither the intercepts nor earlier columns explain."""
    within = centred(blocks, matrix)
    gram, kept = within.T @ within, np.zeros(matrix.shape[1], bool)
    for column in range(len(gram)):
        if gram[column, column] > 1e-9 * len(matrix):
            kept[column] = True
            gram = gram - np.outer(gram[column], gram[column]) / gram[column, column]
    return kept
