"""A dataset with its results. Steps read it and add to it; reading never starts a computation."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from rpci_cli.core.stream.cells import Cells
from rpci_cli.core.stream.gene_sums import Values, raw_counts
from rpci_cli.formats import keys
from rpci_cli.formats.columns import as_labels, find_column, find_or_join, in_display_order
from rpci_cli.formats.dataset.batches import check_batches
from rpci_cli.formats.dataset.open import Dataset
from rpci_cli.formats.h5ad.annotations import Annotations
from rpci_cli.formats.h5ad.fill import Matrices
from rpci_cli.formats.scratch.packed_rows import PackedRows, can_pack
from rpci_cli.runtime.errors import DataError, nearest
from rpci_cli.runtime.messages import log
from rpci_cli.runtime.once import Once
from rpci_cli.study.checksums import hash_rows
from rpci_cli.study.places import numbers_in
from rpci_cli.study.result import ResultKind
from rpci_cli.study.results import Results

Value = TypeVar("Value")

MAX_GROUPS = 1000
MIN_CELLS = 3
STORED, GENE_SUMS = "values stored per cell", "gene sums"


@dataclass(frozen=True)
class LazyCounts:
    """For a file whose annotations are all that most of a step needs."""

    open: Callable[[], Dataset]
    batch_key: str | None = None


class Study:
    def __init__(self, name: str, annotations: Annotations, counts: Dataset | LazyCounts) -> None:
        self.name, self.annotations, self._counts = name, annotations, counts
        self.results = Results(annotations, name)
        # What to write from the counts, by place. Without any, the matrices stay as they came.
        self.expression: Mapping[str, Values] = {}
        self.is_read_often = False  # then the cells that stay are worth a copy
        self._batch_key = counts.batch_key if isinstance(counts, LazyCounts) else None
        self._remembered: dict[Hashable, Once[Any]] = {}

    @classmethod
    def of(cls, dataset: Dataset) -> "Study":
        return cls(dataset.name, dataset.annotations, dataset)

    # The counts

    @property
    def dataset(self) -> Dataset:
        if isinstance(self._counts, LazyCounts):
            self._counts = self._counts.open()
        return self._counts

    @property
    def is_open(self) -> bool:
        return isinstance(self._counts, Dataset)

    @property
    def cells(self) -> Cells:
        return self.dataset.cells

    @cached_property
    def has_counts(self) -> bool:
        try:
            return bool(self.dataset)
        except DataError as error:
            log.warning("Leaving out what needs the counts. %s", error)
            return False

    def use_cells(self, cells: Cells) -> None:
        """The same cells and genes, normalised in another way."""
        if cells is self.cells:
            return
        self._counts = replace(self.dataset, cells=cells)
        self._remembered = {
            key: self._remembered[key] for key in self._remembered.keys() & {STORED}
        }

    def keep(self, cells: np.ndarray, genes: np.ndarray, stored: np.ndarray | None = None) -> None:
        """Drop cells and genes, by masks. `stored`, if known, counts each kept cell's values."""
        kept = self.cells.select(cells).select_genes(genes)
        if self.is_read_often and can_pack(kept):
            packed = PackedRows(kept)
            kept = replace(kept.compacted(np.diff(packed.offsets)), matrix=packed)
        else:
            kept = kept.compacted(kept.count_stored() if stored is None else stored)
        self.annotations = self.annotations.subset(cells, genes)
        self._counts = replace(self.dataset, cells=kept, annotations=self.annotations, inputs=None)
        self.results.follow(self.annotations)
        self._remembered = {STORED: Once(lambda: np.diff(kept.matrix.offsets))}

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """What one step computes from the counts, no other step or thread of the run repeats."""
        return self._remembered.setdefault(key, Once(compute))()

    def recall(self, key: Hashable) -> Any:
        return self._remembered[key]() if key in self._remembered else None

    def take_over(self, saved: "Study", with_counts: bool) -> None:
        """What is known of the study whose file this one was opened from.

        Its counts may still be in the page cache, where those of the file never were.
        """
        self._remembered = saved._remembered
        for key, points in saved.annotations.obsm.items():
            if isinstance(points, np.ndarray) and key in self.annotations.obsm:
                self.annotations.obsm[key] = points
        if not with_counts or not self.has_counts:
            return
        cells = saved.cells.compacted(saved.remember(STORED, saved.cells.count_stored))
        self._counts = replace(self.dataset, cells=cells, recipes=saved.recipes)

    @property
    def recipes(self) -> dict[str, Matrices]:
        """The layers that steps have fitted, and that are made from the counts value by value."""
        return {
            name: layer
            for name, layer in self.annotations.layers.items()
            if isinstance(layer, Matrices) and layer.pattern is raw_counts
        }

    # Columns

    def column_key(self, wanted: str, flag: str | None = None) -> str:
        obs = self.annotations.obs
        if (key := find_or_join(obs, wanted)) is None:
            raise missing_column(self.name, wanted, flag, obs)
        return key

    def labels(self, wanted: str, flag: str | None = None) -> pd.Categorical:
        """A column as sorted text, where a gap has the code -1."""
        return as_labels(self.annotations.obs[self.column_key(wanted, flag)])

    def groups(
        self, wanted: str, flag: str | None = None, limit: int = MAX_GROUPS
    ) -> pd.Categorical:
        """A column that puts the cells into groups, in the order in which to show them."""
        key = self.column_key(wanted, flag)
        groups = in_display_order(self.annotations.obs[key])
        if not 0 < len(groups.categories) <= limit and not self.holds_clusters(key):
            raise DataError(
                f"The column '{wanted}' of {self.name} has {len(groups.categories)} distinct "
                f"values. Name one that puts the cells into groups, {limit} at most."
            )
        return groups

    def holds_clusters(self, key: str) -> bool:
        found = self.results.find(ResultKind.CLUSTERS, ResultKind.STATES)
        return any(result.name == key for result in found)

    def holds_cluster_names(self, key: str) -> bool:
        return any(result.name == key for result in self.results.find(ResultKind.NAMES))

    def comes_from_clusters(self, key: str) -> bool:
        """Such labels are no independent truth to score an integration by."""
        return self.holds_clusters(key) or self.holds_cluster_names(key)

    def cell_type_key(self, wanted: str | None) -> str | None:
        """The column of cell types, if there is one. Those from `annotate` are the latest word."""
        if wanted:
            return self.column_key(wanted, "--label-key")
        if self.holds_cluster_names(keys.CELL_TYPE):
            return keys.CELL_TYPE
        obs = self.annotations.obs
        earlier = self.annotations.step("integrate").get("settings", {}).get("label_key")
        key = find_column(obs, *filter(None, [earlier]), keys.CELL_TYPE, "celltype")
        return key if key and obs[key].notna().any() else None

    def types_or_clusters_key(self, wanted: str | None) -> str | None:
        return self.cell_type_key(wanted) or self.clusters_key(str(self.results.default_embedding))

    @property
    def batch(self) -> pd.Categorical:
        obs, key = self.annotations.obs, self._batch_key
        column = obs[self.column_key(key, "--batch-key")] if key else obs.get(keys.BATCH)
        batch = in_display_order(["all"] * len(obs) if column is None else column)
        if key or batch.isna().any():
            check_batches(obs, batch, key or keys.BATCH, self.name)
        return batch

    # Coordinates

    def obsm_key(self, wanted: str) -> str:
        if key := find_column(self.annotations.obsm, wanted, f"X_{wanted}"):
            return key
        advice = nearest(wanted, self.annotations.obsm)
        raise DataError(f"{self.name} has no '{wanted}' in obsm. {advice}")

    def coordinates(self, key: str) -> np.ndarray:
        values = numbers_in(self.annotations, key)
        if values is None or not -1e15 < float(values.min()) <= float(values.max()) < 1e15:
            raise DataError(
                f"obsm['{key}'] of {self.name} is no dense table of finite numbers. "
                "Name another with --embedding, or integrate again."
            )
        if len(values) < MIN_CELLS:
            raise DataError(f"{self.name} has {len(values)} cells. Give {MIN_CELLS} or more.")
        return np.ascontiguousarray(values, np.float32)

    def twin_of(self, embedding: str) -> str | None:
        """The fit's other embedding if it put no difference back, so that both have one shape."""
        if not (other := self.results.companion_of(embedding)):
            return None
        both = map(self.coordinates, (embedding, other))
        narrow, wide = sorted(both, key=lambda points: points.shape[1])
        shared, added = np.hsplit(wide, [narrow.shape[1]])
        return other if not added.any() and np.array_equal(shared, narrow) else None

    def clusters_key(self, embedding: str) -> str | None:
        """The latest clusters of this embedding's fit, or else whatever has the usual name."""
        sources = embedding, self.results.companion_of(embedding)
        found = [one for one in self.results.find(ResultKind.CLUSTERS) if one.source in sources]
        usual = keys.CLUSTER if keys.CLUSTER in self.annotations.obs else None
        return found[0].name if found else usual

    def layout_key(self, embedding: str, *kinds: ResultKind) -> str | None:
        """A flat layout of all cells, as rpci made it from this embedding, and no other."""
        names = self.annotations.obs.index.to_numpy(object)
        for result in self.results.find(*kinds, source=embedding):
            layout = numbers_in(self.annotations, result.name)
            if layout is None or layout.shape[1] != 2 or not np.isfinite(layout).all():
                continue
            if result.own_sketch and result.own_sketch.covers(hash_rows(layout), names):
                return result.name
        return None


def missing_column(name: str, wanted: str, flag: str | None, columns: Any) -> DataError:
    purpose = f" for {flag}" if flag else ""
    advice = "Run `rpci cluster` first. " if wanted in (keys.CLUSTER, keys.STATE) else ""
    return DataError(
        f"{name} has no column '{wanted}'{purpose}. {advice}{nearest(wanted, columns)}"
    )
