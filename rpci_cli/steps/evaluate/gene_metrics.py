"""The scores of `evaluate` that come from genes: group correlations, variances, fold changes."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from rpci_cli.core.linalg.group_sums import crosstab
from rpci_cli.core.linalg.pca import USUAL_TOTAL
from rpci_cli.core.metrics.group_correlations import correlate_groups
from rpci_cli.core.metrics.preservation import fold_change_fit, testable_genes, variance_fit
from rpci_cli.core.metrics.scores import MIN_CELLS
from rpci_cli.core.stream.cells import Cells
from rpci_cli.core.stream.gene_sums import raw_counts, sum_genes
from rpci_cli.formats import keys
from rpci_cli.runtime.errors import DataError
from rpci_cli.steps.shared.cell_sample import CellSample

MAX_GROUPS = 1000
MAX_GENES = 5000
CELLS_FOR_SCALE = 200
SAME_SCALE_WITHIN = 0.25


@dataclass(frozen=True)
class GroupCorrelations:
    groups: pd.DataFrame  # label and batch
    stages: dict[str, dict[str, np.ndarray]]  # by stage, then by kind: groups x groups


def _uncorrected(sample: CellSample) -> tuple[Cells, bool]:
    """The cells on the scale nearest to the corrected layer's, and whether it is that scale.

    Methods correct the values of X, log counts per 10,000, or values on a scale of their own.
    """
    cells, corrected = sample.cells, sample.corrected
    if not corrected:
        return cells, True
    scales = [cells]
    if cells.normalization.target is not None:
        scales.append(
            replace(cells, normalization=replace(cells.normalization, target=USUAL_TOTAL))
        )

    def find_misfits() -> np.ndarray:
        rows = np.arange(0, len(cells), -(-len(cells) // CELLS_FOR_SCALE))
        totals = np.ravel(corrected.gather(rows).counts.to_scipy().sum(axis=0))
        genes = np.flatnonzero(totals)
        own = np.array([one.gather(rows, genes).normalized().values.sum() for one in scales])
        return np.abs(totals.sum() / np.maximum(own, 1) - 1)

    misfits = sample.remember(find_misfits, "misfits of scales")
    return scales[misfits.argmin()], misfits.min() < SAME_SCALE_WITHIN


def group_correlations(sample: CellSample, max_groups: int = MAX_GROUPS) -> GroupCorrelations:
    """Between the largest groups of cells that share a label and a batch, in the chosen genes."""
    key = "group correlations", sample.labels, sample.batch, sample.analysis.genes, max_groups
    return sample.remember(partial(_correlate, sample, max_groups), *key)


def _correlate(sample: CellSample, max_groups: int) -> GroupCorrelations:
    table = pd.DataFrame({"label": sample.labels, keys.BATCH: sample.batch})
    sizes = table.value_counts(sort=False)
    largest = sizes[sizes >= MIN_CELLS].nlargest(max_groups).sort_index().index
    if not len(largest):
        return GroupCorrelations(table[:0], {})
    groups = largest.get_indexer(pd.MultiIndex.from_frame(table))
    rows, genes = np.flatnonzero(groups >= 0), sample.analysis.genes
    genes = genes[:: -(-len(genes) // MAX_GENES)]
    cells = _uncorrected(sample)[0]
    if len(genes) == len(sample.analysis.genes) and sample.held:
        block = replace(sample.held.take(rows), normalization=cells.normalization.on_genes(genes))
    else:
        block = cells.gather(rows, genes)
    values = {"before": block.normalized()}
    if sample.corrected:
        values["after"] = sample.corrected.gather(rows, genes).counts
    stages = {stage: correlate_groups(own, groups[rows]) for stage, own in values.items()}
    return GroupCorrelations(largest.to_frame(index=False), stages)


def required_correlations(sample: CellSample, max_groups: int = MAX_GROUPS) -> GroupCorrelations:
    found = group_correlations(sample, max_groups)
    if not found.stages:
        raise DataError(
            f"No batch of {sample.study.name} has {MIN_CELLS} sampled cells of one label, so "
            "no groups can be correlated. Raise --max-cells, or name a coarser --label-key."
        )
    return found


def correlation_table(sample: CellSample) -> pd.DataFrame:
    found = required_correlations(sample)
    pairs = found.groups.merge(found.groups, how="cross", suffixes=("_a", "_b"))
    for stage, kinds in found.stages.items():
        for kind, matrix in kinds.items():
            pairs[f"{kind}_{stage}"] = matrix.ravel().round(4)
    return pairs


def gene_scores(sample: CellSample) -> list[list]:
    """Rows of name, before and after, if the genes were corrected."""
    if not sample.corrected:
        return []
    compute = partial(_score_genes, sample, sample.corrected)
    return sample.remember(compute, "gene scores", sample.labels, sample.batch)


def _score_genes(sample: CellSample, layer: Cells) -> list[list]:
    labels, batch = sample.labels.codes.astype(np.int64), sample.batch.codes.astype(np.int64)
    shape = (len(sample.labels.categories), len(sample.batch.categories))
    cells, same_scale = _uncorrected(sample)
    raw = sum_genes(cells, labels, shape[0])
    by_batch = sum_genes(cells, np.where(labels < 0, -1, batch), shape[1])
    corrected = sum_genes(layer, labels, shape[0], raw_counts)
    counts = crosstab(labels[labels >= 0], batch[labels >= 0], shape)
    genes = testable_genes(raw, corrected) & cells.shared_genes
    variance = variance_fit(raw, corrected, genes)
    old, new = (fold_change_fit(counts, raw, by_batch, sums, genes) for sums in (raw, corrected))
    return [
        ["variance_r2", np.nan, variance.correlation**2],
        ["variance_slope", np.nan, variance.slope if same_scale else np.nan],
        ["fold_change_r", old.correlation, new.correlation],
        ["fold_change_slope", old.slope, new.slope if same_scale else np.nan],
    ]
