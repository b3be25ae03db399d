"""The report's sections on what changed: genes, and sets of genes."""

import pandas as pd

from rpci_cli.formats import keys
from rpci_cli.reporting.dot_plots import SIGNIFICANT
from rpci_cli.reporting.page import Heading, Section, Table, picture
from rpci_cli.runtime.errors import listing
from rpci_cli.steps.plot.tables import MAX_VOLCANOES, WITHIN, sets_of, volcanoes_of
from rpci_cli.steps.report.findings import Findings, by_comparison, first
from rpci_cli.steps.report.words import design_of, directions, heading, part_of, threshold_of
from rpci_cli.study.tables import selection_in

GENES_LISTED, SETS_LISTED, SETS_DRAWN = 8, 5, 30
MAX_GROUPS_DRAWN, MAX_SIDES = 60, 3


def genes_section(found: Findings) -> Section:
    section, room = Section("Differential expression"), MAX_VOLCANOES
    for name, tests in by_comparison(found.tests):
        section.parts += [Heading(name)] * bool(name) + [Table(_genes_table(tests))]
        section.parts += filter(None, [selection_in(tests)])
        if "level_a" in tests and (tests["level_a"] != "").any():
            section.parts.append(
                "Among several levels, a gene's fold change is between its highest and its lowest. "
                "It is positive where the highest comes later in the design's list."
            )
        counts = tests[WITHIN][tests["significant"]].value_counts(sort=False)
        groups = counts.sort_values(ascending=False, kind="stable").index
        if len(groups) > room:
            section.parts.append(f"{len(groups)} groups have such genes, and {room} are drawn.")
        if room and len(groups):
            figure = volcanoes_of(tests[tests[WITHIN].isin(groups[:room])])
            section.parts.append(picture(figure, "Each gene's fold change and significance"))
        room = max(room - len(groups), 0)
    if section.parts:
        text = "Tables list the most significant genes first. In the volcano plots, each dot is a "
        text += "gene, and the significant ones are coloured"
        text += f": those with {rule}." if (rule := threshold_of(found.tests)) else "."
        if found.tests[WITHIN].nunique() > 1:
            part = part_of(found.tests)
            text += f" A {part} without any has no plot."
            if first(found.tests, "compares") == "samples":
                text += f" A sample with too few cells in a {part} is left out of its test."
        section.parts.insert(0, text)
    return section


def _genes_table(tests: pd.DataFrame) -> pd.DataFrame:
    within, rows = first(tests, keys.WITHIN_KEY), []
    changed = tests[tests["significant"]].sort_values("padj", kind="stable")
    sides = directions(changed, "log2fc") if len(changed) else changed[WITHIN]
    best = changed[keys.GENE].groupby([changed[WITHIN], sides]).agg(list).to_dict()
    columns = sides[changed["log2fc"].sort_values(ascending=False).index].unique()  # A first
    for name, genes in tests.groupby(WITHIN, sort=False):
        row = {heading(within) or "Within": name} if within or len(genes) < len(tests) else {}
        row["Design"] = design_of(genes, with_replicates=False)
        if not row["Design"] and {"compares", "n_a", "n_b"} <= set(genes):
            row["Design"] = "{n_a} against {n_b} {compares}".format(**genes.iloc[0])
        row |= {"Genes tested": len(genes), "Significant": genes["significant"].sum()}
        lists = {side: listing(best.get((name, side), [])[:GENES_LISTED]) for side in columns}
        if len(columns) <= MAX_SIDES:
            row |= {side[0].upper() + side[1:]: names for side, names in lists.items()}
        else:
            own = (f"{side}: {names}" for side, names in lists.items() if (name, side) in best)
            row["Genes"] = "; ".join(own)
        rows.append(row)
    return pd.DataFrame(rows)


def sets_section(found: Findings) -> Section:
    section = Section("Gene sets")
    for name, sets in by_comparison(found.sets):
        section.parts += [Heading(name)] * bool(name)
        changed = sets[sets["padj"] < SIGNIFICANT].sort_values("padj", kind="stable")
        n_sets, n_groups = sets[keys.GENE_SET].nunique(), sets[WITHIN].nunique()
        section.parts.append(
            f"Of {n_sets:,} gene sets, {changed[keys.GENE_SET].nunique():,} had an adjusted p "
            f"below {SIGNIFICANT}{f' in at least one {part_of(sets)}' * (n_groups > 1)}."
        )
        if changed.empty:
            continue
        if 1 < n_groups <= MAX_GROUPS_DRAWN:
            figure = sets_of(sets, min(max(SETS_DRAWN // n_groups, 1), SETS_LISTED))
            section.parts.append(picture(figure, "The most significant sets of each group"))
        best = changed.groupby(WITHIN, sort=False).head(SETS_LISTED if n_groups > 1 else SETS_DRAWN)
        folded_as = "The top sets, with their genes" * (1 < n_groups <= MAX_GROUPS_DRAWN)
        section.parts.append(Table(_sets_table(best.sort_index(), n_groups), folded_as=folded_as))
    return section


def _sets_table(sets: pd.DataFrame, n_groups: int) -> pd.DataFrame:
    within = heading(first(sets, keys.WITHIN_KEY)) or "Within"
    table = pd.DataFrame({within: sets[WITHIN], "Set": sets[keys.GENE_SET]})
    table["Direction"] = directions(sets, "score")
    table["Adjusted p"] = sets["padj"]
    if "leading_genes" in sets:
        genes = sets["leading_genes"].str.split(",")
        table["Leading genes"] = [listing(own[:GENES_LISTED]) for own in genes]
    return table if n_groups > 1 else table.drop(columns=within)
