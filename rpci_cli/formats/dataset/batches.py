"""Which cells are used, which batch each is in, and the name that each goes by."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rpci_cli.formats import keys
from rpci_cli.formats.columns import as_labels, find_or_join, in_own_order, made_unique
from rpci_cli.formats.h5ad.annotations import Annotations
from rpci_cli.formats.typed_values import usual_spellings
from rpci_cli.runtime.errors import DataError, listing, nearest
from rpci_cli.runtime.messages import log

VERDICTS_ON_CELLS = [keys.PREDICTED_DOUBLET, keys.LEFT_APART, keys.UNCOVERED]


def names_cells(n_labels: int, n_cells: int) -> bool:
    return n_labels > max(3, n_cells / 2)


def batch_candidates(obs: pd.DataFrame) -> dict[str, int]:
    """The columns that could be the batch, each with its number of values."""
    found = {}
    for name, column in obs.items():
        if name in VERDICTS_ON_CELLS:
            continue
        n_labels = column.nunique()
        if column.hasnans or n_labels < 2 or names_cells(n_labels, len(obs)):
            continue
        if column.dtype.kind in "iuf":  # codes, and not a measure such as the number of genes
            if (column % 1 != 0).any() or column.max() - column.min() > 2 * n_labels > 40:
                continue
            if n_labels > len(obs) / 10 > 2:
                continue
        found[str(name)] = n_labels
    return found


def batch_advice(obs: pd.DataFrame) -> str:
    if found := batch_candidates(obs):
        columns = listing((f"{name} ({count})" for name, count in found.items()), limit=20)
        return f"Columns that would do for --batch-key: {columns}."
    return "No column would do as the batch: give one input per batch, or add a column with --obs."


def check_batches(obs: pd.DataFrame, batch: pd.Categorical, key: str, name: str) -> None:
    if len(unlabelled := obs.index[batch.codes < 0]):
        raise DataError(
            f"The column '{key}' of {name} has a missing label for {len(unlabelled)} cells "
            f"({listing(unlabelled[:3])}). Label them, or leave them out with --select. "
            + batch_advice(obs)
        )
    if names_cells(len(batch.categories), len(obs)):
        raise DataError(
            f"The column '{key}' of {name} has {len(batch.categories)} values for {len(obs)} "
            f"cells, so it names cells and not batches. {batch_advice(obs)}"
        )


def unify_labels(annotations: Annotations, samples: Collection[str] = ()) -> None:
    """Give a label that was typed in several ways one spelling, and keep the column as it was.

    Inputs whose names differ only in their case are still two samples.
    """
    obs, is_own = annotations.obs, keys.RECORD in annotations.uns
    for name in list(obs.columns):
        is_settled = is_own and name in (keys.BATCH, keys.SAMPLE)
        if obs[name].dtype.kind != "O" or is_settled or re.search(r"_original(_\d+)?$", str(name)):
            continue
        if usual := usual_spellings(obs[name], distinct=samples):
            labels, colors = in_own_order(obs[name]), annotations.colors(name)
            merged = pd.Series(labels, dtype=object).replace(usual)
            order = labels.categories.difference(list(usual), sort=False)
            annotations.set_column(name, pd.Categorical(merged, order, labels.ordered))
            annotations.set_colors(name, colors)


def select_cells(obs: pd.DataFrame, wanted: Mapping[str, Any], name: str) -> np.ndarray:
    """A mask of the cells that have one of the wanted values in every wanted column."""
    kept = np.ones(len(obs), bool)
    for key, values in wanted.items():
        if (column := find_or_join(obs, key)) is None:
            raise DataError(f"{name} has no column '{key}' to select by. {nearest(key, obs)}")
        labels, chosen = as_labels(obs[column]), []
        for value in values:  # a label may itself hold a comma
            parts = [value] if value in labels.categories else value.split(",")
            chosen += [part.strip() for part in parts]
        for value in set(chosen).difference(labels.categories):
            raise DataError(
                f"No cell of {name} has '{value}' as its {column}. "
                + nearest(value, labels.categories)
            )
        kept &= labels.isin(chosen)
    if not kept.any():
        raise DataError(f"No cell of {name} fits every --select at once. Select by less.")
    log.info("Selected %d of %d cells.", kept.sum(), len(kept))
    return kept


def name_cells_apart(obs: pd.DataFrame, samples: pd.Categorical) -> None:
    """Put its sample before a name that several cells have, and keep the names as they were."""
    if _are_distinct(obs.index):
        return
    names, clash = obs.index.to_numpy(object).copy(), obs.index.duplicated(keep=False)
    earlier = obs.get(keys.ORIGINAL_NAME, obs.index).to_numpy(object)
    obs[keys.ORIGINAL_NAME] = np.where(pd.isna(earlier), names, earlier)
    if len(samples.categories) > 1:
        names[clash] = np.asarray(samples, object)[clash] + "_" + names[clash]
    obs.index = pd.Index(made_unique(names), object)
    log.info(
        "%d cells share their names, so they go by names such as %s; see obs['%s'].",
        clash.sum(),
        obs.index[clash][-1],
        keys.ORIGINAL_NAME,
    )


def _are_distinct(names: pd.Index) -> bool:
    """Sorting their hashes takes a fifth of the time of pandas' table, which would stay too."""
    hashes = np.fromiter(map(hash, names.to_numpy(object)), np.int64, len(names))
    hashes.sort()
    return bool((hashes[1:] != hashes[:-1]).all() or names.is_unique)


def own_names(obs: pd.DataFrame) -> np.ndarray:
    """The cells' names as in their own inputs."""
    if keys.ORIGINAL_NAME not in obs:
        return obs.index.to_numpy(object)
    names = obs[keys.ORIGINAL_NAME].to_numpy(object)
    return np.where(pd.isna(names), obs.index, names)
