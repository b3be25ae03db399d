"""From each batch's findings to the differences: every batch is put on one side or the other."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rpci_cli.methods.rpci_plus.batches import Batches
from rpci_cli.methods.rpci_plus.candidates import Candidate
from rpci_cli.methods.rpci_plus.confirm import Finding
from rpci_cli.methods.rpci_plus.contrast import log_folds
from rpci_cli.methods.rpci_plus.differences import Difference, DifferenceKind, describe
from rpci_cli.methods.rpci_plus.scan import scan_part
from rpci_cli.methods.rpci_plus.settings import PlusSettings
from rpci_cli.methods.rpci_plus.signature import Signature, sure_folds
from rpci_cli.methods.rpci_plus.tally import pooled

ALIKE = 0.3  # the cosine from which two sets of folds tell of one difference
SAME = 0.5  # and from which a batch has that difference, though in only some of its cells
ROUNDING = 1e-3  # of a cosine, at most
MIN_PRECISION = 16  # of a batch's position, for it to be put on either side
FEW_CELLS = 30  # in a part. A batch with more must show a change itself, unless many others do
MAX_ASKED = 4  # batches of one side that are compared with one another
# With hundreds of batches, these keep the work for a finding from growing with their number.
MAX_SUMMED = 100  # batches of the unchanged side
MANY = 24  # batches on one side, which are then judged together


def _direction(change: Candidate | Difference) -> np.ndarray:
    sure = sure_folds(change.folds, change.noise) / np.sqrt(change.noise + 0.1)
    return sure / (np.linalg.norm(sure) + np.float32(1e-15))


def cosine(one: Candidate | Difference, other: Candidate | Difference) -> float:
    return float(_direction(one) @ _direction(other))


def settle(
    findings: Sequence[Finding],
    batches: Batches,
    among: np.ndarray,
    kind: DifferenceKind,
    settings: PlusSettings,
) -> list[Difference]:
    """The best finding first. One that repeats or mirrors an earlier one is dropped."""
    findings, found = sorted(findings, key=lambda one: -one.candidate.evidence), list[Difference]()
    directions = np.array([_direction(one.candidate) for one in findings], np.float32)
    parts = np.array([one.candidate.part for one in findings])
    is_open = np.ones(len(findings), bool)

    def along(direction: np.ndarray, part: np.ndarray) -> np.ndarray:
        return (directions @ direction.astype(np.float32) > SAME) & (parts @ part > 0)

    def alike_to(leader: Finding) -> tuple[dict[int, Finding], np.ndarray]:
        """Of each batch that has one, its best finding of the same change; and a mask of all."""
        is_same = along(_direction(leader.candidate), leader.candidate.part)
        if len({findings[at].batch for at in np.flatnonzero(is_same)}) >= MANY:
            # By its own noise, the leader misses some. Each would be a difference again.
            mean = is_same.astype(np.float32) @ directions
            is_same |= along(mean / np.linalg.norm(mean), leader.candidate.part)
        best = {findings[at].batch: findings[at] for at in np.flatnonzero(is_same)[::-1]}
        return best | {leader.batch: leader}, is_same

    def between(leader: Finding, changed: np.ndarray, unchanged: np.ndarray) -> Difference:
        alike, part = alike_to(leader)[0], leader.candidate.part
        sorted_out = {batch: one.changed for batch, one in alike.items()}
        tallies = {one: sorted_out.get(one) or batches.plain(one) for one in changed.tolist()}
        summed = np.sort(_fullest(unchanged, part, batches)[:MAX_SUMMED])
        sides = batches.plain_sum_of(changed), batches.as_others(summed)
        scan = scan_part(pooled(tallies.values()), *sides, part, batches.hoods, settings)
        described = describe(kind, tallies, summed, replace(leader.candidate, scan=scan), batches)
        return replace(described, others=unchanged)

    def difference_of(finding: Finding, alike: list[int]) -> Difference | None:
        candidate = finding.candidate
        sides_of = partial(_sides, finding, alike, _signature_of(finding, batches), batches)
        # The bar first, since it takes only a few of the other batches.
        others = np.setdiff1d(among, alike)
        rest = _fullest(others, candidate.part, batches)[:MANY]
        bar = _raised_bar(candidate, rest[~np.isin(rest, sides_of(rest)[0])], batches, settings)
        if (strength := candidate.strength * candidate.bar / bar) <= 1:
            return None
        if len(among) > MAX_SUMMED and not _stands_out(finding, others, batches, settings):
            return None
        changed, unchanged = sides_of(among)
        if len(changed) > len(unchanged):
            return None
        difference = between(finding, changed, unchanged)
        mirror = _mirror(finding, findings, unchanged) if len(changed) == len(unchanged) else None
        if mirror and _is_reversed(difference, batches):
            difference = between(mirror, unchanged, changed)
        return replace(difference, strength=strength) if difference.excess > bar else None

    for at, finding in enumerate(findings):
        if not is_open[at]:
            continue
        is_open[at] = False
        alike, is_same = alike_to(finding)
        if 2 * len(alike) > len(among):  # the fewer are the changed ones, with their own finding
            if len(alike) >= MANY:
                is_open[is_same] = False
        elif difference := difference_of(finding, list(alike)):
            found.append(difference)
            cosines = directions @ _direction(difference).astype(np.float32)
            for other in np.flatnonzero(is_open & (np.abs(cosines) > ALIKE - ROUNDING)):
                is_open[other] = not _explains(difference, findings[other], batches)
    return found


def _fullest(side: np.ndarray, part: np.ndarray, batches: Batches) -> np.ndarray:
    """Those with the most cells in the part come first."""
    return side[np.argsort(-batches.cells_in(part, side), kind="stable")]


def _stands_out(
    finding: Finding, others: np.ndarray, batches: Batches, settings: PlusSettings
) -> bool:
    """From batches that weren't picked for it. Among hundreds, those least like it are odd."""
    part, whole = finding.candidate.part, batches.plain(finding.batch)
    usual = batches.as_others(_fullest(others, part, batches)[:MAX_SUMMED])
    scan = scan_part(finding.changed or whole, whole, usual, part, batches.hoods, settings)
    return bool(scan.sure_excess(settings)[0] > finding.candidate.bar)


def _mirror(leader: Finding, findings: Sequence[Finding], side: np.ndarray) -> Finding | None:
    """The same difference as that side sees it. It is far weaker if only some cells changed."""
    for one in findings:
        if (
            one.batch in side
            and one.candidate.evidence > leader.candidate.evidence / 2
            and one.candidate.part @ leader.candidate.part
            and cosine(one.candidate, leader.candidate) < -ALIKE
        ):
            return one
    return None


def _raised_bar(
    candidate: Candidate, side: np.ndarray, batches: Batches, settings: PlusSettings
) -> float:
    """A type in which all the other batches disagree too is merely touchy, as monocytes are.

    `side` has the fullest batch first.
    """
    side = side[batches.cells_in(candidate.part, side) >= settings.min_support]
    if len(side := side[:MAX_ASKED]) < 2:
        return candidate.bar
    bar = settings.max_unrest_bar
    for at in range(len(side) if len(side) > 2 else 1):
        if bar <= candidate.bar:
            break
        own, others = batches.plain(side[at]), batches.as_others(np.delete(side, at))
        scan = scan_part(own, own, others, candidate.part, batches.hoods, settings)
        bar = min(bar, max(float(scan.sure_excess(settings)[0]), 0) ** 2 / settings.unrest_from)
    return max(bar, candidate.bar)


def _signature_of(finding: Finding, batches: Batches) -> Signature:
    own, others = batches.levelled[finding.batch], batches.sum_of(finding.comparison.main_others)
    if finding.changed:
        own = finding.changed.without(batches.log_factors[finding.batch])
    return Signature.of(finding.candidate.scan, own, others, finding.candidate.part)


def _sides(
    finding: Finding, alike: list[int], signature: Signature, batches: Batches, among: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The batches that lie with the finding along its genes, and those that don't."""
    part, compared = finding.candidate.part, finding.comparison.main_others
    positions, precision = batches.positions_in(part, among, signature)
    is_known = (precision >= MIN_PRECISION) | np.isin(among, compared) & (precision > 0)
    is_with = np.isin(among, alike)
    is_beyond = ((positions - 0.5) * np.sqrt(precision) > 1) & (precision >= MIN_PRECISION)
    is_with |= is_beyond & ((batches.cells_in(part, among) < FEW_CELLS) | (len(alike) >= MANY))
    return among[is_with], among[is_known & ~is_with & (positions <= 0.5)]


def _explains(difference: Difference, finding: Finding, batches: Batches) -> bool:
    candidate, overlaps = finding.candidate, bool(difference.part @ finding.candidate.part)
    if finding.batch not in difference.batches:
        is_against_it = np.isin(finding.comparison.main_others, difference.batches).all()
        return bool(overlaps or is_against_it) and cosine(difference, candidate) < -ALIKE
    assert difference.signature
    own = batches.levelled[finding.batch]
    return cosine(difference, candidate) > ALIKE and (
        overlaps or difference.signature.positions_in([own], candidate.part)[0, 0] > 0.5
    )


def _is_reversed(difference: Difference, batches: Batches) -> bool:
    """Between equal sides, the changed one is that which these genes set off from other types."""
    whole, part = batches.sum_of(np.r_[difference.batches, difference.others]), difference.part
    inside, outside = (
        side @ whole.counts / (side @ whole.depth + 1e-30) for side in (part, 1 - part)
    )
    set_off = log_folds(2 * (inside - outside) / (inside + outside + 1e-30))
    sure = sure_folds(difference.folds, difference.noise)
    return bool(sure / (difference.noise + 0.1) @ set_off < 0)
