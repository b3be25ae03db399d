"""The sample of an analysis's cells that the scores and the pictures share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from rpci_cli.core.linalg.pca import fits_in_memory, pca, randomized_scores
from rpci_cli.core.stream.cells import Block, Cells
from rpci_cli.core.stream.sample import sample_by_label
from rpci_cli.formats import keys
from rpci_cli.formats.dataset.layers import layer_cells
from rpci_cli.options.analysis import SampleOptions
from rpci_cli.options.embed import EmbedOptions
from rpci_cli.runtime.messages import log
from rpci_cli.steps.cluster import cluster_key
from rpci_cli.steps.embed import lay_out
from rpci_cli.steps.shared.analysis import Analysis
from rpci_cli.study.graph import stored_graph
from rpci_cli.study.result import ResultKind
from rpci_cli.study.study import Study

# For a layout that is only looked at: what UMAP takes past 10,000 cells, where under that it takes
# 500. On real data, the share of neighbours with a cell's own label is the same to 0.003.
QUICK_EPOCHS = 200

Value = TypeVar("Value")


@dataclass
class CellSample:
    analysis: Analysis
    options: SampleOptions

    @classmethod
    def of(cls, study: Study, options: SampleOptions) -> "CellSample":
        return cls(Analysis(study, options), options)

    @property
    def study(self) -> Study:
        return self.analysis.study

    @cached_property
    def given_label_key(self) -> str | None:
        """The column of the user's cell types, if there is one."""
        return self.study.cell_type_key(self.options.label_key)

    @cached_property
    def label_key(self) -> str:
        key = self.given_label_key or cluster_key(self.analysis)
        log.info("Labels: the column '%s'.", key)
        return key

    @cached_property
    def rows(self) -> np.ndarray:
        n, options = len(self.study.annotations.obs), self.options
        if n <= options.max_cells:
            return np.arange(n)
        strata = self.study.groups(self.label_key).codes.astype(np.int64) + 1  # unlabelled too
        return sample_by_label(strata, self.analysis.hashes, options.max_cells)

    @cached_property
    def labels(self) -> pd.Categorical:
        return self.study.groups(self.label_key)[self.rows]

    @cached_property
    def batch(self) -> pd.Categorical:
        return self.analysis.batch[self.rows]

    @cached_property
    def cells(self) -> Cells:
        return self.study.cells.select(self.rows)

    @cached_property
    def corrected(self) -> Cells | None:
        study = self.analysis.study
        if keys.CORRECTED not in study.annotations.layers:
            return None
        layer = layer_cells(study.dataset, keys.CORRECTED)
        return layer and layer.select(self.rows)

    @cached_property
    def after(self) -> np.ndarray:
        return self.analysis.points[self.rows]

    @property
    def before(self) -> np.ndarray:
        """The usual PCA of the integration's genes, with no correction."""
        genes, seed = self.analysis.genes, self.options.seed

        def components() -> np.ndarray:
            held = self.held
            return randomized_scores(held) if held else pca(self.cells, genes, seed).scores

        return self.remember(components, "uncorrected components", genes, seed)

    @property
    def held(self) -> Block | None:
        """Its counts of the integration's genes, unless those are too many."""
        rows, genes = np.arange(len(self.rows)), self.analysis.genes
        if not fits_in_memory(len(rows), len(genes)):
            return None
        return self.remember(partial(self.cells.gather, rows, genes), "sampled counts", genes)

    def remember(self, compute: Callable[[], Value], *key: Any) -> Value:
        """For a run's steps and threads. The key tells all that it depends on, but for the rows."""
        return self.study.remember(tuple(map(_fingerprint, (self.rows, *key))), compute)

    def look_up_all(self) -> None:
        """After this, other threads can score and lay out without touching the annotations."""
        _ = self.labels, self.batch, self.after, self.analysis.hashes
        if self.study.has_counts:
            _ = self.cells, self.corrected, self.analysis.genes

    def layout_before(self) -> np.ndarray:
        return self.layout_of(self.before, QUICK_EPOCHS)

    def layout_of(self, points: np.ndarray, epochs: int | None, graph: Any = None) -> np.ndarray:
        options = EmbedOptions(seed=self.options.seed)
        compute = partial(lay_out, points, options, graph, epochs)
        return self.remember(compute, "layout", points, options.seed, epochs, graph is None)

    @cached_property
    def layout_after(self) -> np.ndarray:
        return self.find_layout()

    def find_layout(self, epochs: int | None = None) -> np.ndarray:
        study, embedding = self.study, self.analysis.key
        key = study.layout_key(embedding, ResultKind.UMAP)
        if not key and (twin := study.twin_of(embedding)):
            key = study.layout_key(twin, ResultKind.UMAP)
        if key:
            return study.coordinates(key)[self.rows]
        graph = (
            stored_graph(study, embedding) if len(self.rows) == len(self.analysis.points) else None
        )
        return self.layout_of(self.after, epochs, graph)


def _fingerprint(value: Any) -> Hashable:
    if isinstance(value, pd.Categorical):
        return tuple(value.categories), value.codes.tobytes()
    return (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value
