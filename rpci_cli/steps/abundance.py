"""`rpci abundance`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rpci_cli.core.abundance.labels import Abundances, compare_labels
from rpci_cli.core.de.comparison import Untestable
from rpci_cli.core.de.study_design import StudyDesign
from rpci_cli.core.de.widest import WidestPair
from rpci_cli.formats import keys
from rpci_cli.options.abundance import AbundanceOptions
from rpci_cli.runtime.errors import DataError, UsageError, listing, nearest
from rpci_cli.runtime.messages import log
from rpci_cli.steps.de.questions import Question, extra_columns, find_questions
from rpci_cli.steps.de.replication import find_replication
from rpci_cli.steps.de.results import WITHIN, stack_answers, warn_if_confounded
from rpci_cli.steps.shared.inputs import open_metadata
from rpci_cli.steps.shared.step import Outputs, Step
from rpci_cli.study.study import Study
from rpci_cli.study.tables import stamp_groups, stamp_labels

MAX_LABELS = 500


def abundance(study: Study, options: AbundanceOptions) -> Outputs:
    key, group_key = _label_key(study, options), study.column_key(options.group_key, "--group-key")
    labels, tables = study.groups(key, "--label-key", MAX_LABELS), []
    for name in set(options.steady).difference(labels.categories):
        raise DataError(
            f"The column '{key}' of {study.name} has no value '{name}' for --steady. "
            + nearest(name, labels.categories)
        )
    if unlabelled := labels.isna().sum():
        log.warning("Leaving out %d cells that lack a value of '%s'.", unlabelled, key)
    for question in find_questions(study, options):
        log.info("Testing the shares of %s: %s.", key, question.name)
        labelled = replace(question, compared=question.compared & (labels.codes >= 0))
        table = _answer(study, labelled, labels, options).assign(label_key=key)
        tables.append(
            stamp_groups(table, WITHIN, study, question.within, group_key, options.select)
        )
    warn_if_confounded(table := stack_answers(tables))
    return {"output": stamp_labels(table, study, key)}


def _label_key(study: Study, options: AbundanceOptions) -> str:
    if (key := study.types_or_clusters_key(options.label_key)) is None:
        raise DataError(
            f"{study.name} has neither cell types nor clusters. Run `rpci annotate` or "
            "`rpci cluster` first, or name a column with --label-key."
        )
    for option, column in options.columns():
        if option not in ("label_key", "select") and study.column_key(column) == key:
            raise UsageError(
                f"'{key}' holds the labels whose shares are tested, so it can't be the "
                f"--{option.replace('_', '-')} too. Name another column for one of them."
            )
    return key


def _answer(
    study: Study, question: Question, labels: pd.Categorical, options: AbundanceOptions
) -> pd.DataFrame:
    replication = find_replication(study, options, options.group_key, question.compared)
    tables, skipped = [], []
    for within, cells, design in question.designs(study, replication, options):
        try:
            if isinstance(design, Untestable):
                raise design
            own = labels[cells[design.kept]].remove_unused_categories()
            steady = own.categories.isin(options.steady) if options.steady else None
            if steady is not None and not steady.any():
                raise Untestable("it has no cell with a label that --steady names")
            found = compare_labels(design, own.codes, steady)
        except Untestable as cause:
            skipped.append(f"{question.subject(within)}: {cause}.")
            continue
        tables.append(_table(question, within, design, own.categories, found, options.max_padj))
        if found.reference.rivals:
            tables[-1] = _without_ambiguous(tables[-1], *found.reference.rivals)
        _describe(within, tables[-1])
    if not tables:
        raise DataError("\n".join([f"Nothing in {study.name} can be tested.", *skipped[:5]]))
    for line in skipped:
        log.warning("Skipping %s", line)
    return pd.concat(tables, ignore_index=True)


def _table(
    question: Question,
    within: str,
    design: StudyDesign,
    labels: pd.Index,
    found: Abundances,
    max_padj: float,
) -> pd.DataFrame:
    outcome, sides = found.outcome, question.sides_of(design.effect)
    assert outcome.slopes is not None
    pair, padj = WidestPair.of(outcome.slopes), outcome.adjusted()
    share_a, share_b = pair.pick(found.shares)
    n_a, n_b = np.array(design.sizes)[[pair.a, pair.b]]
    columns = {
        keys.LABEL: labels,
        "log2fc": pair.log2fc,
        "pval": outcome.pval,
        "padj": padj,
        "share_a": share_a,
        "share_b": share_b,
        "significant": padj < max_padj,
        "score": np.copysign(outcome.score, pair.log2fc),
        "in_reference": found.reference.labels,
        "ambiguous": False,
        WITHIN: within,
        "n_a": n_a,
        "n_b": n_b,
        **question.columns(sides),
        "design": outcome.design + question.describe(sides),
        "confounded_with": ", ".join(outcome.confounded_with),
    }
    return pd.DataFrame(columns | extra_columns(design.effect, sides, pair))


def _without_ambiguous(table: pd.DataFrame, one: np.ndarray, other: np.ndarray) -> pd.DataFrame:
    """If these two sets of labels differ, the finding is about the pair, and about no label."""
    either, labels = one | other, table[keys.LABEL]
    if not table["significant"][either].any():
        return table
    finding = (
        f"; {listing(labels[one])} changed relative to {listing(labels[other])} "
        f"(padj {table['padj'][either].min():.2g}), and shares can't say which side did"
    )
    return table.assign(
        **{name: table[name].mask(either) for name in ("pval", "padj", "score")},
        significant=table["significant"] & ~either,
        ambiguous=either,
        design=table["design"] + finding,
    )


def _describe(within: str, table: pd.DataFrame) -> None:
    changed = table[keys.LABEL][table["significant"]]
    log.info("%s: %s. Significant: %s.", within, table["design"][0], listing(changed) or "none")
    if table["ambiguous"].any():
        log.warning(
            "%s: shares differ, but no majority of the labels keeps its proportions, so %s have "
            "no p-value. To test them, name a label that is known not to change with --steady.",
            *(within, listing(table[keys.LABEL][table["ambiguous"]])),
        )


COMMAND = Step(abundance, open_metadata, normalizes=False)
