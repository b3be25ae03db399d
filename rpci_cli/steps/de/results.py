"""One table from the comparisons of `de` or `markers`, and a line about each."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from rpci_cli.core.de.comparison import Untestable
from rpci_cli.formats import keys
from rpci_cli.options.de import GeneTestOptions
from rpci_cli.runtime.errors import DataError
from rpci_cli.runtime.messages import log
from rpci_cli.steps.de.inputs import Experiment

WITHIN = "within"
MAX_LINES = 50


@dataclass(frozen=True)
class GeneTests:
    table: pd.DataFrame  # indexed by the genes' positions
    test: str
    compares: str  # "samples" or "cells"
    sizes: tuple[Any, Any]  # of those; per gene, where the genes have different sides
    design: str  # in words
    confounded_with: Sequence[str]
    columns: Mapping[str, Any] = field(default_factory=dict)  # that name the comparison

    @classmethod
    def of_cells(
        cls,
        table: pd.DataFrame,
        test: str,
        sizes: tuple[int, int],
        adjusted_for: Sequence[str] = (),
        confounded_with: Sequence[str] = (),
    ) -> "GeneTests":
        design = f"{sizes[0]} against {sizes[1]} cells"
        design += f", adjusted for {' and '.join(adjusted_for)}" if adjusted_for else ""
        return cls(table, test, "cells", sizes, design, confounded_with)


def join_results(
    experiment: Experiment,
    results: Iterable[tuple[str, GeneTests | Untestable]],
    key: str,
    options: GeneTestOptions,
    arrange: Callable[[pd.DataFrame], pd.DataFrame],
    subject: Callable[[str], str],
) -> pd.DataFrame:
    """`key` names the column of the results' labels, and `arrange` orders each one's rows.

    `subject` says what was to be tested for a label.
    """
    tables: dict[str, pd.DataFrame] = {}
    skipped = []
    for label, result in results:
        if isinstance(result, Untestable):
            skipped.append(f"{subject(label)}: {result}.")
            continue
        table = _finish(result, experiment.expression.cells.genes, options)
        if len(tables) < MAX_LINES:
            _describe(label, result, table["significant"])
        tables[label] = arrange(table)
    if not tables:
        raise DataError("\n".join([f"Nothing in {experiment.name} can be tested.", *skipped[:5]]))
    if len(tables) > MAX_LINES:
        log.info("And so on, for %d more.", len(tables) - MAX_LINES)
    for line in skipped:
        log.warning("Skipping %s", line)
    table = pd.concat(tables.values(), ignore_index=True)
    codes = np.repeat(np.arange(len(tables)), list(map(len, tables.values())))
    is_unreplicated = table["design"].str.startswith("1 against 1 samples")
    if is_unreplicated.all() and not options.sample_key:
        log.info("No replicates were found. If a column holds them, name it with --sample-key.")
    warn_if_confounded(table)
    table.insert(1, key, pd.Categorical.from_codes(codes, list(tables)))
    return table


def stack_answers(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The columns that only some kinds of comparison have come last."""
    table = pd.concat(tables, ignore_index=True)
    table[WITHIN] = pd.Categorical(table[WITHIN], list(table[WITHIN].unique()))
    extra = table.columns.str.match("log2fc_|level_[ab]$")
    return table[[*table.columns[~extra], *table.columns[extra]]]


def warn_if_confounded(table: pd.DataFrame) -> None:
    if confounded := [own for own in table["confounded_with"].unique() if own]:
        log.warning(
            "The sides are confounded with %s: no test can tell its effect from theirs. "
            "The column confounded_with says where.",
            max(confounded, key=len),
        )


def _finish(result: GeneTests, genes: np.ndarray, options: GeneTestOptions) -> pd.DataFrame:
    table = result.table
    table.insert(0, keys.GENE, genes[table.index])
    significant = (table["padj"] < options.max_padj) & (table["log2fc"].abs() > options.min_log2fc)
    return table.assign(
        significant=significant,
        test=result.test,
        compares=result.compares,
        n_a=result.sizes[0],
        n_b=result.sizes[1],
        **result.columns,
        design=result.design,
        confounded_with=", ".join(result.confounded_with),
    )


def _describe(label: str, result: GeneTests, significant: pd.Series) -> None:
    log.info(
        "%s: %s, %s. %d of %d genes are significant.",
        *(label, result.test, result.design, significant.sum(), len(significant)),
    )
