"""Batch factors that are fit to be divided out of every gene.

`factors.level` serves a test, on genes that all batches measured, and may leave a part of each
effect. Here a gene has its own set of batches, and shrinks by its sampling noise alone.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from rpci_cli.methods.rpci_plus.contrast import Contrast, centred, support_of
from rpci_cli.methods.rpci_plus.factors import BatchEffect
from rpci_cli.methods.rpci_plus.settings import PlusSettings
from rpci_cli.methods.rpci_plus.stored_tallies import Tallies
from rpci_cli.methods.rpci_plus.tally import Tally
from rpci_cli.runtime.jit import kernel
from rpci_cli.runtime.session import thread_map

ROUNDS = 4
SURE_FROM = 4.0  # standard errors
MIN_NOISE = 1e-5  # so that no gene is taken to be exact

_Levelled = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Design:
    """A unit is a batch's cells of one condition. Only units of one condition are compared."""

    batch: np.ndarray  # per unit
    condition: np.ndarray  # per unit
    cells: np.ndarray  # units x neighbourhoods
    types: np.ndarray  # types x neighbourhoods
    settings: PlusSettings

    def shared_types(self, unit: int, others: np.ndarray) -> np.ndarray:
        """The rows of `types` that the unit has in common with a mask of units, beyond strays."""
        own, rest = self.cells[unit], self.cells[others & (self.batch != self.batch[unit])].sum(0)
        support = self.types @ support_of(own, rest)
        # A small batch has few cells of any type, so it counts if the rest matches those.
        is_shared = support > np.minimum(self.settings.min_support, self.types @ own / 2)
        return self.types[is_shared & (support[is_shared].sum() >= self.settings.min_support)]

    @cached_property
    def compared_types(self) -> list[np.ndarray]:
        """For each unit: those that it shares with the other units of its condition."""
        return [
            self.shared_types(unit, self.condition == code)
            for unit, code in enumerate(self.condition)
        ]

    def shares_a_type(self) -> np.ndarray:
        """A mask of the batches, whatever their conditions."""
        everyone = np.ones(len(self.batch), bool)
        shared = [len(self.shared_types(unit, everyone)) for unit in range(len(self.batch))]
        return np.bincount(self.batch, shared) > 0


def level_genes(tallies: Tallies, measured: np.ndarray, design: Design) -> np.ndarray:
    """Batches x genes: the log factors that bring replicates to their middle. A tally per unit."""
    factors = np.zeros(measured.shape, np.float32)

    def pool(code: int) -> Tally:
        """With a depth for each gene, to which a batch that never measured it adds none."""
        units = np.flatnonzero(design.condition == code).tolist()
        counts, variance, depth = np.zeros((3, *tallies[0].counts.shape), np.float32)
        cells = np.zeros((len(counts), 1), np.float32)
        for unit in units:
            _add_levelled(*levelled(tally := tallies[unit], unit), counts, variance, depth)
            cells += tally.cells
        return Tally(counts, variance, depth, cells)

    def levelled(tally: Tally, unit: int) -> _Levelled:
        batch = design.batch[unit]
        return tally.counts, tally.variance, tally.depth, np.exp(-factors[batch]), measured[batch]

    def paired(unit: int, whole: Tally, types: np.ndarray) -> tuple[np.ndarray, ...]:
        """By type: each side's counts, variance and cells, the overlap, the rest's part in it."""
        sums, tally = np.zeros((6, len(types), measured.shape[1]), np.float32), tallies[unit]
        own, cells = levelled(tally, unit), tally.cells
        _add_pairs(*own, whole.counts, whole.variance, whole.depth, types, sums)
        return *sums[:2], types @ cells, *sums[2:4], types @ (whole.cells - cells), *sums[4:]

    def improved(batch: int, wholes: dict[int, Tally]) -> np.ndarray:
        pairs = []
        for unit in np.flatnonzero(design.batch == batch).tolist():
            if len(types := design.compared_types[unit]):
                pairs.append(paired(unit, wholes[design.condition[unit]], types))
        return _step(factors[batch], pairs, design.settings) if pairs else factors[batch]

    measured = np.ascontiguousarray(measured, np.float32)
    for _ in range(ROUNDS):
        wholes = {code: pool(code) for code in np.unique(design.condition)}
        factors = np.array(list(thread_map(partial(improved, wholes=wholes), range(len(factors)))))
    return factors


@kernel
def _add_levelled(
    counts: np.ndarray,
    variance: np.ndarray,
    depth: np.ndarray,
    scale: np.ndarray,
    measured: np.ndarray,
    all_counts: np.ndarray,
    all_variance: np.ndarray,
    all_depth: np.ndarray,
) -> None:
    for hood in range(len(counts)):
        for gene in range(len(scale)):
            all_counts[hood, gene] += counts[hood, gene] * scale[gene]
            all_variance[hood, gene] += variance[hood, gene] * (scale[gene] * scale[gene])
            all_depth[hood, gene] += depth[hood, 0] * measured[gene]


@kernel
def _add_pairs(
    counts: np.ndarray,
    variance: np.ndarray,
    depth: np.ndarray,
    scale: np.ndarray,
    measured: np.ndarray,
    all_counts: np.ndarray,
    all_variance: np.ndarray,
    all_depth: np.ndarray,
    types: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Neighbourhoods are weighted as in `Contrast`, but gene by gene: both sides have one depth."""
    f4, (n_types, n_hoods) = np.float32, types.shape
    weights = np.empty((2, len(scale)), np.float32)
    for kind in range(n_types):
        for hood in range(n_hoods):
            member, hood_depth = f4(types[kind, hood]), depth[hood, 0]
            if not member or not hood_depth:
                continue
            for gene in range(len(scale)):
                own, both = hood_depth * measured[gene], all_depth[hood, gene] + f4(1e-30)
                # What subtraction leaves of the pool where no other batch has the gene is rounding.
                inverse = f4(both - own > f4(1e-5) * both) / both
                weights[0, gene], weights[1, gene] = (both - own) * inverse, own * inverse
            for gene in range(len(scale)):
                of_own = weights[0, gene]
                overlap = member * of_own * hood_depth * measured[gene]
                sums[4, kind, gene] += overlap
                sums[5, kind, gene] += overlap * of_own
            for gene in range(len(scale)):
                own = counts[hood, gene] * scale[gene]
                rest = max(all_counts[hood, gene] - own, f4(0))
                sums[0, kind, gene] += member * weights[0, gene] * own
                sums[2, kind, gene] += member * weights[1, gene] * rest
            for gene in range(len(scale)):
                own = variance[hood, gene] * (scale[gene] * scale[gene])
                rest = max(all_variance[hood, gene] - own, f4(0))
                sums[1, kind, gene] += member * weights[0, gene] * weights[0, gene] * own
                sums[3, kind, gene] += member * weights[1, gene] * weights[1, gene] * rest


def _step(so_far: np.ndarray, pairs: list[tuple], settings: PlusSettings) -> np.ndarray:
    """Towards the rest, but only by the rest's part in the overlap, since the others move too."""
    *tables, overlap, of_rest = map(np.vstack, zip(*pairs, strict=True))
    own, rest = (
        # Doubled, since `Contrast` takes half of two sides of one depth.
        Tally(2 * counts, 4 * variance, np.ones_like(cells), cells)
        for counts, variance, cells in (tables[:3], tables[3:])
    )
    each = np.eye(len(overlap), dtype=np.float32)
    contrast, votes = Contrast.of(own, rest, each), BatchEffect.of(own, rest, each, settings).votes
    is_seen = (contrast.observed + contrast.expected).any(axis=0)
    if not is_seen.any():
        return so_far
    votes = votes / (votes.sum(axis=0) + 1e-30)
    gap = (votes * centred(contrast.folds, contrast.noise, settings.scatter)).sum(axis=0)
    way = of_rest.sum(axis=0) / (overlap.sum(axis=0) + 1e-30)
    noise = way**2 * (votes**2 * contrast.noise).sum(axis=0)
    factors = np.zeros_like(so_far)
    factors[is_seen] = _shrunk(
        (so_far + way * gap)[is_seen], noise[is_seen].astype(float) + MIN_NOISE
    )
    return factors


def _shrunk(factors: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Empirical Bayes, so that noise is not corrected for. A lone large factor stays."""
    signal = float(np.median(noise))
    for _ in range(ROUNDS):  # towards the likeliest variance, which precise genes tell best
        weights = 1 / (noise + signal) ** 2
        signal = max(np.average(factors**2 - noise, weights=weights), 0)
    sure = 1 - SURE_FROM**2 * noise / (factors**2 + 1e-12)
    return factors * np.maximum(signal / (signal + noise), sure)
