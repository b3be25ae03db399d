"""Opens a command's inputs as one set of cells."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from rpci_cli.core.stream.cells import Cells
from rpci_cli.core.stream.normalize import Normalization
from rpci_cli.formats import keys
from rpci_cli.formats.columns import as_labels, find_or_join, in_own_order, made_unique
from rpci_cli.formats.dataset.batches import (
    batch_advice,
    check_batches,
    name_cells_apart,
    own_names,
    select_cells,
    unify_labels,
)
from rpci_cli.formats.dataset.check_values import check_values
from rpci_cli.formats.dataset.combine import Combined, combine
from rpci_cli.formats.dataset.mitochondrial import find_mitochondrial
from rpci_cli.formats.gene_names import symbols_of
from rpci_cli.formats.h5ad.annotations import Annotations
from rpci_cli.formats.h5ad.fill import Matrices
from rpci_cli.formats.readers.base import Reading, Source
from rpci_cli.runtime.errors import DataError, UsageError, listing
from rpci_cli.runtime.messages import log


@dataclass(frozen=True)
class Dataset:
    name: str  # for messages
    cells: Cells
    annotations: Annotations  # rows match `cells`; `obs` has the batch
    inputs: pd.Categorical | None = None  # each cell's input, until cells are dropped
    # How layers of the file were just made, since that is quicker than reading them back.
    recipes: Mapping[str, Matrices] = field(default_factory=dict)


@dataclass(frozen=True)
class Arrangement:
    """Which cells are used, with which metadata, in which batches."""

    obs: Sequence[Path] | None = None
    batch_key: str | None = None
    select: Mapping[str, list[str]] | None = None


def open_dataset(
    sources: Sequence[Source],
    reading: Reading,
    arrangement: Arrangement,
    orthologues: Path | None = None,
) -> Dataset:
    paths = Counter(source.origin.resolve() for source in sources if source.reader != "in_memory")
    if twice := [path for path, times in paths.items() if times > 1]:
        raise UsageError(f"{twice[0]} is given twice. Give each input once.")
    combined = combine(sources, reading, orthologues)
    combined.annotations.note(keys.NORMALIZED, combined.normalized or None)
    if reading.normalized is False:
        combined.annotations.note(keys.DECLARED_COUNTS, True)
    name = listing((source.name for source in combined.sources), 2)
    return _arranged(name, combined, arrangement, any(source.metadata for source in sources))


def _arranged(name: str, combined: Combined, arrangement: Arrangement, from_sheet: bool) -> Dataset:
    annotations, samples = combined.annotations, combined.samples
    obs, several = annotations.obs, len(samples.categories) > 1
    if arrangement.obs:
        from rpci_cli.formats.dataset.cell_table import join_cell_tables

        known = as_labels(obs[keys.BATCH]) if not several and keys.BATCH in obs else samples
        join_cell_tables(annotations, samples if known.isna().any() else known, arrangement.obs)
    unify_labels(annotations, samples.categories)
    key = _set_batch(annotations, samples, arrangement.batch_key, from_sheet, name)

    rows = np.arange(len(obs))
    if arrangement.select:
        kept = select_cells(obs, arrangement.select, name)
        annotations = annotations.subset(kept, np.ones(len(annotations.var), bool))
        obs, rows, samples = annotations.obs, rows[kept], samples[kept]
    # Sorted, whatever the column's own order, so that no number depends on that.
    batch = obs[keys.BATCH].array
    batch = batch.reorder_categories(sorted(batch.categories), ordered=False)
    if key:
        check_batches(obs, batch, key, name)
    name_cells_apart(obs, samples if several else batch)
    symbols = _name_genes_apart(annotations.var)

    codes, batch_names = batch.codes.astype(np.int32), list(batch.categories)
    measured = combined.panels.by_batch(rows, codes, len(batch_names))
    annotations.set_measured(measured, batch_names)
    cells = Cells(
        combined.matrix,
        rows,
        own_names(obs),
        codes,
        batch_names,
        annotations.var.index.to_numpy(object),
        symbols,
        measured,
        find_mitochondrial(annotations.var),
        Normalization(target=None) if combined.normalized else Normalization(),
    )
    are_counts = keys.DECLARED_COUNTS in annotations.uns.get(keys.RECORD, {})
    return Dataset(name, check_values(cells, samples, name, are_counts), annotations, samples)


def _set_batch(
    annotations: Annotations,
    samples: pd.Categorical,
    wanted: str | None,
    from_sheet: bool,
    name: str,
) -> str | None:
    """Returns the column that the batches came from, if they aren't the inputs."""
    obs, several = annotations.obs, len(samples.categories) > 1
    if several and wanted and keys.SAMPLE not in obs:
        obs[keys.SAMPLE] = samples
    key = keys.BATCH if keys.BATCH in obs and not several and not from_sheet else None
    if wanted:
        key = find_or_join(obs, wanted)
        if key is None and not (several and wanted == keys.BATCH):
            raise DataError(f"{name} has no column '{wanted}'. {batch_advice(obs)}")

    batch = in_own_order(obs[key]) if key else samples
    if key != keys.BATCH and (kept := annotations.set_column(keys.BATCH, batch)):
        origin = f"the column '{key}'" if key else "the inputs"
        log.info("The batches are %s. The earlier column 'batch' is kept as '%s'.", origin, kept)
    annotations.relabel(
        keys.BATCH, in_own_order(obs[keys.BATCH]) if key else _spelled_as(samples, obs[keys.BATCH])
    )
    return key


def _spelled_as(samples: pd.Categorical, column: pd.Series) -> pd.Categorical:
    """The inputs' names as they are, in the column's order where it has the same ones."""
    own = in_own_order(column)
    return own if set(own.categories) == set(samples.categories) else samples


def _name_genes_apart(var: pd.DataFrame) -> np.ndarray:
    """Returns the symbols, which are also kept as a column if any name had to change."""
    symbols = symbols_of(var)
    if not var.index.is_unique:
        var[keys.GENE_SYMBOLS] = symbols
        var.index = pd.Index(made_unique(var.index.to_numpy(object)), object)
    return symbols
