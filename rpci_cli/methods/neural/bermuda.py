"""BERMUDA (Wang et al. 2019): an autoencoder with the MMD between clusters that look alike."""

import math

import numpy as np
from pydantic import Field

from rpci_cli.core.stream.sample import sample_by_batch
from rpci_cli.methods.base import Integration, Problem
from rpci_cli.methods.neural.declare import Training, torch_method
from rpci_cli.methods.neural.feed import Feed
from rpci_cli.methods.neural.minibatches import Choose, Minibatch
from rpci_cli.methods.neural.schedule import in_steps
from rpci_cli.runtime.errors import listing
from rpci_cli.runtime.messages import log

HIDDEN = 200
MAX_CLUSTERED = 30_000
MIN_CELLS_PER_CLUSTER = 10  # in a step
KERNEL_WIDTHS = [2 * sigma**2 for sigma in (1, 2, 4, 8, 16)]
USUAL_WEIGHT = 0.01  # the `mmd_weight` that is the paper's gamma of 1
WEIGHT_DECAY = 5e-5
# The original's 2,000 epochs halve the rate every 200, which adds up to 400 at the full rate.
# Its epoch is a pass over the largest cluster. The held-out loss is no guide: it turns upwards
# while close types are still blurred.
EPOCHS, CELLS_PER_CLUSTER, MIN_STEPS = 400, 50, 2000
HALVINGS = 10


class BermudaSettings(Training):
    minibatch: int = Field(512, ge=16, le=4096, description="Cells per step.")
    threshold: float = Field(0.9, ge=0.5, le=1, description="Least similarity of paired clusters.")
    resolution: float = Field(0.6, gt=0, description="Of the clusters within each batch.")
    mmd_weight: float = Field(USUAL_WEIGHT, ge=0, description="Pull between paired clusters.")


def integrate(problem: Problem, settings: BermudaSettings) -> Integration:
    from torch import Tensor, nn
    from torch.nn.functional import mse_loss

    from rpci_cli.methods.neural import layers
    from rpci_cli.methods.neural.clusters import cluster_batches, pair_clusters
    from rpci_cli.methods.neural.mmd import squared_mmd
    from rpci_cli.methods.neural.trainer import Trainer

    trainer, feed = Trainer(problem, settings), Feed(problem)
    sample = sample_by_batch(problem.cells, MAX_CLUSTERED, problem.seed)
    clusters = cluster_batches(feed, sample, settings.resolution, trainer.seed)
    paired = pair_clusters(feed, clusters, settings.threshold)
    log.info("Clusters: %d, of which %d have a match.", len(clusters), paired.any(axis=1).sum())
    matched = {feed.batch[clusters[at][0]] for at in np.flatnonzero(paired.any(axis=1))}
    if alone := [name for at, name in enumerate(problem.cells.batch_names) if at not in matched]:
        log.warning(
            "Nothing aligns these batches, as no other has a cluster like theirs: %s. "
            "Lower the setting threshold, raise resolution, or use another method.",
            listing(alone),
        )
    widths = [feed.width, HIDDEN, problem.n_components or 20]
    encoder = layers.dense_layers(widths)
    decoder = layers.dense_layers(widths[::-1]).append(nn.ReLU())
    layers.start_as_glorot(encoder, decoder)
    steps = max(EPOCHS * (max(map(len, clusters)) // CELLS_PER_CLUSTER), MIN_STEPS)
    length = in_steps(settings, len(trainer.cells), steps)

    def loss(minibatch: Minibatch) -> Tensor:
        """Summed over the clusters, and over their pairs."""
        values = trainer.tensor(feed.within_unit(minibatch.rows))
        pairs = trainer.tensor(np.triu(paired[np.ix_(minibatch.groups, minibatch.groups)]))
        code = encoder(values)
        transfer = (squared_mmd(code, minibatch.sizes, KERNEL_WIDTHS, biased=True) * pairs).sum()
        gamma = warmth(minibatch.step / length.steps) * settings.mmd_weight / USUAL_WEIGHT
        return len(minibatch.sizes) * mse_loss(decoder(code), values) + gamma * transfer

    sampler = trainer.sampler(clusters, with_partners(paired, settings.minibatch))
    trainer.fit([encoder, decoder], loss, length, sampler, weight_decay=WEIGHT_DECAY)
    code = trainer.apply(lambda rows: encoder(trainer.tensor(feed.within_unit(rows))))
    return Integration(code, findings={**trainer.findings, "cluster_pairs": int(paired.sum()) // 2})


def warmth(progress: float) -> float:
    """The MMD's share of its full weight, from 0, when that share of the learning is done.

    The original's is tanh(5 t) after a share t of its epochs. Its rate falls meanwhile, so it has
    by then done 1 - 2 ** (-10 t) of its learning, and most of that under a weak pull.
    """
    left = max(1 - progress, 2**-HALVINGS)
    return math.tanh(5 * -math.log2(left) / HALVINGS)


def with_partners(paired: np.ndarray, minibatch: int) -> Choose:
    """Chooses all clusters where a minibatch has room, and else some, each with a match of it."""
    room = max(minibatch // MIN_CELLS_PER_CLUSTER, 2)

    def choose(rng: np.random.Generator) -> np.ndarray:
        if len(paired) <= room:
            return np.arange(len(paired))
        chosen = rng.choice(len(paired), room // 2, replace=False)
        partners = [rng.choice(np.flatnonzero(row)) for row in paired[chosen] if row.any()]
        return np.unique([*chosen, *partners])

    return choose


METHOD = torch_method(
    "BERMUDA: an autoencoder that merges similar clusters of different batches",
    integrate,
    BermudaSettings,
)
