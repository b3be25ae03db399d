"""`rpci qc`."""

from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from rpci_cli.core.preprocess.filter_cells import (
    RULES,
    Limits,
    Rules,
    apply_limits,
    are_defaults,
    find_limits,
    measure_cells,
)
from rpci_cli.core.preprocess.small_cells import have_own_markers
from rpci_cli.core.stream.gene_sums import GeneSums, raw_counts, sum_genes
from rpci_cli.formats import keys
from rpci_cli.options.qc import QcOptions
from rpci_cli.runtime.errors import DataError, UsageError, listing
from rpci_cli.runtime.messages import log
from rpci_cli.steps.shared.doublets import mark_doublets
from rpci_cli.steps.shared.droplets import group_columns
from rpci_cli.steps.shared.normalization import with_totals
from rpci_cli.steps.shared.step import Outputs, Step
from rpci_cli.study.save import COUNTS_ALONE
from rpci_cli.study.study import Study


def qc(study: Study, options: QcOptions) -> Outputs:
    cells, rules = study.cells, _rules(study, options)
    sums = _measure(study)
    measures = sums.of_cells
    failed, limits = np.zeros((len(RULES), len(cells)), bool), []
    for name, own in zip(cells.batch_names, cells.by_batch(), strict=True):
        if rules.min_genes is None and not measures[1, own].any():
            raise DataError(
                f"The batch '{name}' of {study.name} has no counts. Leave it out with --select."
            )
        limits.append(find_limits(measures[0, own], measures[1, own], rules))
        failed[:, own] = apply_limits(measures[:, own], limits[-1], rules)
    passed, is_doubtful = np.asarray(~failed.any(axis=0)), measures[1] > 0
    is_doubtful &= ~passed & ~failed[~are_defaults(rules)].any(axis=0)
    if not passed.any():
        raise DataError(
            f"No cell of {study.name} passes. Loosen the rule that removed them:\n"
            + _losses(study, failed, passed, limits).to_string(index=False)
        )

    if not passed.all():
        sums = sums.without(sum_genes(cells.select(~passed), values=raw_counts))
    spared = _small_cells(study, is_doubtful, sums.total.sum(axis=0))
    kept, detected, stored = passed | spared, sums.detected, measures[1].astype(np.int64)
    if spared.any():
        detected = detected + sum_genes(cells.select(spared), values=raw_counts).detected
    is_doublet = np.zeros(len(cells), bool)
    if options.doublets:
        is_doublet = mark_doublets(study, measures[0] * passed, sums, options)
    losses = _losses(study, failed, kept, limits)
    if options.drop_doublets and is_doublet.any():
        kept &= ~is_doublet
        detected = detected - sum_genes(cells.select(is_doublet), values=raw_counts).detected
    genes = detected.sum(axis=0) >= options.min_cells
    if not genes.any():
        raise DataError(
            f"No gene of {study.name} is seen in {options.min_cells} cells. Lower --min-cells."
        )
    losses["cells_kept"] = np.bincount(cells.batch[kept], minlength=cells.n_batches)
    losses["genes_passing"] = np.count_nonzero(detected[:, genes], axis=1)
    losses["small_cells_kept"] = np.bincount(cells.batch[spared], minlength=cells.n_batches)
    losses["empty_droplets"] = _empty_droplets(study)
    if options.doublets:
        losses["doublets"] = np.bincount(cells.batch[is_doublet], minlength=cells.n_batches)
    log.info("%s", losses.to_string(index=False, float_format="%.0f"))
    for name in losses[keys.BATCH][losses["cells_kept"] == 0]:
        log.warning("No cell of the batch '%s' passes the limits that were given.", name)
    log.info(
        "Kept %d of %d cells and %d of %d genes.", kept.sum(), len(kept), genes.sum(), len(genes)
    )

    loses_values = detected[:, ~genes].any()
    study.keep(kept, genes, None if loses_values else stored[kept])
    study.use_cells(with_totals(study.dataset).cells)
    study.expression, n_removed = COUNTS_ALONE, int((~genes).sum())
    study.annotations.record("qc", **options.as_recorded(), batches=losses, genes_removed=n_removed)
    return {"output": study, "table": losses}


def _rules(study: Study, options: QcOptions) -> Rules:
    has_counts = study.cells.normalization.target is not None
    if not has_counts and (options.min_counts or options.max_counts):
        raise DataError(
            f"{study.name} is normalised, so its totals are unknown. "
            "Leave out --min-counts and --max-counts."
        )
    if not study.cells.mitochondrial.any():
        if options.max_pct_mt is not None:
            raise DataError(
                f"--max-pct-mt needs mitochondrial genes, and none is known among those of "
                f"{study.name} ({listing(study.cells.genes[:3])}). Name them with --mito-genes, "
                "or leave out --max-pct-mt."
            )
        log.info("%s has no mitochondrial genes. --mito-genes can name them.", study.name)
    mads = options.mads if has_counts else 0
    return Rules(
        options.min_genes, mads, options.min_counts, options.max_counts, options.max_pct_mt
    )


def _measure(study: Study) -> GeneSums:
    """The genes and the cells in one pass. The cells' measures are also added to obs."""
    cells, put = study.cells, study.results.put
    measure = partial(measure_cells, np.flatnonzero(cells.mitochondrial))
    sums = sum_genes(cells, values=raw_counts, measure=measure)
    measures = sums.of_cells
    if cells.normalization.target is not None:
        put(f"obs/{keys.TOTAL_COUNTS}", measures[0])
    put(f"obs/{keys.PCT_MITO}", measures[2])
    put(f"obs/{keys.N_GENES}", measures[1].astype(np.int32))
    return sums


def _small_cells(study: Study, is_doubtful: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Of the cells that only a default would remove, those that make up a type or a sample."""
    spared, obs = np.zeros(len(is_doubtful), bool), study.annotations.obs
    if not is_doubtful.any():
        return spared
    spared[is_doubtful] = have_own_markers(study.cells.select(is_doubtful), others)
    for key in group_columns(obs):
        share_lost = pd.Series(is_doubtful).groupby(study.labels(key), observed=True)
        spared |= is_doubtful & (share_lost.transform("mean") > 0.5).to_numpy()
    return spared


def _losses(
    study: Study, failed: np.ndarray, kept: np.ndarray, limits: list[Limits]
) -> pd.DataFrame:
    """A row per batch. A lost cell counts under the first rule that it fails."""
    cells = study.cells
    count = partial(np.bincount, minlength=cells.n_batches)
    first = np.where(kept, -1, failed.argmax(axis=0))
    columns = {keys.BATCH: cells.batch_names, "cells": cells.batch_sizes}
    columns |= {rule: count(cells.batch[first == at]) for at, rule in enumerate(RULES)}
    columns |= {"cells_kept": count(cells.batch[kept])}
    return pd.DataFrame(columns).join(pd.DataFrame(map(asdict, limits)))


def _empty_droplets(study: Study) -> np.ndarray:
    """How many each batch lost when it was read."""
    calls = study.annotations.uns.get(keys.RECORD, {}).get(keys.CALLED_CELLS)
    if calls is None:
        return np.zeros(study.cells.n_batches, int)
    lost = (calls["barcodes"] - calls["cells"]).groupby(calls[keys.BATCH].astype(str)).sum()
    return lost.reindex(study.cells.batch_names, fill_value=0).to_numpy()


def _check(options: QcOptions) -> None:
    if not options.doublets and (options.drop_doublets or options.capture_key):
        raise UsageError(
            "--drop-doublets and --capture-key need the doublet scores. Leave out --no-doublets."
        )


COMMAND = Step(qc, check=_check, normalizes=False)
