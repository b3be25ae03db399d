"""scANVI (Xu et al. 2021), from scvi-tools: scVI, trained on with a classifier of cell types."""

from rpci_cli.methods.base import Integration, Problem
from rpci_cli.methods.neural.declare import FromLabels, ScviSettings, scvi_method
from rpci_cli.methods.neural.labels import known_types
from rpci_cli.methods.neural.minibatches import Minibatch
from rpci_cli.methods.neural.schedule import Schedule, steps_per_epoch
from rpci_cli.runtime.errors import DataError

# As in scvi-tools, where the second stage has a third of the first one's epochs, within limits.
CLASSIFICATION_RATIO = 50
MIN_EPOCHS, MAX_EPOCHS = 2, 10


class ScanviSettings(FromLabels, ScviSettings):
    pass


def integrate(problem: Problem, settings: ScanviSettings) -> Integration:
    from scvi.module import SCANVAE
    from torch import Tensor

    from rpci_cli.methods.neural.count_model import ADAM, CountModel

    model, labels = CountModel(problem, settings), known_types(problem, settings.unlabelled)
    labelled = model.cells[labels.codes[model.cells] >= 0]
    if len(set(labels.codes[labelled])) < 2:
        raise DataError(
            f"The column '{problem.label_key}' has only one cell type. Name a column "
            "with two or more, or use the method scvi."
        )
    module = SCANVAE(**model.shape, n_labels=len(labels.categories))
    module.load_state_dict(model.fit_scvi().state_dict(), strict=False)

    def loss(minibatch: Minibatch) -> Tensor:
        any_cells, known = minibatch.by_group()
        supervision = {
            "labelled_tensors": model.tensors(known, labels.codes),
            "classification_ratio": CLASSIFICATION_RATIO,
            "kl_weight": model.kl_weight(minibatch),  # warms up anew
        }
        return module(model.tensors(any_cells), loss_kwargs=supervision)[2].loss

    epochs = min(max(round(model.epochs / 3), MIN_EPOCHS), MAX_EPOCHS)
    steps = epochs * steps_per_epoch(settings, model.n_trained)
    length = Schedule(settings.steps // 2 + 1 if settings.steps else steps, settings.patience)
    trainer = model.trainer
    sampler = trainer.sampler([model.cells, labelled], lambda _: [0, 1], 2 * settings.minibatch)
    trainer.fit([module], loss, length, sampler, title="Learning the types", hold_out=True, **ADAM)
    return model.embed(module)


METHOD = scvi_method(
    "scANVI: scVI guided by cell types, which some cells may lack",
    integrate,
    settings=ScanviSettings,
    needs_labels=True,
)
