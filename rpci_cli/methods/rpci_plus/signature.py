"""A difference's own genes, and how far any cell or neighbourhood lies along them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rpci_cli.core.stream.cells import Block, Cells
from rpci_cli.methods.rpci_plus.contrast import Contrast, log_folds
from rpci_cli.methods.rpci_plus.scan import USUAL_CHANGE, Scan
from rpci_cli.methods.rpci_plus.tally import Tally

CELL_SCATTER = 0.05  # the variance of cells' positions that no depth removes
USUAL_GROWTH = 3  # times its rate, that a gene may gain in any neighbourhood
DOUBT = 0.02  # so that a cell's own counts can always overrule its neighbourhood


@dataclass(frozen=True)
class Signature:
    """A position along it is 0 for unchanged cells, and 1 for those that it was measured on."""

    weights: np.ndarray  # per gene, of a cell's shares of its counts
    baseline: np.ndarray  # per neighbourhood: the weighted sum in unchanged cells
    gain: np.ndarray  # what the change adds to that; 0 where it can't be told

    @classmethod
    def of(cls, scan: Scan, changed: Tally, unchanged: Tally, part: np.ndarray) -> "Signature":
        """The part's scan says which genes take part. Both sides are without technical effects."""
        contrast = Contrast.of(changed, unchanged, part[None])
        weights = sure_folds(scan.folds[0], scan.noise[0]) / np.exp(contrast.log_dispersion[0])
        weights /= 1 + scan.leeway[0] / USUAL_CHANGE
        rates, growth = (
            unchanged.counts / (unchanged.depth + 1e-30),
            np.expm1(log_folds(contrast.folds[0])),
        )
        # A gene that rose manyfold from almost nothing wouldn't do so where it is high already.
        in_part = part @ unchanged.counts / (part @ unchanged.depth + 1e-30)
        rises = np.minimum(rates * growth, np.maximum(in_part * growth, rates * USUAL_GROWTH))
        gain = rises @ weights
        return cls(weights, rates @ weights, np.maximum(gain, 0) * (unchanged.cells[:, 0] >= 2))

    def positions(self, tally: Tally) -> tuple[np.ndarray, np.ndarray]:
        """Of each neighbourhood, with its precision."""
        positions, precision = self._positions_of([tally], slice(None))
        return positions[0], precision[0]

    def positions_in(self, tallies: Sequence[Tally], part: np.ndarray) -> np.ndarray:
        """Two rows: each tally's position in the part, and its precision."""
        positions, precision = self._positions_of(tallies, hoods := np.flatnonzero(part))
        part = part[hoods]
        totals = (precision @ part).astype(float)
        return np.array([(precision * positions) @ part / (totals + 1e-30), totals])

    def _positions_of(
        self, tallies: Sequence[Tally], hoods: np.ndarray | slice
    ) -> tuple[np.ndarray, np.ndarray]:
        """Tallies x neighbourhoods. There may be thousands, so little is done for each alone."""
        squares, gain = np.square(self.weights), self.gain[hoods]
        sums = np.array([tally.counts[hoods] @ self.weights for tally in tallies])
        variances = np.array([tally.variance[hoods] @ squares for tally in tallies])
        depth = np.array([tally.depth for tally in tallies])[:, hoods, 0]
        cells = np.array([tally.cells for tally in tallies])[:, hoods, 0]
        known = (gain > 0) & (cells > 0)
        scale = np.where(known, depth * gain, 1)
        positions = (sums - depth * self.baseline[hoods]) / scale
        noise = variances / np.square(scale) + CELL_SCATTER / np.maximum(cells, 1)
        return positions * known, known / noise


def sure_folds(folds: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Shrunk to nothing where noise explains them, and hardly at all where it can't."""
    return folds * np.maximum(1 - 2 * noise / (np.square(folds) + 1e-12), 0)


@dataclass(frozen=True)
class Membership:
    """Tells which of one batch's cells have a difference."""

    number: int  # of the difference
    weights: np.ndarray  # per gene, for the batch's own counts
    baseline: np.ndarray  # per neighbourhood, like the next three
    gain: np.ndarray
    variance: np.ndarray  # of one cell's position
    prior: np.ndarray  # the share of changed cells; 0 outside the difference

    @classmethod
    def of(
        cls,
        number: int,
        signature: Signature | None,
        tally: Tally,
        log_factors: np.ndarray,
        part: np.ndarray,
    ) -> "Membership":
        """The change may reach beyond the part that it was found in, or leave some of that out."""
        if signature is None:
            nothing = np.zeros_like(part)
            return cls(number, 0 * log_factors, nothing, nothing, nothing + 1, part * (1 - DOUBT))
        positions, precision = signature.positions(tally)
        beyond = (positions > 0.3) & (positions**2 * precision > 4)
        beyond &= signature.gain > part @ signature.gain / part.sum() / 3
        shares = np.where(part > 0, (positions * precision + 4) / (precision + 4), positions)
        prior = np.where(beyond | (part > 0), shares.clip(DOUBT, 1 - DOUBT), 0)
        variance = np.maximum(tally.cells[:, 0] / (precision + 1e-9), CELL_SCATTER)
        weights = signature.weights * np.exp(-log_factors)
        tables = weights, signature.baseline, signature.gain, variance, prior
        return cls(number, *(table.astype(np.float32) for table in tables))

    def chances(self, sums: np.ndarray, member: np.ndarray) -> np.ndarray:
        """From each cell's weighted sum, and its neighbourhood."""
        prior, gain = self.prior[member], self.gain[member]
        positions = np.where(gain > 0, (sums - self.baseline[member]) / (gain + 1e-30), 0.5)
        odds = (
            prior / (1 - prior) * np.exp(((positions - 0.5) / self.variance[member]).clip(-20, 20))
        )
        return odds / (1 + odds)


@dataclass(frozen=True)
class Members:
    """The cells that may have one difference."""

    rows: np.ndarray  # ascending
    chances: np.ndarray

    @property
    def likely(self) -> np.ndarray:
        return self.rows[self.chances > 0.5]


def find_members(
    cells: Cells,
    genes: np.ndarray,
    member: np.ndarray,
    memberships: Sequence[Sequence[Membership]],
    n_differences: int,
) -> list[Members]:
    """One pass over the cells that may have a difference."""
    inside = np.zeros((len(memberships), member.max() + 1), bool)
    for reach, own in zip(inside, memberships, strict=True):
        for membership in own:
            reach |= membership.prior[: len(reach)] > 0
    parts = [[Members(np.zeros(0, int), np.zeros(0, np.float32))] for _ in range(n_differences)]
    if len(rows := np.flatnonzero(inside[cells.batch, member])):
        job = partial(_chances_in_block, genes, memberships)
        for found in cells.select(rows).map(job, "Finding the changed cells", member=member[rows]):
            for number, places, chances in found:
                parts[number].append(Members(rows[places], chances))
    return list(map(_joined, parts))


def _joined(parts: list[Members]) -> Members:
    rows = np.concatenate([part.rows for part in parts])
    order = np.argsort(rows, kind="stable")
    return Members(rows[order], np.concatenate([part.chances for part in parts])[order])


def _chances_in_block(
    genes: np.ndarray, memberships: Sequence[Sequence[Membership]], block: Block, member: np.ndarray
) -> list[tuple[int, np.ndarray, np.ndarray]]:
    block, found = block.on_genes(genes), []
    for number in np.unique(block.batch):
        rows = np.flatnonzero(block.batch == number)
        own, weights = (
            block.take(rows),
            np.column_stack([one.weights for one in memberships[number]]),
        )
        sums = own.counts.times(weights) / np.maximum(own.depth, 1e-9)[:, None]
        for membership, column in zip(memberships[number], sums.T, strict=True):
            found.append((membership.number, own.rows, membership.chances(column, member[rows])))
    return found
