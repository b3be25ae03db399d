"""Which cells each step sees, and which are held out to say when to stop."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

HELD_OUT_SHARE = 0.1
MIN_HELD_OUT = 5
GROUPS_PER_STEP = 4

Choose = Callable[[np.random.Generator], Sequence[int] | np.ndarray]


class Minibatch(NamedTuple):
    rows: np.ndarray  # group after group
    groups: np.ndarray
    sizes: list[int]  # cells of each group
    step: float  # from 1; infinite for held-out cells, which are judged past any warm-up

    def by_group(self) -> list[np.ndarray]:
        return np.split(self.rows, np.cumsum(self.sizes)[:-1])


class Sampler:
    """Draws equally many cells from each of a few groups, such as batches or clusters."""

    def __init__(
        self, groups: Sequence[np.ndarray], choose: Choose | None, size: int, seed: int
    ) -> None:
        self.rng, self.size = np.random.default_rng(seed), size
        self.choose = choose or by_size(groups)
        self.whole = list(map(self.rng.permutation, groups))
        self.training, self.held_out = [], []
        for rows in self.whole:
            n_held = int(HELD_OUT_SHARE * len(rows))
            # A small group has no cells to spare, and is judged on those that it trains on.
            self.training.append(rows[n_held:] if n_held >= MIN_HELD_OUT else rows)
            self.held_out.append(rows[:n_held] if n_held >= MIN_HELD_OUT else rows)

    def draw(self, pools: Sequence[np.ndarray], step: float = np.inf) -> Minibatch:
        """From `self.whole`, or from its parts `self.training` and `self.held_out`."""
        groups = np.asarray(self.choose(self.rng))
        sizes = [min(self.size // len(groups), len(pools[group])) for group in groups]
        parts = [
            self.rng.choice(pools[group], size, replace=False)
            for group, size in zip(groups, sizes, strict=True)
        ]
        return Minibatch(np.concatenate(parts), groups, sizes, step)


def by_size(
    groups: Sequence[np.ndarray], count: int = GROUPS_PER_STEP, never: int | None = None
) -> Choose:
    """Chooses distinct groups, the larger ones more often."""
    sizes = np.array([0 if at == never else len(rows) for at, rows in enumerate(groups)])
    count = min(count, int(np.count_nonzero(sizes)))
    return lambda rng: rng.choice(len(sizes), count, replace=False, p=sizes / sizes.sum())
