"""`rpci de`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rpci_cli.core.de.comparison import Untestable
from rpci_cli.core.de.effect import Kind
from rpci_cli.formats import keys
from rpci_cli.options.de import DeOptions
from rpci_cli.runtime.messages import log
from rpci_cli.steps.de.effects import check_test, compare_effect
from rpci_cli.steps.de.engine import compare
from rpci_cli.steps.de.inputs import Experiment, open_experiment
from rpci_cli.steps.de.questions import Question, find_questions
from rpci_cli.steps.de.results import WITHIN, GeneTests, join_results, stack_answers
from rpci_cli.steps.shared.step import Outputs, Step
from rpci_cli.study.genes import with_other_names
from rpci_cli.study.study import Study
from rpci_cli.study.tables import stamp_groups


def de(study: Study, options: DeOptions) -> Outputs:
    questions, tables = find_questions(study, options), []
    key = study.column_key(options.group_key)
    experiments = [
        open_experiment(study, options, options.test, key, question.compared)
        for question in questions
    ]
    for question, experiment in zip(questions, experiments, strict=True):
        check_test(question, experiment)
    for question, experiment in zip(questions, experiments, strict=True):
        log.info("Testing %s.", question.name)
        run = _compare_sides if question.effect.kind is Kind.CONTRAST else compare_effect
        results = run(study, experiment, question, options)
        table = join_results(
            experiment, results.items(), WITHIN, options, _surest_first, question.subject
        )
        tables.append(stamp_groups(table, WITHIN, study, question.within, key, options.select))
    thresholds = {keys.MAX_PADJ: options.max_padj, keys.MIN_LOG2FC: options.min_log2fc}
    table = stack_answers([table.assign(**thresholds) for table in tables])
    if (table["compares"] == "cells").any():
        log.warning(
            "Comparing cells treats them as replicates, so these p-values describe only the "
            "samples at hand. The default, --test auto, compares samples."
        )
    return {"output": with_other_names(table, study.dataset)}


def _compare_sides(
    study: Study, experiment: Experiment, question: Question, options: DeOptions
) -> dict[str, GeneTests | Untestable]:
    results = compare(experiment, *question.strata(study), question.effect.level > 0, options)
    names = question.columns(list(question.labels.values()))
    return {
        label: replace(result, columns=names) if isinstance(result, GeneTests) else result
        for label, result in results.items()
    }


def _surest_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.take(np.lexsort([-table["score"].abs(), table["pval"]]))


COMMAND = Step(de)
