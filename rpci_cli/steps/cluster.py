"""`rpci cluster`."""

import pandas as pd

from rpci_cli.core.graph.clusters import find_clusters
from rpci_cli.formats import keys
from rpci_cli.options.cluster import ClusterOptions
from rpci_cli.runtime.errors import DataError, UsageError, listing
from rpci_cli.runtime.messages import log
from rpci_cli.runtime.process import release_freed_memory
from rpci_cli.steps.shared.analysis import Analysis
from rpci_cli.steps.shared.doublets import point_out_doublet_clusters
from rpci_cli.steps.shared.graph import neighbor_graph
from rpci_cli.steps.shared.inputs import open_embedding
from rpci_cli.steps.shared.step import Output, Outputs, Step
from rpci_cli.steps.shared.subclusters import MIN_CELLS, find_wanted, split_into_parts
from rpci_cli.study.result import ResultKind
from rpci_cli.study.states import (
    add_states,
    as_clusters,
    differences_table,
    note_clusters,
    with_clusters,
)
from rpci_cli.study.study import Study

MANY_CELLS = 500_000


def cluster(study: Study, options: ClusterOptions) -> Outputs:
    name, embedding = options.key_added, None
    if options.split and not options.anew and name in study.annotations.obs:
        clusters, options = study.groups(name), _for_splitting_alone(study, options)
    else:
        analysis = Analysis(study, options)
        embedding = analysis.key if options.embedding else analysis.aligned_key
    table = differences_table(study)
    if options.apart_table and table is None:
        raise DataError(
            f"{study.name} has no table of differences, which only the default method makes. "
            "Integrate with that, or leave out --apart-table."
        )
    if embedding:
        clusters = _find_clusters(study, embedding, options)
    if options.split:
        clusters = split_into_parts(study, clusters, _to_split(study, clusters, options), options)
    store_clusters(study, name, clusters, embedding)
    _record(study, options, embedding)
    point_out_doublet_clusters(study, name)
    outputs: dict[str, Output] = {"output": study}
    if options.apart_table and table is not None:
        outputs["apart_table"] = with_clusters(table, study, study.groups(name))
    return outputs


def store_clusters(
    study: Study, name: str, clusters: pd.Categorical, embedding: str | None = None
) -> None:
    """With all that follows from them. Parts count as made from the embedding of their whole."""
    earlier = (one.source for one in study.results.find(ResultKind.CLUSTERS) if one.name == name)
    if embedding := embedding or next(earlier, None):
        study.results.add(ResultKind.CLUSTERS, "cluster", embedding, {f"obs/{name}": clusters})
        add_states(study, name, embedding)
        if name == keys.CLUSTER or not study.holds_clusters(keys.CLUSTER):
            note_clusters(study, name)
    else:  # another tool's
        study.results.put(f"obs/{name}", clusters)
    study.results.retire_names(name)


def _find_clusters(study: Study, embedding: str, options: ClusterOptions) -> pd.Categorical:
    graph = neighbor_graph(study, embedding, "cluster", options.n_neighbors)
    if graph.shape[0] > MANY_CELLS:
        release_freed_memory()  # as merging their graph's nodes is the peak of a run
    found = find_clusters(graph, options.resolution, options.seed, options.algorithm)
    log.info("Found %d clusters in %s.", found.max() + 1, embedding)
    return as_clusters(found)


def _record(study: Study, options: ClusterOptions, embedding: str | None) -> None:
    """A split alone is noted beside the settings that found the clusters."""
    recorded = options.as_recorded()
    if not embedding and (earlier := study.annotations.step("cluster").get("settings")):
        splits = {"split": [*earlier.get("split", []), *options.split]}
        recorded["settings"] = options.settings_that_matter({"inputs", "output"}) | earlier | splits
    n_clusters = len(study.groups(options.key_added).categories)
    study.annotations.record("cluster", **recorded, n_clusters=n_clusters)


def _for_splitting_alone(study: Study, options: ClusterOptions) -> ClusterOptions:
    """The clusters stay, so --resolution can only be meant for their parts."""
    if options.embedding or options.n_neighbors:
        raise UsageError(
            f"--split keeps the clusters of {study.name}, so --embedding and --n-neighbors don't "
            "apply. Leave them out, or add --anew."
        )
    if options.split_resolution or "resolution" not in options.model_fields_set:
        return options
    return options.model_copy(update={"split_resolution": options.resolution})


def _to_split(study: Study, clusters: pd.Categorical, options: ClusterOptions) -> list[list[str]]:
    """For each name: that cluster, or those that are mostly of that type."""
    chosen, advice = {}, "For cell types, run `rpci annotate` first. "
    if key := study.cell_type_key(None):
        shares, advice = pd.crosstab(clusters, study.labels(key), normalize="index"), ""
        chosen = {name: list(shares.index[shares.idxmax(axis=1) == name]) for name in shares}
    chosen |= {name: [name] for name in clusters.categories}
    wanted = find_wanted(options.split, list(chosen), study.name, advice)
    for name in (name for name in wanted if not chosen[name]):
        main = shares[name].idxmax()
        raise DataError(
            f"No cluster of {study.name} is mostly '{name}'. Split {main}, which has the largest "
            "share of them, by its number."
        )
    sizes = clusters.value_counts()
    if all(sizes[one] < MIN_CELLS for name in wanted for one in chosen[name]):
        raise DataError(
            f"A cluster needs {MIN_CELLS} cells to be split, and {listing(wanted)} of {study.name} "
            "has fewer. Name a larger one."
        )
    return [chosen[name] for name in wanted]


def cluster_key(analysis: Analysis) -> str:
    """The column of clusters, found with defaults if the study has none."""
    study, options = analysis.study, ClusterOptions(seed=analysis.options.seed)
    if key := study.clusters_key(analysis.key):
        return key
    entries = {f"obs/{keys.CLUSTER}": _find_clusters(study, analysis.aligned_key, options)}
    study.results.add(ResultKind.CLUSTERS, "cluster", analysis.aligned_key, entries)
    _record(study, options, analysis.aligned_key)
    return keys.CLUSTER


def _check(options: ClusterOptions) -> None:
    if options.split_resolution and not options.split:
        raise UsageError("--split-resolution goes with --split. Name what to split.")


COMMAND = Step(cluster, open_embedding, _check)
