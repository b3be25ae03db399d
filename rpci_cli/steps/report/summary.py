"""The findings in a few sentences, for a reader who knows nothing of the run."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from rpci_cli.formats import keys
from rpci_cli.reporting.dot_plots import SIGNIFICANT
from rpci_cli.reporting.page import Bullets, Section
from rpci_cli.runtime.errors import listing
from rpci_cli.steps.plot.tables import WITHIN
from rpci_cli.steps.report.cautions import untested
from rpci_cli.steps.report.findings import Findings, by_comparison, first
from rpci_cli.steps.report.words import (
    counted,
    design_of,
    directions,
    joined,
    level_of,
    named,
    one_of,
    part_of,
    percent,
    spoken,
    threshold_of,
)
from rpci_cli.study.tables import selection_in

GENES_NAMED, SETS_NAMED, GROUPS_NAMED = 6, 3, 6
MAX_COMPARISONS, SIDES_NAMED, PLACES_NAMED = 8, 4, 2
NOTABLE_SHARE = 0.01


def summary_section(found: Findings) -> Section:
    section = Section("Findings", [_cells(found)])
    tables = {"genes": found.tests, "sets": found.sets, "shares": found.shares}
    parts = {kind: dict(by_comparison(table)) for kind, table in tables.items()}
    names = list(dict.fromkeys([*parts["genes"], *parts["shares"]]))
    for name in names[:MAX_COMPARISONS]:
        tests, sets, shares = (own.get(name) for own in parts.values())
        main, points = tests if tests is not None else shares, []
        if tests is not None:
            points += _genes(found, tests) + (
                [_sets(sets, first(tests, keys.WITHIN_KEY))] if sets is not None else []
            )
        if shares is not None:
            points += [_shares(found, shares, design_of(main)), *_on_one_side(found, shares)]
        section.parts += [_question(main), Bullets(points)]
    if len(names) > MAX_COMPARISONS:
        section.parts.append(f"{len(names) - MAX_COMPARISONS} more comparisons follow below.")
    if not names:
        section.parts.append("No comparison of conditions is in this report.")
    return section


def _cells(found: Findings) -> str:
    samples, labels = found.samples.samples, found.labels
    text = f"{len(labels.labels):,} cells from {counted(len(found.samples), 'sample')}"
    if len(samples.conditions.names) > 1:
        sizes = samples.conditions.labels.value_counts()
        parts = (f"{n} of {named(name, samples.conditions.title)}" for name, n in sizes.items())
        text += f" ({listing(parts, 8)})"
    text += f" fall into {counted(len(found.clusters.names), 'cluster')}."
    if labels.title == found.clusters.title:
        return text + " They have not been given names of cell types."
    sizes = labels.labels.value_counts().sort_values(ascending=False, kind="stable")
    known = sizes[sizes.index.str.lower() != "unknown"]
    shares = (f"{name} ({percent(n / len(labels.labels))})" for name, n in known.items())
    kinds = counted(len(known), one_of(labels.title))
    text += f" The cells are labelled as {kinds}: {listing(shares, 8)}." * bool(len(known))
    if n_unnamed := len(labels.labels) - known.sum():
        text += f" {percent(n_unnamed / len(labels.labels))} of the cells are unidentified."
    return text


def _question(rows: pd.DataFrame) -> str:
    name, kind, column = (first(rows, key) for key in (keys.COMPARISON, keys.KIND, keys.GROUP_KEY))
    side_a, side_b = first(rows, keys.SIDE_A), first(rows, keys.SIDE_B)
    match kind:
        case "contrast":
            text = f"{side_a} was compared with {side_b}"
            text = f"By {spoken(column)}, {text}" if column else text
        case "trend":
            text = f"A trend in {column} was tested"
        case "levels":
            text = f"All levels of {column} were compared at once"
        case "interaction":
            response, _, across = name.partition(": ")
            text = f"The response ({response}) was compared across {across}"
        case _:
            text = "Two groups" + f" of {column}" * bool(column) + " were compared"
    if within := first(rows, keys.WITHIN_KEY):
        text += f", within each {one_of(within)}"
    if design := design_of(rows):
        text += f". The design: {design}"
    text += "." + selection_in(rows)
    if cause := max(set(rows.get("confounded_with", [""])), key=lambda own: (len(own), own)):
        text += f" The comparison is confounded with {cause}: see the cautions."
    return text


def _genes(found: Findings, tests: pd.DataFrame) -> list[str]:
    changed, n_genes = tests[tests["significant"]], tests[keys.GENE].nunique()
    rule = f" (with {threshold_of(tests)})" * bool(threshold_of(tests))
    skipped = [f"Not tested: {names}." for names in [untested(found, tests)] if names]
    if changed.empty:
        return [f"None of the {n_genes:,} tested genes differs significantly{rule}.", *skipped]
    n_changed, groups = changed[keys.GENE].nunique(), tests[WITHIN].unique()
    text = f"{n_changed:,} of {n_genes:,} tested genes differ{'s' * (n_changed == 1)}"
    text += f" in at least one {part_of(tests)}" * (len(groups) > 1) + rule
    sizes = changed[WITHIN].value_counts(sort=False).sort_values(ascending=False, kind="stable")
    if (key := first(tests, keys.WITHIN_KEY)) or len(groups) > 1:
        n_named = GROUPS_NAMED + (len(sizes) == GROUPS_NAMED + 1)  # as short as "1 more"
        parts = [f"{n:,} in {named(name, key)}" for name, n in sizes[:n_named].items()]
        parts += [f"some in {len(sizes) - n_named} more"] * (len(sizes) > n_named)
        text += f": {joined(parts, len(parts))}"
        if unchanged := [named(name, key) for name in groups if name not in sizes]:
            text += f". None was found in {joined(unchanged, GROUPS_NAMED, 'or')}"
    return [
        f"{text}.",
        f"Top genes, {_by_side(changed, keys.GENE, 'log2fc', GENES_NAMED, key, len(sizes) > 1)}.",
        *skipped,
    ]


def _sets(sets: pd.DataFrame, key: str) -> str:
    if (changed := sets[sets["padj"] < SIGNIFICANT]).empty:
        return f"No gene set is significant, of {sets[keys.GENE_SET].nunique():,} tested."
    says_where = sets[WITHIN].nunique() > 1
    return (
        f"Top gene sets, {_by_side(changed, keys.GENE_SET, 'score', SETS_NAMED, key, says_where)}."
    )


def _by_side(
    changed: pd.DataFrame, names: str, effect: str, top: int, key: str, says_where: bool
) -> str:
    """On each side, those that changed in the most groups of `key`, then the most significant."""
    parts = []
    changed = changed.sort_values(effect, key=lambda own: own < 0, kind="stable")  # side A first
    sides = directions(changed, effect)
    commonest = sides.isin(sides.value_counts().index[:SIDES_NAMED])
    for side, own in changed[commonest].groupby(sides[commonest], sort=False):
        evidence = (-np.log10(own["padj"].clip(1e-300))).groupby(own[names], sort=False)
        ranked = evidence.agg(["size", "sum"]).sort_values(["size", "sum"], ascending=False)
        by_place: dict[str, list[str]] = {}
        for name in ranked.index[:top]:
            place = _where(own[WITHIN][own[names] == name].unique(), key) * says_where
            by_place.setdefault(place, []).append(name)
        lists = (
            joined(own, top) + f" ({'each ' * (len(own) > 1)}in {at})" if at else listing(own)
            for at, own in by_place.items()
        )
        parts.append(f"{side}: {listing(lists)}")
    return "; ".join(parts)


def _where(groups: Sequence[str], key: str) -> str:
    if len(groups) > PLACES_NAMED:
        return counted(len(groups), one_of(key) if key else "group")
    return joined((named(name, key) for name in groups), PLACES_NAMED)


def _on_one_side(found: Findings, shares: pd.DataFrame) -> Iterator[str]:
    """With few samples, even a label that one side lacks altogether may not be significant."""
    if first(shares, keys.KIND) != "contrast" or shares[WITHIN].nunique() > 1:
        return
    for end, other in ("ab", "ba"):
        own = shares[(shares[f"share_{other}"] == 0) & ~shares["significant"]]
        if (share := own[f"share_{end}"].sum()) >= NOTABLE_SHARE:
            column = first(own, keys.GROUP_KEY)
            side, lacking = (named(first(own, f"side_{one}"), column) for one in (end, other))
            names = listing(named(name, found.counted.title) for name in own[keys.LABEL])
            yield (
                f"Seen in {side} and absent from {lacking}, but not significant: {names} "
                f"({percent(share)} of an average sample's cells)."
            )


def _shares(found: Findings, shares: pd.DataFrame, design_said: str) -> str:
    lead = "Composition" + f" ({design_of(shares)})" * (design_of(shares) != design_said)
    kind = one_of(found.counted.title)
    if (changed := shares[shares["significant"]].sort_values("padj", kind="stable")).empty:
        if "ambiguous" in shares and shares["ambiguous"].astype(str).str.lower().eq("true").any():
            return f"{lead}: shares differ, but no one {kind} is shown to have changed."
        return f"{lead}: no {kind} has a significantly different share."
    parts, column = [], first(shares, keys.GROUP_KEY)
    words = changed.assign(a=level_of(changed, "a"), b=level_of(changed, "b"))
    for _, row in words.assign(direction=directions(changed, "log2fc")).iterrows():
        name = named(row[keys.LABEL], found.counted.title)
        name += f" in {row[WITHIN]}" * (shares[WITHIN].nunique() > 1)
        if row[keys.KIND] in ("contrast", "trend", "levels"):
            ends = (f"{percent(row[f'share_{end}'])} in {named(row[end], column)}" for end in "ab")
            parts.append(f"{name}, {' against '.join(ends)}")
        else:
            parts.append(f"{name}, {row['direction']}")
    rest = f"; and {len(parts) - GROUPS_NAMED} more" * (len(parts) > GROUPS_NAMED)
    return f"{lead} differs significantly: {'; '.join(parts[:GROUPS_NAMED])}{rest}."
