"""Divide each gene by its batch's factor, estimated from the types that batches share."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rpci_cli.core.stream.cells import Block, Cells
from rpci_cli.core.stream.csr import Csr
from rpci_cli.core.stream.gene_sums import Values
from rpci_cli.core.stream.sample import equal_share, shuffle_by_batch
from rpci_cli.methods.rpci_plus.gene_factors import Design, level_genes
from rpci_cli.methods.rpci_plus.neighbourhoods import MAX_TALLIES, find_neighbourhoods
from rpci_cli.methods.rpci_plus.settings import PlusSettings
from rpci_cli.methods.rpci_plus.stored_tallies import bounded_tallies
from rpci_cli.runtime.jit import kernel

SUMS_AT_ONCE = 32_000_000  # batches x neighbourhoods x genes, of 8 bytes each
SUMMED_CELLS, MIN_SUMMED_PER_BATCH = 100_000, 1000
MAX_FACTOR = 100  # or a stray count of a gene that its batch lacks would fill the cell


@dataclass(frozen=True)
class Matching:
    """What an integration found out about each cell."""

    aligned: np.ndarray
    is_apart: np.ndarray
    conditions: np.ndarray | None  # a code per cell
    settings: PlusSettings
    seed: int


def fit_matched(cells: Cells, matching: Matching, reference: int) -> Values:
    return partial(_divide, np.exp(-matched_factors(cells, matching, reference)))


def matched_factors(cells: Cells, matching: Matching, reference: int) -> np.ndarray:
    """Batches x genes: the log of each batch's technical effect, relative to the reference."""
    settings, shuffled = matching.settings, shuffle_by_batch(cells, matching.seed)
    share = max(equal_share(cells.batch_sizes, settings.aligned_cells), settings.min_batch_sample)
    batch, condition, samples = zip(*_units(cells, matching, shuffled), strict=True)
    sample = np.concatenate([rows[:share] for rows in shuffled])
    hoods = find_neighbourhoods(matching.aligned[sample], len(samples), settings)
    member, size = hoods.assign(matching.aligned), len(hoods.centres)
    counted = np.array([np.bincount(member[rows], minlength=size) for rows in samples])
    types = hoods.parts[hoods.types]
    design = Design(np.array(batch), np.array(condition), counted, types, settings)

    factors, by_name = np.zeros(cells.measured.shape, np.float32), np.argsort(cells.genes)
    # Each part takes a pass, so there must be no more parts for more batches.
    n_parts = min(counted.size, MAX_TALLIES) * len(by_name) // SUMS_AT_ONCE + 1
    for first in range(n_parts):
        genes = by_name[first::n_parts]  # interleaved, so that each part is like the whole
        with bounded_tallies(cells, genes, samples, member, size) as tallies:
            factors[:, genes] = level_genes(tallies, cells.measured[:, genes], design)
        del tallies  # before the next are made
    # Other conditions move with the reference's too, or they would differ by its own effect.
    factors -= factors[reference].copy()
    factors *= cells.measured & design.shares_a_type()[:, None]
    return factors.clip(-np.log(MAX_FACTOR), np.log(MAX_FACTOR), out=factors)


def _units(
    cells: Cells, matching: Matching, shuffled: list[np.ndarray]
) -> list[tuple[int, int, np.ndarray]]:
    """The batch, the condition and the cells to sum, for each pair of the two."""
    share = max(equal_share(cells.batch_sizes, SUMMED_CELLS), MIN_SUMMED_PER_BATCH)
    if (codes := matching.conditions) is None:
        return [(at, 0, rows[~matching.is_apart[rows]][:share]) for at, rows in enumerate(shuffled)]
    # These cells are apart from another condition. They still match their own replicates.
    return [
        (at, code, rows[codes[rows] == code][:share])
        for at, rows in enumerate(shuffled)
        for code in np.unique(codes[rows])
    ]


def _inverse(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros(len(values), np.float32), where=values > 0)


def _divide(scales: np.ndarray, block: Block) -> Csr:
    """The cell's total is then put back, since only the genes' shares of it are measured."""
    counts = block.counts
    scaled = counts.with_values(counts.look_up(scales, block.batch))
    scaled.values[:] *= counts.values
    total = block.normalization.depth
    _scale_cells(
        counts.indptr, (total(counts) * _inverse(total(scaled))).astype("f4"), scaled.values
    )
    return replace(block, counts=scaled).normalized()


@kernel
def _scale_cells(indptr: np.ndarray, scales: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(scales)):
        own = scales[row]
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            values[at] *= own
