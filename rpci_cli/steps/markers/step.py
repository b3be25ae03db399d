"""`rpci markers`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from rpci_cli.core.gene_sets.ranking import pooled_mean, z_scores
from rpci_cli.formats import keys
from rpci_cli.formats.text.tested_genes import MAX_SCORES, MEAN, write_tested
from rpci_cli.options.markers import USUAL_TOP, MarkersOptions
from rpci_cli.runtime.errors import DataError
from rpci_cli.runtime.messages import log
from rpci_cli.steps.de.columns import holds_clusters, is_constant_in_samples, sample_numbers
from rpci_cli.steps.de.engine import compare
from rpci_cli.steps.de.inputs import Experiment, open_experiment
from rpci_cli.steps.de.results import GeneTests, join_results
from rpci_cli.steps.markers.ranks import GroupRanks, Results, rank_groups, rank_tests
from rpci_cli.steps.shared.step import Outputs, Step
from rpci_cli.study.genes import with_other_names
from rpci_cli.study.study import Study
from rpci_cli.study.tables import stamp_groups

MAX_CLUSTERS = 5000
MAX_ROWS = 1_000_000  # unless --top asks for more

Scores = dict[str, np.ndarray]  # by group: each gene's z-score, or NaN if it wasn't tested


def markers(study: Study, options: MarkersOptions) -> Outputs:
    key = _group_key(study, options)
    table, scores, mean = _find_markers(study, key, options)
    genes = with_other_names(pd.DataFrame({keys.GENE: study.cells.genes}), study.dataset)
    table = with_other_names(table, study.dataset)
    return {
        "tested": partial(write_tested, scores, genes.assign(**{MEAN: mean})),
        "output": stamp_groups(table, keys.CLUSTER, study, key, key, options.select),
    }


def ranking(study: Study, options: MarkersOptions) -> Callable[[], object]:
    """The pass that `markers` will need, for another thread to make ahead of it."""
    return _open(study, _group_key(study, options), options).ranking or (lambda: None)


def _group_key(study: Study, options: MarkersOptions) -> str:
    usual = keys.CELL_TYPE if _has_named_types(study) else keys.CLUSTER
    return study.column_key(options.group_key or usual, "--group-key")


def _has_named_types(study: Study) -> bool:
    is_named = study.holds_cluster_names(keys.CELL_TYPE)
    return is_named and len(study.labels(keys.CELL_TYPE).categories) > 1


def marker_table(study: Study, options: MarkersOptions) -> pd.DataFrame:
    return _find_markers(study, str(options.group_key), options)[0]


@dataclass(frozen=True)
class _Groups:
    experiment: Experiment
    codes: np.ndarray
    labels: list[str]
    ranking: Callable[[], GroupRanks] | None  # None where samples are compared, as `de` does


def _open(study: Study, key: str, options: MarkersOptions) -> _Groups:
    clusters = study.groups(key, "--group-key", MAX_CLUSTERS).copy()
    is_as_de = not options.test and _are_whole_samples(study, key, options, clusters.codes)
    test = options.test or ("auto" if is_as_de else "wilcoxon")
    experiment = open_experiment(study, options, test, key, clusters.codes >= 0)
    clusters[~experiment.complete] = None
    clusters = clusters.remove_unused_categories()
    groups, labels = clusters.codes.astype(np.int32), list(clusters.categories)
    if len(labels) < 2:
        raise DataError(
            f"Markers need two groups or more, and the column '{key}' of "
            f"{study.name} has {len(labels)}. Cluster more finely, or give another --group-key."
        )
    if is_as_de:
        return _Groups(experiment, groups, labels, None)
    samples = sample_numbers(study, options.sample_key)
    settings = options.values, options.min_sample_cells, options.min_log2fc
    name = "ranks", groups.tobytes(), samples.tobytes(), settings
    rank = partial(rank_groups, experiment, groups, samples, options)
    return _Groups(experiment, groups, labels, partial(study.remember, name, rank))


def _find_markers(
    study: Study, key: str, options: MarkersOptions
) -> tuple[pd.DataFrame, Scores, np.ndarray]:
    """The table, and for every gene its scores and its mean."""
    found = _open(study, key, options)
    experiment, groups, labels = found.experiment, found.codes, found.labels
    n_genes, is_as_de = len(study.cells.genes), not found.ranking
    top = options.top or (MAX_ROWS // len(labels) if options.all_genes or is_as_de else USUAL_TOP)
    if not options.top and top < n_genes:
        log.info("Listing each group's best %d genes. --top asks for another number.", top)

    results = _compare_each(experiment, groups, labels, options)
    ranks = found.ranking() if found.ranking else None
    if ranks and experiment.test == "wilcoxon":
        results = rank_tests(experiment, ranks, groups, labels, options)
    scores: Scores = {}
    mean = np.zeros(n_genes)

    def scored() -> Results:
        for number, (label, result) in enumerate(results):
            if isinstance(result, GeneTests):
                if len(labels) * n_genes <= MAX_SCORES:
                    tests, (n_a, n_b) = result.table, result.sizes
                    scores[label] = np.full(n_genes, np.nan)
                    scores[label][tests.index] = z_scores(tests)
                    mean[tests.index] = pooled_mean(tests.assign(n_a=n_a, n_b=n_b))
                if ranks:
                    result = replace(result, table=ranks.with_marker_scores(result.table, number))
            yield label, result

    arrange, subject = partial(_best_first, top), "the markers of {}".format
    table = join_results(experiment, scored(), keys.CLUSTER, options, arrange, subject)
    table.insert(0, keys.CLUSTER, table.pop(keys.CLUSTER))
    return table, scores, mean


def _best_first(top: int, table: pd.DataFrame) -> pd.DataFrame:
    by = np.array([-table[name] for name in ("score", keys.MARKER_SCORE) if name in table], float)
    # Only the rows that can be among the best are sorted.
    worst = np.partition(by[-1], top)[top] if top < len(table) else np.inf
    rows = np.flatnonzero(~(by[-1] > worst))
    return table.take(rows[np.lexsort(by[:, rows])[:top]]).assign(**{keys.N_TESTED: len(table)})


def _are_whole_samples(study: Study, key: str, options: MarkersOptions, groups: np.ndarray) -> bool:
    if holds_clusters(study, key) or study.holds_cluster_names(key):
        return False
    if not is_constant_in_samples(study, options.sample_key, groups):
        return False
    log.info("'%s' is constant within samples, so samples are compared, as `de` does.", key)
    return True


def _compare_each(
    experiment: Experiment, groups: np.ndarray, labels: Sequence[str], options: MarkersOptions
) -> Results:
    for number, label in enumerate(labels):
        yield from compare(
            experiment, np.minimum(groups, 0), [label], groups == number, options
        ).items()


COMMAND = Step(markers)
