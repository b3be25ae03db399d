"""Clusters within batches, and which of them resemble each other across batches."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import scipy.sparse as sp
from scipy.stats import rankdata

from rpci_cli.core.graph.clusters import find_clusters
from rpci_cli.core.graph.neighbors import find_neighbors
from rpci_cli.core.linalg.pca import matrix_pca
from rpci_cli.methods.neural.feed import Feed
from rpci_cli.methods.shared.groups import centred_unit_rows
from rpci_cli.runtime.messages import track

MAX_CELLS_PER_BATCH = 5000
COMPONENTS = 20
NEIGHBOURHOOD, MIN_OVERLAP = 30, 1 / 15  # Seurat 2's k.param and prune.SNN
MIN_NEIGHBOURHOOD, MAX_SHARE = 5, 1 / 10  # of a batch: a type smaller than this joins another
VOTERS, VOTERS_PER_CLUSTER = 5000, (10, 40)  # in all where those limits allow


def graph_clusters(points: np.ndarray, k: int, resolution: float, seed: int) -> list[np.ndarray]:
    """The members of each Louvain cluster of the neighbour graph."""
    if len(points) <= k:
        return [np.arange(len(points))]
    return members(find_clusters(points, resolution, seed, "louvain", k, by_size=False))


def members(labels: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]


def shared_neighbours(points: np.ndarray, neighbourhood: int) -> sp.csr_array:
    """Seurat's graph: the Jaccard index of two cells' neighbourhoods, each with its own cell."""
    cells = np.arange(len(points))
    near = np.column_stack([cells, find_neighbors(points, neighbourhood - 1).indices])
    size = near.shape[1]
    holds = sp.csr_array((np.ones(near.size, np.float32), (cells.repeat(size), near.ravel())))
    graph = holds @ holds.T
    graph.data /= 2 * size - graph.data
    graph.data[graph.data < MIN_OVERLAP] = 0
    graph.setdiag(0)
    graph.eliminate_zeros()
    return graph


def cluster_batches(
    feed: Feed, batches: Sequence[np.ndarray], resolution: float, seed: int
) -> list[np.ndarray]:
    """Each batch's own clusters, on its own principal components. `batches` hold shuffled cells."""
    clusters = []
    for shuffled in track(batches, len(batches), "Clustering each batch"):
        rows = shuffled[:MAX_CELLS_PER_BATCH]
        points = feed.standardized(rows)
        points = matrix_pca(points, COMPONENTS).scores if points.any() else points
        size = int(np.clip(MAX_SHARE * len(rows), MIN_NEIGHBOURHOOD, NEIGHBOURHOOD))
        labels = find_clusters(shared_neighbours(points, size), resolution, seed, "louvain")
        clusters += [rows[found] for found in members(labels)]
    return clusters


def pair_clusters(feed: Feed, clusters: Sequence[np.ndarray], threshold: float) -> np.ndarray:
    """A symmetric mask: each cluster with its best match in each other batch, if good enough."""
    batch = feed.batch[[rows[0] for rows in clusters]]
    voters = np.clip(VOTERS // len(clusters), *VOTERS_PER_CLUSTER)
    profiles = [rank_profiles(feed.values(rows[:voters])) for rows in clusters]
    similarity = voting_similarity(profiles, batch)
    best = np.zeros(similarity.shape, bool)
    for name in np.unique(batch):
        own = np.flatnonzero(batch == name)
        best[np.arange(len(batch)), own[similarity[:, own].argmax(axis=1)]] = True
    return (best | best.T) & (similarity > threshold)


def rank_profiles(values: np.ndarray) -> np.ndarray:
    """Rows whose products are the cells' Spearman correlations."""
    return centred_unit_rows(rankdata(values, axis=1).astype(np.float32))


def voting_similarity(profiles: Sequence[np.ndarray], batch: np.ndarray) -> np.ndarray:
    """MetaNeighbor (Crow et al. 2018), clusters x clusters, from each cluster's `rank_profiles`.

    Cells vote for a cluster of another batch by their ranked correlations with its cells. The
    score is the AUROC with which those votes pick out a cluster within its own batch, averaged
    over both directions.
    """
    auroc = np.zeros((len(profiles), len(profiles)))
    pairs = list(combinations(np.unique(batch), 2))
    for one, other in track(pairs, len(pairs), "Comparing clusters"):
        sides = [np.flatnonzero(batch == name).tolist() for name in (one, other)]
        cells = [np.concatenate([profiles[cluster] for cluster in side]) for side in sides]
        members = [
            np.eye(len(side)).repeat([len(profiles[cluster]) for cluster in side], axis=0)
            for side in sides
        ]
        correlation = cells[0] @ cells[1].T
        network = rankdata(correlation).reshape(correlation.shape)
        for tested, voted, weights in ((0, 1, network), (1, 0, network.T)):
            votes = weights @ members[voted] / weights.sum(axis=1, keepdims=True)
            inside = members[tested].sum(axis=0)[:, None]
            wins = members[tested].T @ rankdata(votes, axis=0) - inside * (inside + 1) / 2
            # A batch's only cluster has no rival, and scores 0.
            contests = np.maximum(inside * (len(votes) - inside), 1)
            auroc[np.ix_(sides[tested], sides[voted])] = wins / contests
    return (auroc + auroc.T) / 2
