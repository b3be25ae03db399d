"""Which barcodes shared one suspension, and so its ambient RNA and its doublets."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from rpci_cli.core.de.replicates import NOBODY, is_named
from rpci_cli.core.stream.chunks import rows_by
from rpci_cli.formats import keys
from rpci_cli.formats.columns import find_column
from rpci_cli.formats.dataset.batches import names_cells
from rpci_cli.runtime.errors import DataError
from rpci_cli.study.study import Study

CAPTURE = "capture"
# Names that recur from batch to batch, and so only split one.
CHANNEL_COLUMNS = (keys.GEM_GROUP, "gem_well", "channel", "lane", "library", "library_id")
SAMPLE_COLUMNS = (keys.SAMPLE, "sample_id", "orig_ident")
MIN_USUAL_CELLS = 500


def split_by(study: Study, columns: Iterable[str]) -> list[np.ndarray]:
    """The barcodes of one input that agree in these columns."""
    obs, inputs = study.annotations.obs, study.dataset.inputs
    # A column with gaps was made for the cells alone, as by sorting out pooled samples.
    whole = [obs[key] for key in columns if key in obs and not obs[key].hasnans]
    labels = [pd.Categorical(column).codes for column in whole]
    return rows_by(*labels, *([] if inputs is None else [inputs.codes]))


def doublet_captures(study: Study, wanted: str | None) -> list[np.ndarray]:
    """By the column that was named or `capture`, or else by input, batch, channel and sample."""
    obs = study.annotations.obs
    key = study.column_key(wanted, "--capture-key") if wanted else find_column(obs, CAPTURE)
    if key and not (flaw := _flaw_of(labels := study.labels(key))):
        return rows_by(labels.codes)
    if wanted:
        raise DataError(
            f"The column '{key}' of {study.name} {flaw}. Mend it, or leave out --capture-key."
        )
    found = filter(None, (find_column(obs, name) for name in (*CHANNEL_COLUMNS, *SAMPLE_COLUMNS)))
    return split_by(study, [keys.BATCH, *(key for key in found if _splits_captures(study, key))])


def _flaw_of(labels: pd.Categorical) -> str | None:
    if n_gaps := labels.isna().sum():
        return f"names no capture for {n_gaps} cells"
    return (
        "names cells and not captures" if names_cells(len(labels.categories), len(labels)) else None
    )


def _splits_captures(study: Study, key: str) -> bool:
    """Samples that were sorted out of one capture are small, or have a label for the rest."""
    labels = study.labels(key)
    if any(is_named(name.lower(), NOBODY) for name in labels.categories):
        return False
    sizes = pd.Series(labels).value_counts()
    return key == keys.GEM_GROUP or sizes.median() >= MIN_USUAL_CELLS
