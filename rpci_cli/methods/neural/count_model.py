"""scvi-tools' networks and losses, trained by this project's trainer.

scvi-tools' own trainer wants all the counts in memory, and takes over signals and Slurm's settings.
"""

from functools import partial
from typing import Any

import numpy as np
from scvi import REGISTRY_KEYS
from scvi.module import VAE
from torch import Tensor

from rpci_cli.core.stream.cells import Block
from rpci_cli.methods.base import Integration, Problem
from rpci_cli.methods.neural.declare import ScviSettings
from rpci_cli.methods.neural.feed import Feed
from rpci_cli.methods.neural.minibatches import HELD_OUT_SHARE, Minibatch
from rpci_cli.methods.neural.schedule import in_epochs, steps_per_epoch
from rpci_cli.methods.neural.trainer import Trainer
from rpci_cli.runtime.errors import DataError

# scvi-tools' defaults.
MAX_EPOCHS, CELLS_AT_MAX_EPOCHS = 400, 20_000  # more cells get fewer epochs
WARM_UP_EPOCHS = 400  # the KL divergence's weight reaches 1 only then, however short the training
ADAM: dict[str, Any] = {"eps": 0.01, "weight_decay": 1e-6}


class CountModel:
    """What scVI and scANVI share. `shape` holds the keywords that build either module."""

    def __init__(self, problem: Problem, settings: ScviSettings) -> None:
        if problem.cells.normalization.target is None:
            raise DataError(
                "scvi and scanvi model counts, and these values are "
                "normalised. Give the raw counts, or use another method."
            )
        self.trainer = Trainer(problem, settings)
        self.feed, self.second = Feed(problem, partial(_counts, problem.genes)), problem.second
        # The model takes the logarithm of a cell's total, so an empty cell can't be trained on.
        self.cells = self.trainer.cells[np.diff(self.feed.offsets)[self.trainer.cells] > 0]
        if len(self.cells) < 2:
            raise DataError("Hardly a cell has counts in the chosen genes. Choose other genes.")
        self.settings, self.n_trained = settings, round((1 - HELD_OUT_SHARE) * len(self.cells))
        usual = round(MAX_EPOCHS * min(1, CELLS_AT_MAX_EPOCHS / len(self.cells)))
        self.epochs = settings.epochs or max(usual, 1)
        self.shape = {
            "n_input": self.feed.width,
            "n_batch": problem.cells.n_batches,
            "n_cats_per_cov": None if self.second is None else [int(self.second.max()) + 1],
            "n_latent": problem.n_components or 10,
            "n_hidden": settings.hidden,
            "n_layers": settings.layers,
            "gene_likelihood": settings.likelihood,
        }

    def tensors(self, rows: np.ndarray, labels: np.ndarray | None = None) -> dict[str, Tensor]:
        """A minibatch as the modules take it."""
        columns = {
            REGISTRY_KEYS.BATCH_KEY: self.feed.batch[rows],
            REGISTRY_KEYS.LABELS_KEY: np.zeros(len(rows)) if labels is None else labels[rows],
        }
        if self.second is not None:
            columns[REGISTRY_KEYS.CAT_COVS_KEY] = self.second[rows]
        arrays = {key: column.astype(np.int64)[:, None] for key, column in columns.items()}
        arrays[REGISTRY_KEYS.X_KEY] = self.feed.values(rows)
        return {key: self.trainer.tensor(array) for key, array in arrays.items()}

    def kl_weight(self, minibatch: Minibatch) -> float:
        warm_up = WARM_UP_EPOCHS * steps_per_epoch(self.settings, self.n_trained)
        return min(1, minibatch.step / warm_up)

    def fit_scvi(self) -> VAE:
        module, trainer = VAE(**self.shape), self.trainer

        def loss(minibatch: Minibatch) -> Tensor:
            weight = {"kl_weight": self.kl_weight(minibatch)}
            return module(self.tensors(minibatch.rows), loss_kwargs=weight)[2].loss

        length = in_epochs(self.settings, self.n_trained, self.epochs)
        trainer.fit([module], loss, length, trainer.sampler([self.cells]), hold_out=True, **ADAM)
        return module

    def embed(self, module: VAE) -> Integration:
        def posterior_mean(rows: np.ndarray) -> Tensor:
            tensors = self.tensors(rows)
            counts, batch = tensors[REGISTRY_KEYS.X_KEY], tensors[REGISTRY_KEYS.BATCH_KEY]
            return module.inference(counts, batch)["qz"].loc

        return Integration(self.trainer.apply(posterior_mean), findings=self.trainer.findings)


def _counts(genes: np.ndarray, block: Block) -> np.ndarray:
    return block.counts.take_columns(genes).to_dense()
