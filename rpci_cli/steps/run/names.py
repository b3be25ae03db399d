"""Checks every column and value that the config names, before any work."""

from collections.abc import Iterator, Sequence
from copy import copy

from rpci_cli.formats import keys
from rpci_cli.formats.columns import JOINED_BY, find_column, parts_of
from rpci_cli.formats.dataset.batches import batch_advice, select_cells
from rpci_cli.formats.text.tables import find_layout
from rpci_cli.options.annotate import AnnotateOptions
from rpci_cli.options.cluster import ClusterOptions
from rpci_cli.options.design import DesignOptions
from rpci_cli.options.integrate import IntegrateOptions
from rpci_cli.options.markers import MarkersOptions
from rpci_cli.options.qc import QcOptions
from rpci_cli.options.score import ScoreOptions
from rpci_cli.runtime.errors import DataError
from rpci_cli.runtime.messages import quietly
from rpci_cli.steps.de.questions import find_questions
from rpci_cli.steps.integrate.method_choice import ready_method
from rpci_cli.steps.registry import load_command
from rpci_cli.steps.run.messages import naming_config_keys
from rpci_cli.steps.run.plan import PlannedStep
from rpci_cli.steps.score import chosen_sets, column_names
from rpci_cli.steps.shared.analysis import QC_COLUMNS
from rpci_cli.steps.shared.choices import named_reference
from rpci_cli.steps.shared.step import Step
from rpci_cli.study.result import ResultKind
from rpci_cli.study.study import Study, missing_column


def check_names(study: Study, steps: Sequence[PlannedStep]) -> None:
    """`steps` are those still ahead of this study. Each may name what an earlier one will add."""
    # A copy, since a name such as donor+condition adds its column.
    study = copy(study)
    study.annotations = study.annotations.copy()
    present, coming = set(study.annotations.obs), set[str]()
    is_regrouped = False
    for step in (step for step in steps if step.reads_study):
        options, joined = step.options, set[str]()
        if step.follows and options.obs:
            joined = {name for path in options.obs for name in find_layout(path).header}
        is_regrouped |= bool(step.follows and options.batch_key)
        with naming_config_keys(step.command), quietly():
            for flag, column in _named_columns(step):
                if not parts_of(known := sorted(present | coming | joined), column):
                    raise missing_column(study.name, column, flag, known)
            _check_values(study, step, coming | joined, is_regrouped)
        if not is_regrouped and not find_column(coming | joined, keys.BATCH):
            _check_batches(study, step, steps)
        if step.command == "integrate":  # the earlier embedding's clusters will give way
            clusters = study.results.find(ResultKind.CLUSTERS, ResultKind.STATES)
            present -= {result.name for result in clusters if result.has_usual_name}
        if step.adds_to_study:
            coming |= joined | _added_columns(step)
        if isinstance(options, ScoreOptions):
            coming |= set(column_names(chosen_sets(options), study))


def _named_columns(step: PlannedStep) -> Iterator[tuple[str, str]]:
    for name, column in step.options.columns():
        # How the inputs are read was checked when they were.
        if step.follows or name not in ("batch_key", "select"):
            yield f"`{step.command}: {name.replace('_', '-')}`", column
    if isinstance(step.options, MarkersOptions) and not step.options.group_key:
        is_named = "annotate" in step.follows
        yield from [] if is_named else [("`markers: group-key`", keys.CLUSTER)]
    if isinstance(step.options, IntegrateOptions):
        for name, column in ready_method(step.options)[1].columns():
            yield f"the setting {name} of {step.options.method}", column


def _added_columns(step: PlannedStep) -> set[str]:
    if isinstance(step.options, AnnotateOptions):
        return {step.options.key_added, step.options.group_key or keys.CLUSTER}
    if isinstance(step.options, ClusterOptions):
        name = step.options.key_added
        return {name, keys.STATE if name == keys.CLUSTER else f"{name}_{keys.STATE}"}
    if isinstance(step.options, IntegrateOptions) and step.options.method == "rpci-plus":
        return {keys.LEFT_APART}
    if isinstance(step.options, QcOptions):
        doublets = [keys.DOUBLET_SCORE, keys.PREDICTED_DOUBLET] if step.options.doublets else []
        return {*QC_COLUMNS, *doublets}
    return set()


def _check_batches(study: Study, step: PlannedStep, steps: Sequence[PlannedStep]) -> None:
    if _needs_several_batches(step) and study.cells.n_batches < 2:
        needy = [one.command for one in steps if _needs_several_batches(one)]
        raise DataError(
            f"{study.name} holds one batch, '{study.cells.batch_names[0]}'. "
            f"{batch_advice(study.annotations.obs)} "
            f"To analyse it as one batch, add --skip {','.join(needy)}."
        )


def _needs_several_batches(step: PlannedStep) -> bool:
    command = load_command(step.command)
    return isinstance(command, Step) and command.needs_several_batches


def _check_values(study: Study, step: PlannedStep, coming: set[str], is_regrouped: bool) -> None:
    """Those of the columns that are there already, and will stay as they are."""
    options = step.options

    def is_settled(column: str) -> bool:
        changing = coming | ({keys.BATCH} if is_regrouped else set())
        return not find_column(changing, column, *column.split(JOINED_BY))

    if step.follows and options.select:
        settled = {key: values for key, values in options.select.items() if is_settled(key)}
        select_cells(study.annotations.obs, settled, study.name)
    if isinstance(options, DesignOptions) and is_settled(options.group_key):
        unchecked: dict[str, None] = {"within": None}
        if options.interaction and not is_settled(options.interaction):
            unchecked["interaction"] = None
        find_questions(study, options.model_copy(update=unchecked))
    reference = None if "reference" in step.tables else getattr(options, "reference", None)
    if reference and not is_regrouped:
        named_reference(study, reference)
