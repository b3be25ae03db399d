"""Work that a run starts early, on the threads that its clusters and layouts leave idle."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from rpci_cli.formats import keys
from rpci_cli.formats.columns import find_column
from rpci_cli.runtime.errors import RpciError
from rpci_cli.runtime.executor import Threads
from rpci_cli.runtime.messages import quietly
from rpci_cli.runtime.session import current, meanwhile
from rpci_cli.steps.evaluate.gene_metrics import gene_scores, group_correlations
from rpci_cli.steps.evaluate.step import scores_after, scores_before
from rpci_cli.steps.markers.step import ranking
from rpci_cli.steps.plot.diagnostics import MAX_CORRELATED_GROUPS
from rpci_cli.steps.run.chain import Chain
from rpci_cli.steps.run.plan import PlannedStep
from rpci_cli.steps.shared.cell_sample import CellSample
from rpci_cli.study.save import HeadStart

Job = Callable[[], object]


def has_threads_to_spare() -> bool:
    return current().threads > 1 and isinstance(current().executor, Threads)


def start_writing(chain: Chain, last: PlannedStep, path: Path) -> HeadStart | None:
    """For when the steps up to `last`, which writes the study, will leave its matrices alone."""
    has_matrices = chain.study.expression and not getattr(last.options, "embedding_only", False)
    return HeadStart(chain.study, path) if has_matrices else None


def start_scoring(chain: Chain, later: Sequence[PlannedStep]) -> None:
    """For when the cells have their last labels. The later steps find the results remembered."""
    jobs: list[Job] = []
    for command, options in _on_study_in_hand(chain, later, "evaluate", "report"):
        with quietly(), suppress(RpciError):  # the step will say it all
            jobs += _jobs_on(CellSample.of(chain.study, options), command)
    meanwhile(lambda: [job() for job in jobs])


def start_ranking(chain: Chain, later: Sequence[PlannedStep]) -> None:
    """For when the study is complete, and all that is left of its h5ad is to wait for the disk."""
    for _, options in _on_study_in_hand(chain, later, "markers"):
        named = filter(None, [options.group_key, options.sample_key, *options.covariates])
        # Or it would join columns, which the h5ad must not get.
        has_columns = all(find_column(chain.study.annotations.obs, key) for key in named)
        with quietly(), suppress(RpciError):
            if has_columns and options.values != "corrected":
                meanwhile(ranking(chain.study, options), current().threads)


def _on_study_in_hand(
    chain: Chain, later: Sequence[PlannedStep], *commands: str
) -> list[tuple[str, Any]]:
    """Those of these steps that would find the same counts in the h5ad, with their options."""
    return [
        (step.command, step.options)
        for step in later
        if step.command in commands and chain.has_lasting_counts
        if not chain.wants_another_view(step.options)
    ]


def _jobs_on(sample: CellSample, command: str) -> list[Job]:
    if not _lacks_nothing(sample):
        return []
    sample.look_up_all()
    jobs: list[Callable[[CellSample], object]]
    on_genes: Callable[[CellSample], object]
    if command == "evaluate":
        jobs, on_genes = [scores_before, scores_after], gene_scores
    else:
        jobs = [CellSample.layout_before]
        on_genes = partial(group_correlations, max_groups=MAX_CORRELATED_GROUPS)
    # A method's own corrected genes are costly to make again, and may round otherwise.
    if keys.CORRECTED in sample.study.recipes:
        jobs.append(on_genes)
    return [partial(job, sample) for job in jobs]


def _lacks_nothing(sample: CellSample) -> bool:
    """A sample adds to its study what it lacks, and the h5ad, yet to be written, must not get that.

    It would integrate, cluster, or join the columns that a label key names.
    """
    study = sample.study
    if sample.options.label_key or not study.results.default_embedding:
        return False
    return bool(sample.given_label_key or study.clusters_key(sample.analysis.key))
