"""SAUCIE's batch correction (Amodio et al. 2019): an autoencoder with the MMD on its bottleneck."""

import math

from pydantic import Field

from rpci_cli.methods.base import Integration, Problem
from rpci_cli.methods.neural.declare import Training, torch_method
from rpci_cli.methods.neural.feed import Feed
from rpci_cli.methods.neural.minibatches import Minibatch, by_size
from rpci_cli.methods.neural.schedule import in_steps

OTHERS_PER_STEP = 2
MIN_VARIANCE = 0.01
STEPS_PER_BATCH = 1000  # for which the original trains on the reference and one other batch
WEIGHT_DECAY = 1e-4  # without it the bottleneck fills with noise, and close types blur
CORRUPTION = 0.2  # or it learns the cells of a small study by heart, and can place each anywhere


class SaucieSettings(Training):
    hidden: int = Field(256, ge=4, le=4096, description="Width of the first of 3 halving layers.")
    mmd_weight: float = Field(0.02, ge=0, description="Pull towards the reference.")


def integrate(problem: Problem, settings: SaucieSettings) -> Integration:
    from torch import Tensor
    from torch.nn.functional import dropout, mse_loss

    from rpci_cli.methods.neural import layers
    from rpci_cli.methods.neural.mmd import squared_mmd
    from rpci_cli.methods.neural.trainer import Trainer, decoded

    trainer, feed, reference = Trainer(problem, settings), Feed(problem), problem.reference
    hidden = [settings.hidden // divisor for divisor in (1, 2, 4)]
    widths = [feed.width, *hidden, problem.n_components or 10]
    encoder = layers.dense_layers(widths, slope=0.2)
    decoder = layers.start_at(layers.dense_layers(widths[::-1], slope=0.2), feed.mean[[reference]])
    others = by_size(trainer.batches, OTHERS_PER_STEP, never=reference)

    def z_scores(values: Tensor) -> Tensor:
        centred = values - values.mean(dim=0)
        return centred / (centred.square().mean(dim=0) + MIN_VARIANCE).sqrt()

    def loss(minibatch: Minibatch) -> Tensor:
        values = trainer.tensor(feed.values(minibatch.rows))
        latent = encoder(dropout(values, CORRUPTION, encoder.training))
        fitted, observed = decoder(latent).split(minibatch.sizes), values.split(minibatch.sizes)
        error = mse_loss(fitted[0], observed[0])
        # The other batches keep their shape, but may take the reference's means and spreads.
        # They count in full: at the original's weight of 0.01, the MMD scrambles their types.
        for fit, seen in zip(fitted[1:], observed[1:], strict=True):
            error = error + mse_loss(z_scores(fit), z_scores(seen))
        discrepancy = squared_mmd(latent, minibatch.sizes)[0, 1:].mean()
        return error / len(fitted) + settings.mmd_weight * discrepancy

    sampler = trainer.sampler(trainer.batches, lambda rng: [reference, *others(rng)])
    turns = max(math.ceil((len(trainer.batches) - 1) / OTHERS_PER_STEP), 1)
    length = in_steps(settings, len(trainer.cells), turns * STEPS_PER_BATCH)
    trainer.fit([encoder, decoder], loss, length, sampler, weight_decay=WEIGHT_DECAY)
    latent = trainer.apply(lambda rows: encoder(trainer.tensor(feed.values(rows))))
    return Integration(latent, findings=trainer.findings, corrected=decoded(decoder, latent))


METHOD = torch_method(
    "SAUCIE: an autoencoder that matches each batch's distribution to the reference's",
    integrate,
    SaucieSettings,
    gives=("embedding", "genes"),
)
