"""The one training loop."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rpci_cli.core.linalg.pca import Features
from rpci_cli.core.stream.cells import Block
from rpci_cli.core.stream.chunks import in_chunks
from rpci_cli.core.stream.sample import shuffle_by_batch
from rpci_cli.methods.base import Problem
from rpci_cli.methods.neural.declare import Training
from rpci_cli.methods.neural.device import start_torch
from rpci_cli.methods.neural.minibatches import Choose, Minibatch, Sampler
from rpci_cli.methods.neural.schedule import Schedule
from rpci_cli.runtime.errors import UsageError
from rpci_cli.runtime.messages import track

STEPS_PER_CHECK = 50
HELD_OUT_MINIBATCHES = 6
CELLS_PER_CALL = 1024


class Trainer:
    """Make it before the networks, since it seeds their first weights."""

    def __init__(self, problem: Problem, settings: Training) -> None:
        self.settings, self.seed = settings, problem.seed
        self.device = start_torch(problem.device, problem.seed)
        # Shuffled by name, so that the order of the cells and of the inputs can't matter.
        self.batches = shuffle_by_batch(problem.cells, self.seed)
        self.cells = np.random.default_rng(self.seed).permutation(np.concatenate(self.batches))
        self.findings: dict[str, Any] = {"device": self.device.type, "steps_trained": 0}

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def fit(
        self,
        networks: Sequence[nn.Module],
        loss: Callable[[Minibatch], Tensor],
        schedule: Schedule,
        sampler: Sampler | None = None,
        until: Callable[[], bool] | None = None,
        title: str = "Training",
        hold_out: bool = False,
        **adam: Any,
    ) -> None:
        """Minimise `loss` with Adam, whose options `adam` holds: by default on all cells alike.

        With a `schedule.patience`, the weights that did best on held-out cells are kept.
        Without it every cell is trained on, unless the method's original would `hold_out` some.
        A method with its own rule for stopping gives it as `until`.
        """
        (steps, patience), sampler = schedule, sampler or self.sampler([self.cells])
        model = nn.ModuleList(networks).to(self.device).train()
        rate = self.settings.learning_rate
        optimizer = torch.optim.Adam(model.parameters(), rate, fused=True, **adam)
        held_out = [sampler.draw(sampler.held_out) for _ in range(HELD_OUT_MINIBATCHES)]
        training = sampler.training if patience or hold_out else sampler.whole
        best, best_step, best_weights = np.inf, 0, None
        for step in track(range(1, steps + 1), steps, title):
            optimizer.zero_grad()
            loss(sampler.draw(training, step)).backward()
            optimizer.step()
            if step % STEPS_PER_CHECK and step < steps:
                continue
            model.eval()
            with torch.no_grad():
                score = sum(float(loss(minibatch)) for minibatch in held_out)
            if not np.isfinite(score):
                raise UsageError("Training diverged. Try --settings learning_rate=1e-4.")
            if patience and score < best:
                best, best_step, best_weights = score, step, deepcopy(model.state_dict())
            if (patience and step - best_step >= patience) or (until and until()):
                break
            model.train()
        model.eval().load_state_dict(best_weights or model.state_dict())
        self.findings["steps_trained"] += step

    def sampler(
        self, groups: Sequence[np.ndarray], choose: Choose | None = None, size: int | None = None
    ) -> Sampler:
        """Each step draws `size` cells in all from the `groups` that `choose` picks."""
        return Sampler(groups, choose, size or self.settings.minibatch, self.seed)

    def apply(
        self, function: Callable[[np.ndarray], Tensor], rows: np.ndarray | None = None
    ) -> np.ndarray:
        """`function(rows)`, a few rows at a time: by default for all cells, in their order."""
        rows = np.arange(len(self.cells)) if rows is None else rows
        parts = in_chunks(rows, CELLS_PER_CALL)
        with torch.no_grad():
            results = track(parts, len(parts), "Embedding")
            return np.concatenate([function(part).cpu().numpy() for part in results])


def decoded(decoder: nn.Module, latent: np.ndarray) -> Features:
    """For `Integration.corrected`: genes are decoded as their block is written."""
    return partial(_decode, decoder.cpu(), latent)


def _decode(decoder: nn.Module, latent: np.ndarray, block: Block) -> np.ndarray:
    with torch.no_grad():
        return decoder(torch.from_numpy(latent[block.rows])).clamp(min=0).numpy()
