"""Every group against the rest in one pass, since a gene's ranks are the same for all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rpci_cli.core.de.comparison import Untestable
from rpci_cli.core.de.marker_scores import SamplePools, marker_scores
from rpci_cli.core.de.sides import Sides
from rpci_cli.core.de.technical import lies_apart
from rpci_cli.core.de.wilcoxon import count_measured, rank_outcome, rank_scores_and_areas
from rpci_cli.core.stream.csr import Csr
from rpci_cli.formats import keys
from rpci_cli.formats.scratch.by_gene import map_genes
from rpci_cli.options.markers import MarkersOptions
from rpci_cli.steps.de.engine import check_sizes, testable_genes
from rpci_cli.steps.de.inputs import Experiment
from rpci_cli.steps.de.results import GeneTests

Results = Iterator[tuple[str, GeneTests | Untestable]]


@dataclass(frozen=True)
class GroupRanks:
    """Each is groups x genes."""

    sizes: np.ndarray
    detected: np.ndarray
    total: np.ndarray
    scores: np.ndarray
    auc: np.ndarray
    consistency: np.ndarray

    def with_marker_scores(self, table: pd.DataFrame, group: int) -> pd.DataFrame:
        """For a group's table from any test."""
        auc, consistency = (own[group, table.index] for own in (self.auc, self.consistency))
        means = table[["mean_a", "mean_b"]].to_numpy().T
        found = {keys.MARKER_SCORE: marker_scores(auc, means[0], means[1], consistency)}
        found |= {"auc": auc, "consistency": consistency}
        return table.assign(**{name: own.astype(float).round(6) for name, own in found.items()})


def rank_groups(
    experiment: Experiment, groups: np.ndarray, samples: np.ndarray, options: MarkersOptions
) -> GroupRanks:
    used = groups >= 0
    expression, groups = experiment.expression.select(used), groups[used]
    cells = expression.cells
    pools = SamplePools.of(groups, samples[used], cells.batch, options.min_sample_cells)
    sizes = count_measured(groups, cells.batch, cells.measured)
    ranks = GroupRanks(sizes, *np.empty((5, *sizes.shape), np.float32))

    def measure(panel: Csr, genes: slice) -> None:
        found = rank_scores_and_areas(panel, groups, sizes[:, genes])
        ranks.scores[:, genes], ranks.auc[:, genes] = found
        scaled = np.exp(panel.values)
        scaled -= 1
        sums = pools.summarize(
            panel.with_values(scaled), cells.measured[:, genes], 2**options.min_log2fc
        )
        ranks.detected[:, genes], ranks.total[:, genes], ranks.consistency[:, genes] = sums

    list(map_genes(cells, measure, expression.logs))
    return ranks


def rank_tests(
    experiment: Experiment,
    ranks: GroupRanks,
    groups: np.ndarray,
    labels: Sequence[str],
    options: MarkersOptions,
) -> Results:
    used = groups >= 0
    apart = {key: lies_apart(groups[used], own[used]) for key, own in experiment.technical.items()}
    n_cells, sums = np.bincount(groups[used]).tolist(), (ranks.sizes, ranks.detected, ranks.total)
    overall = [(own, own.sum(axis=0, dtype=np.float64)) for own in sums]
    for number, label in enumerate(labels):
        sides = Sides(*(np.array([own[number], whole - own[number]]) for own, whole in overall))
        in_and_out = n_cells[number], sum(n_cells) - n_cells[number]
        try:
            check_sizes(*in_and_out)
            tested = testable_genes(sides, options)
            table = sides.table(tested, rank_outcome(ranks.scores[number, tested].astype(float)))
            confounded = [key for key in apart if apart[key][number]]
            yield label, GeneTests.of_cells(table, experiment.test, in_and_out, (), confounded)
        except Untestable as cause:
            yield label, cause
