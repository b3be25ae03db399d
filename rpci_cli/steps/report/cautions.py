"""What a reader must know before trusting the findings."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from rpci_cli.formats import keys
from rpci_cli.reporting.page import Bullets, Section, Table
from rpci_cli.runtime.errors import listing
from rpci_cli.steps.plot.tables import WITHIN
from rpci_cli.steps.report.findings import Findings, by_comparison, first
from rpci_cli.steps.report.words import counted, joined, named, percent

FEW_SAMPLES = 3
HEAVY_LOSS = 0.5
GROUPS_NAMED = 30


def cautions_section(
    found: Findings, earlier: Mapping[str, Sequence[str]], own: Sequence[str]
) -> Section:
    """With the warnings of the `earlier` steps that are on record, and the report's `own`."""
    points = [
        *_confounding(found),
        *_of_tests(found, found.tests, "gene expression"),
        *_of_tests(found, found.shares, "composition"),
        *_of_cells(found),
    ]
    section = Section("Cautions", [Bullets(points)] if points else [])
    steps_of: dict[str, list[str]] = {}
    for step, texts in {**earlier, "report": own}.items():
        for text in dict.fromkeys(texts):
            steps_of.setdefault(text, []).append(step)
    if steps_of:
        rows = [(listing(steps), text) for text, steps in steps_of.items()]
        section.parts.append("The analysis gave these warnings to the person who ran it:")
        section.parts.append(Table(pd.DataFrame(rows, columns=["Step", "Warning"])))
    if not earlier:
        section.parts.append("The warnings of steps outside `rpci run` are not on record.")
    return section


def untested(found: Findings, rows: pd.DataFrame) -> str:
    """The groups that one comparison skipped, with the reason where the cells show it."""
    if not (key := found.column(first(rows, keys.WITHIN_KEY))):
        return ""
    groups, tested = found.groups(key), set(rows[WITHIN].unique())
    sides, split = (
        [first(rows, keys.SIDE_A), first(rows, keys.SIDE_B)],
        found.column(first(rows, keys.GROUP_KEY)),
    )
    is_plain = split and first(rows, keys.KIND) == "contrast" and not first(rows, keys.SELECTED)
    sizes = found.cross(groups, found.groups(split)) if split and is_plain else pd.DataFrame()
    by_reason: dict[str, list[str]] = {}
    for name in (name for name in groups.names if name not in tested):
        empty = [side for side in sides if side in sizes and not sizes.loc[name, side]]
        reason = f" (no cells in {' or '.join(empty)})" * bool(empty)
        by_reason.setdefault(reason, []).append(named(name, key))
    return "; ".join(listing(names, GROUPS_NAMED) + reason for reason, names in by_reason.items())


def _confounding(found: Findings) -> Iterator[str]:
    affected: dict[str, dict[str, None]] = {}
    for table in (found.tests, found.shares):
        if "confounded_with" in table:
            pairs = table[["confounded_with", keys.COMPARISON]].drop_duplicates()
            for cause, name in pairs[pairs["confounded_with"] != ""].to_numpy():
                affected.setdefault(cause, {})[name or "The comparison"] = None
    for cause, names in affected.items():
        yield (
            f"{listing(names, 5)}: confounded with {cause}. The compared groups also differ in "
            f"{cause}, which may be the cause of any difference. No test can tell the two apart."
        )


def _of_tests(found: Findings, table: pd.DataFrame, what: str) -> Iterator[str]:
    for name, rows in by_comparison(table):
        subject = f"{name}: the test of {what}" if name else f"The test of {what}"
        if skipped := untested(found, rows):
            yield f"{subject} was skipped in {skipped}."
        if "compares" in rows and (rows["compares"] == "cells").any():
            yield (
                f"{subject} compares cells, not samples, and so overstates its certainty. Take "
                "its genes as leads."
            )
        elif {"n_a", "n_b"} <= set(rows) and first(rows, keys.KIND) != "trend":
            yield from _of_replicates(rows, subject)


def _of_replicates(rows: pd.DataFrame, subject: str) -> Iterator[str]:
    sides = rows[[WITHIN, "n_a", "n_b"]].drop_duplicates().set_index(WITHIN)
    sizes = (
        sides.apply(pd.to_numeric, errors="coerce").min(axis=1).groupby(WITHIN, sort=False).min()
    )
    key = first(rows, keys.WITHIN_KEY)
    for size in range(1, FEW_SAMPLES):
        if len(names := sizes.index[sizes == size]):
            where = f" in {joined((named(name, key) for name in names), GROUPS_NAMED)}" * bool(key)
            text = f"{subject}{where} has only {counted(size, 'sample')} in a condition"
            text += " (several count as one if they have too few cells)" * (size == 1 and bool(key))
            text += ", so it can miss changes"
            yield text + ", and a difference may be one sample's alone" * (size == 1) + "."


def _of_cells(found: Findings) -> Iterator[str]:
    batches, obs = found.batches, found.study.annotations.obs
    if "cells_before_qc" in batches:
        before = batches["cells_before_qc"]
        lost = before - batches["cells_kept"]
        text = f"Quality control removed {lost.sum():,} of {before.sum():,} cells"
        text += f" ({percent(lost.sum() / before.sum())})."
        if len(heavy := batches[keys.BATCH][lost > HEAVY_LOSS * before]):
            text += f" Over half were lost in {listing(heavy)}."
        if lost.any():
            yield text
        if (n := batches["cells_kept"].sum() - len(obs)) > 0:
            yield f"Of the cells that passed quality control, {n:,} are no longer in the analysis."
    flags = obs.get(keys.PREDICTED_DOUBLET)
    if flags is not None and flags.dtype.kind == "b" and (n := int(flags.sum())):
        yield f"{counted(n, 'predicted doublet')} ({percent(n / len(obs))}) stayed in the analysis."
    if unchecked := found.unchecked_for_doublets:
        yield f"Too few cells to look for doublets in: {listing(unchecked)}."
