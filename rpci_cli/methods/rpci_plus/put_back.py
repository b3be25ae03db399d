"""Puts the differences back as added dimensions. The aligned coordinates stay as they are.

A cell lies at z along a difference's genes, 0 if unchanged and 1 if changed, with the variance s^2.
With its neighbourhood's changed share p, and the variance v within neighbourhoods:

    odds = p / (1 - p) exp((z - 1/2) / s^2)
    added = odds / (1 + odds) height sqrt(v (min(strength, 3) - 1)) direction
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from rpci_cli.methods.rpci_plus.batches import Batches
from rpci_cli.methods.rpci_plus.differences import Difference
from rpci_cli.methods.rpci_plus.signature import Members, Membership, sure_folds
from rpci_cli.runtime.shared_table import Table, empty_table, map_rows
from rpci_cli.runtime.whole_pages import Piece

MAX_STRENGTH = 3  # beyond it, cells are apart whatever the distance


def offset_of(difference: Difference, width: int, height: float) -> np.ndarray:
    """A fixed random projection of its genes, so that like changes point alike in any study."""
    sure = sure_folds(difference.folds, difference.noise) / np.sqrt(difference.noise + 0.1)
    # Raw output of the generator, which NumPy keeps the same from version to version.
    signs = np.random.PCG64(0).random_raw((len(sure), width)) % 2 * 2.0 - 1
    direction = sure @ signs
    length = height * np.sqrt(np.clip(difference.strength, 1, MAX_STRENGTH) - 1)
    return (direction * length / (np.linalg.norm(direction) + 1e-30)).astype(np.float32)


def offsets_of_all(differences: Sequence[Difference], width: int, height: float) -> np.ndarray:
    offsets = [offset_of(difference, width, height) for difference in differences]
    return np.array(offsets, np.float32).reshape(len(differences), width)


def memberships_of(differences: Sequence[Difference], batches: Batches) -> list[list[Membership]]:
    """For each batch."""
    found: list[list[Membership]] = [[] for _ in batches.levelled]
    for number, difference in enumerate(differences):
        for batch in difference.batches:
            tally, log_factors = batches.levelled[batch], batches.log_factors[batch]
            found[batch].append(
                Membership.of(number, difference.signature, tally, log_factors, difference.part)
            )
    return found


def put_back(aligned: np.ndarray, members: Sequence[Members], offsets: np.ndarray) -> np.ndarray:
    """The aligned dimensions, then the added ones. The other two have an entry per difference."""
    table = empty_table(len(aligned), aligned.shape[1] + offsets.shape[1])
    return table.filled(map_rows(partial(_widen, table, members, offsets), aligned))


def _widen(
    table: Table, members: Sequence[Members], offsets: np.ndarray, start: int, aligned: np.ndarray
) -> list[Piece]:
    added = np.zeros((len(aligned), offsets.shape[1]), np.float32)
    add_offsets(members, offsets, start, added)
    return table.put(start, np.hstack([aligned, added]))


def add_offsets(
    members: Sequence[Members], offsets: np.ndarray, start: int, added: np.ndarray
) -> None:
    """To the added dimensions of the cells from `start` on."""
    for own, offset in zip(members, offsets, strict=True):
        here = slice(*own.rows.searchsorted([start, start + len(added)]))
        added[own.rows[here] - start] += own.chances[here, None] * offset
