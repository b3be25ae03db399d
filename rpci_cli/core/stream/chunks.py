"""Cuts work into chunks, and gathers parts that are too small into larger ones."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

Part = TypeVar("Part")


def in_chunks(rows: np.ndarray, size: int = 2048) -> list[np.ndarray]:
    return np.split(rows, range(size, len(rows), size))


def rows_by(*codes: np.ndarray) -> list[np.ndarray]:
    """For each combination of codes that occurs, in their order, its ascending rows."""
    order = np.lexsort(codes[::-1])
    is_first = np.any([np.diff(some[order]) != 0 for some in codes], axis=0)
    return np.split(order, np.flatnonzero(is_first) + 1) if len(order) else []


def gathered(
    parts: Iterable[Part], is_enough: Callable[[list[Part]], bool]
) -> Iterator[list[Part]]:
    """Runs of consecutive parts, each ending as soon as it is enough. The last may fall short."""
    held: list[Part] = []
    for part in parts:
        held.append(part)
        if is_enough(held):
            yield held
            held = []
    if held:
        yield held
