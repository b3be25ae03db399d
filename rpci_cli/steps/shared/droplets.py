"""Drops the empty droplets of unfiltered inputs, before any step sees them."""

import numpy as np
import pandas as pd

from rpci_cli.core.preprocess.droplets.unfiltered import is_unfiltered
from rpci_cli.formats import keys
from rpci_cli.formats.columns import find_column
from rpci_cli.runtime.errors import DataError
from rpci_cli.runtime.messages import log
from rpci_cli.steps.shared.captures import split_by
from rpci_cli.study.study import Study

CAPTURE_COLUMNS = (keys.BATCH, keys.SAMPLE, keys.GEM_GROUP)
GROUP_COLUMNS = (keys.CELL_TYPE, "celltype", keys.SAMPLE, "donor", "orig.ident", "condition")


def group_columns(obs: pd.DataFrame) -> list[str]:
    """Those that name types or samples, none of which a default may remove."""
    return list(filter(None, (find_column(obs, name) for name in GROUP_COLUMNS)))


def drop_empty_droplets(study: Study, wanted: bool | None) -> None:
    """`wanted` is None to go by the evidence, or by what an earlier step was told."""
    annotations, cells = study.annotations, study.cells
    record = annotations.uns.get(keys.RECORD, {})
    if wanted is False:
        annotations.note(keys.KEEPS_DROPLETS, True)
        return
    if keys.CALLED_CELLS in record or (keys.KEEPS_DROPLETS in record and not wanted):
        return
    n_genes = np.diff(cells.matrix.offsets)[cells.rows]
    kept, found = np.ones(len(cells), bool), []
    groups = [annotations.obs[key] for key in group_columns(annotations.obs)]
    for rows in split_by(study, CAPTURE_COLUMNS):
        capture, batch = cells.select(rows), cells.batch_names[cells.batch[rows[0]]]
        labels = (column.iloc[rows] for column in groups)
        is_labelled = any(not own.hasnans and own.nunique() > 1 for own in labels)
        if not wanted and not is_unfiltered(capture, n_genes[rows], is_labelled):
            continue
        where = f"The batch '{batch}' of {study.name}"
        if cells.normalization.target is None:
            raise DataError(
                f"{where} is normalised, and cells can be called among its droplets only from "
                "counts. Give the counts, or keep every barcode with --no-call-cells."
            )
        from rpci_cli.core.preprocess.droplets.call_cells import call_cells

        calls = call_cells(capture)
        if not (n_cells := int(calls.is_cell.sum())):
            raise DataError(
                f"{where} has no barcode that differs from its empty droplets. "
                "Leave it out, or keep every barcode with --no-call-cells."
            )
        log.info("Called %d cells among the %d droplets of '%s'.", n_cells, len(rows), batch)
        kept[rows] = calls.is_cell
        found.append((batch, len(rows), n_cells, calls.lower, calls.knee))
    if found:
        log.info("The empty droplets are left out. --no-call-cells keeps them.")
        study.keep(kept, np.ones(len(cells.genes), bool))
        columns = [keys.BATCH, "barcodes", "cells", "lower", "knee"]
        study.annotations.note(keys.CALLED_CELLS, pd.DataFrame(found, columns=columns))
        study.annotations.note(keys.KEEPS_DROPLETS, None)
