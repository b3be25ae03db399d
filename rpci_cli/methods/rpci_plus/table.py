"""The differences as people read them: a name for each cell, and a table of genes."""

import numpy as np
import pandas as pd

from rpci_cli.core.linalg.distances import squared_lengths
from rpci_cli.methods.rpci_plus.differences import Difference
from rpci_cli.methods.rpci_plus.fit import Fit
from rpci_cli.methods.rpci_plus.signature import sure_folds
from rpci_cli.runtime.shared_table import take_rows

MERGED = "merged"
GENES_LISTED = 20
COLUMNS = [
    "population",
    "kind",
    "cells",
    "batches",
    "apart_from",
    "typical_cell",
    "changed_share",
    "spread",
    "gene",
    "log2fc",
]


def describe_differences(fit: Fit) -> tuple[pd.Categorical, pd.DataFrame]:
    """Each cell's population, and the table, whose `typical_cell` is a row of the cells."""
    owner = np.full(len(fit.cells), -1)
    # A cell with several differences goes by the strongest.
    for number in np.argsort([one.strength for one in fit.differences], kind="stable"):
        if fit.differences[number].is_kept:
            owner[fit.members[number]] = number
    members = [
        rows[owner[rows] == number] if difference.is_kept else rows
        for number, (difference, rows) in enumerate(zip(fit.differences, fit.members, strict=True))
    ]
    codes, names, table = np.zeros(len(fit.cells), np.int32), [MERGED], []
    found = [pair for pair in zip(fit.differences, members, strict=True) if len(pair[1])]
    found.sort(key=lambda pair: (not pair[0].is_kept, -len(pair[1]) * pair[0].excess))
    places = take_rows(fit.aligned, [rows for _, rows in found])
    for number, ((difference, rows), points) in enumerate(zip(found, places, strict=True), 1):
        name = f"apart_{number}" if difference.is_kept else f"merged_{number}"
        if difference.is_kept:
            codes[rows] = number
            names.append(name)
        table += _rows_of(name, difference, rows, points, fit)
    return pd.Categorical.from_codes(codes, names), pd.DataFrame(table, columns=COLUMNS)


def _rows_of(
    name: str, difference: Difference, rows: np.ndarray, points: np.ndarray, fit: Fit
) -> list[tuple]:
    cells = fit.cells
    sides = (
        ", ".join(cells.batch_names[one] for one in side)
        for side in (difference.batches, difference.others)
    )
    typical = rows[squared_lengths(points - points.mean(axis=0)).argmin()]
    deviation = np.sqrt(difference.noise + fit.plan.settings.scatter)
    scores = sure_folds(difference.folds, difference.noise) / deviation
    measured = scores[difference.noise < 1]
    changed_share = np.count_nonzero(np.abs(measured) > 2) / max(len(measured), 1)
    spread = np.sqrt(max(difference.excess, 0)) / np.log(2)
    head = name, str(difference.kind), len(rows), *sides, typical, changed_share, spread
    # A gene must differ beyond the technical effect, and in the same direction in plain counts.
    agreement = scores * difference.plain_folds / deviation
    leading = np.argsort(-agreement, kind="stable")[
        : np.clip((agreement > 0).sum(), 1, GENES_LISTED)
    ]
    folds = difference.log_fold_changes[leading] / np.log(2)
    return [
        (*head, *pair) for pair in zip(cells.genes[fit.plan.genes[leading]], folds, strict=True)
    ]
