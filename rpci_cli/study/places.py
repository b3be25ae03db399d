"""Entries of the annotations by their places, such as "obs/cluster"."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rpci_cli.formats.columns import as_labels
from rpci_cli.formats.h5ad.annotations import Annotations
from rpci_cli.formats.h5ad.fill import Matrices
from rpci_cli.formats.lazy.matrix import LazyMatrix
from rpci_cli.study.checksums import Sketch


def look_up(annotations: Annotations, place: str) -> Any:
    part, _, name = place.partition("/")
    return getattr(annotations, part).get(name)


def put(annotations: Annotations, place: str, value: Any) -> str | None:
    """Set an entry. One that said something else is kept, and its new name is returned."""
    part, _, name = place.partition("/")
    old = look_up(annotations, place)
    if isinstance(value, Matrices) and isinstance(old, LazyMatrix):
        annotations.layers[name] = replace(value, replaces=old)  # the writer compares the two
        return None
    kept = None if old is None or _same(old, value) else annotations.keep_aside(part, name)
    # Equal labels stay in the order that the user gave them, which their colours follow.
    if kept or not isinstance(getattr(old, "dtype", None), pd.CategoricalDtype):
        getattr(annotations, part)[name] = value
    return kept


def remove(annotations: Annotations, place: str) -> None:
    part, _, name = place.partition("/")
    if name in getattr(annotations, part):
        del getattr(annotations, part)[name]


def numbers_in(annotations: Annotations, key: str) -> np.ndarray | None:
    """An entry of obsm, if it is a dense table of numbers."""
    if key not in annotations.obsm:
        return None
    values = np.asarray(annotations.obsm[key])
    return values if values.ndim == 2 and values.size and values.dtype.kind in "iuf" else None


def is_start_of(annotations: Annotations, part: str, whole: str) -> bool:
    """Whether one entry of obsm is the first columns of another, as an aligned embedding is."""
    first, both = numbers_in(annotations, part), numbers_in(annotations, whole)
    if first is None or both is None:
        return False
    return _equal_arrays(first, both[:, : first.shape[1]])


def sketch_of(annotations: Annotations, key: str) -> Sketch:
    points, names = numbers_in(annotations, key), annotations.obs.index.to_numpy(object)
    if points is None:
        return Sketch.of(np.zeros(0, np.uint64), names)
    return Sketch.of_points(points, names)


def _same(old: Any, new: Any) -> bool:
    """What can't be compared without a pass over the disk counts as different."""
    if isinstance(new, pd.Categorical):
        return bool(as_labels(old).equals(as_labels(new)))
    if isinstance(new, np.ndarray):
        return getattr(old, "shape", None) == new.shape and _equal_arrays(np.asarray(old), new)
    return False


def _equal_arrays(old: np.ndarray, new: np.ndarray) -> bool:
    if old.dtype.kind not in "biuf":
        return False
    # Allowing for NaN copies both arrays, so it comes second.
    return np.array_equal(old, new) or np.array_equal(old, new, equal_nan=True)
