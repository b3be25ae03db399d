"""Carries one study through the steps of a run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rpci_cli.formats import keys
from rpci_cli.formats.columns import find_column
from rpci_cli.options.base import Role
from rpci_cli.options.normalization import NormalizeOptions
from rpci_cli.runtime.session import scratch_folder
from rpci_cli.steps.registry import load_command
from rpci_cli.steps.run.plan import PlannedStep
from rpci_cli.steps.run.resume import Start
from rpci_cli.steps.shared.normalization import (
    CHOICES,
    differs_in_normalization,
    renames_mitochondrial,
)
from rpci_cli.steps.shared.step import Outputs, Step
from rpci_cli.study.save import save_study
from rpci_cli.study.study import Study

# The options with which a step may ask for other cells, metadata or values than the study has.
VIEW = ("obs", "select", "batch_key", *CHOICES)


class Chain:
    def __init__(self, first: PlannedStep, start: Start) -> None:
        """The study that `first` begins with: from an h5ad of the folder, or from the inputs."""
        self.steps = start.steps  # those that have added to it
        self.added = {step: start.added[step] for step in start.steps if step in start.added}
        self.source, self.is_as_in_source = start.path, not start.to_undo
        self.view, self.is_spoilt = _view_of(first.options), False
        self.study = _open(first, self.source, **dict.fromkeys(VIEW if start.path else ()))
        self.study.is_read_often = True
        for step in start.to_undo:
            self.study.results.undo(step, start.added[step])

    @property
    def has_lasting_counts(self) -> bool:
        """Whether they stay readable, and are exactly those that the study's h5ad gets.

        An h5ad of the folder is replaced or removed, and logarithms are rounded anew.
        """
        study = self.study
        if self.source or not study.expression or not study.is_open:
            return False
        return study.cells.normalization.target is not None

    def take(self, step: PlannedStep) -> Outputs:
        study = self._study_for(step)
        results = study.results
        n_added, n_displaced = len(results.added), len(results.displaced)
        outputs = _step_of(step).take(study, step.options)
        if step.adds_to_study:
            can_undo = study is self.study and step.command != "qc"
            self._note(
                step.command, results.added[n_added:], results.displaced[n_displaced:], can_undo
            )
            self.study, self.is_as_in_source = study, False
        elif study is self.study and results.displaced[n_displaced:]:
            self.is_spoilt = True  # it integrated for itself, say, which retired the clusters
        return outputs

    def _note(self, step: str, added: list[str], displaced: Sequence[str], can_undo: bool) -> None:
        """A step that replaced an earlier one's columns is undone together with that one.

        If it renamed anything else of theirs, neither can be undone.
        """
        earlier = {place for places in self.added.values() for place in places}
        self.steps = (*self.steps, step)
        replaced, kept_as = earlier.intersection(displaced), self.study.results.kept_as
        if can_undo and replaced <= kept_as.keys() & set(added):
            self.added[step] = [*added, *(kept_as[place] for place in sorted(replaced))]

    def _study_for(self, step: PlannedStep) -> Study:
        """A step that wants another view opens the study anew, as the command by itself would."""
        if not step.follows:
            return self.study if _view_of(step.options) == self.view else _open(step, None)
        if not self.wants_another_view(step.options):
            return self.study
        path = self.source if self.is_as_in_source else None
        if path is None:
            save_study(self.study, path := scratch_folder() / "study.h5ad")
        study = _open(step, path)
        study.name = self.study.name
        return study

    def wants_another_view(self, options: NormalizeOptions) -> bool:
        study = self.study
        if options.obs or options.select or differs_in_normalization(study.annotations, options):
            return True
        if renames_mitochondrial(study.annotations, options):
            return True
        if not options.batch_key:
            return False
        key = find_column(study.annotations.obs, options.batch_key)
        return not key or not study.labels(key).equals(study.labels(keys.BATCH))


def _view_of(options: NormalizeOptions) -> dict[str, Any]:
    return options.model_dump(include=set(VIEW))


def _step_of(step: PlannedStep) -> Step:
    command = load_command(step.command)
    assert isinstance(command, Step)
    return command


def _open(step: PlannedStep, path: Path | None, **changes: Any) -> Study:
    """Without the step's outputs, since a resumed run writes the very file that it starts from."""
    changes |= dict.fromkeys(step.options.names_with(Role.OUTPUT))
    changes |= {"inputs": [path]} if path else {}
    return _step_of(step).open(step.options.model_copy(update=changes))
