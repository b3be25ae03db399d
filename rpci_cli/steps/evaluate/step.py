"""`rpci evaluate`."""

from functools import partial

import numpy as np
import pandas as pd

from rpci_cli.core.metrics.scores import (
    BATCH_SCORES,
    LABEL_SCORES,
    EmbeddingScores,
    score_embedding,
)
from rpci_cli.formats import keys
from rpci_cli.options.evaluate import EvaluateOptions
from rpci_cli.runtime.messages import log
from rpci_cli.runtime.session import meanwhile
from rpci_cli.steps.evaluate.gene_metrics import correlation_table, gene_scores
from rpci_cli.steps.shared.cell_sample import CellSample
from rpci_cli.steps.shared.inputs import open_embedding
from rpci_cli.steps.shared.step import Outputs, Step
from rpci_cli.study.study import Study
from rpci_cli.study.tables import stamp_scores

STAGES = ["before", "after"]


def evaluate(study: Study, options: EvaluateOptions) -> Outputs:
    sample = CellSample.of(study, options)
    table, per_label = score_sample(sample)
    if is_circular := study.comes_from_clusters(sample.label_key):
        log.warning(
            "'%s' comes from clusters of the integrated cells, so the scores favour the "
            "integration. For a fair test, give independent labels with --label-key.",
            sample.label_key,
        )
    marked = {keys.LABELS_FROM: "clusters" if is_circular else "input"}
    table, per_label = table.assign(**marked), per_label.assign(**marked)
    table = stamp_scores(table, study, sample.analysis.key, sample.label_key, options.select)
    correlations = {"correlations": correlation_table(sample)} if options.correlations else {}
    return {**correlations, "per_label": per_label, "output": table}


def scores_before(sample: CellSample) -> EmbeddingScores:
    return _scores_of(sample, sample.before)


def scores_after(sample: CellSample) -> EmbeddingScores:
    return _scores_of(sample, sample.after)


def _scores_of(sample: CellSample, points: np.ndarray) -> EmbeddingScores:
    options, hashes = sample.options, sample.analysis.hashes[sample.rows]
    arguments = points, sample.batch, sample.labels, hashes, options.seed, options.max_cells
    return sample.remember(partial(score_embedding, *arguments), "scores", *arguments)


def score_sample(sample: CellSample) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores before and after integration, overall and for each label."""
    sample.look_up_all()
    # A whole scoring beside other work keeps threads busier than its many small jobs do.
    before = meanwhile(partial(scores_before, sample)) if sample.study.has_counts else None
    of_genes = gene_scores(sample) if before else []
    scores = {"after": scores_after(sample)}
    if before:
        scores = {"before": before(), **scores}
    table = pd.DataFrame({stage: found.overall for stage, found in scores.items()}, columns=STAGES)
    if table["after"][list(BATCH_SCORES)].isna().all():
        log.warning("No label of '%s' is in two batches, so mixing has no score.", sample.label_key)
    if table["after"][list(LABEL_SCORES)].isna().all():
        log.warning("'%s' has too few labels or cells for their scores.", sample.label_key)
    rows = [[name, *values] for name, values in table.iterrows()]
    rows += of_genes
    table = pd.DataFrame(rows, columns=["metric", *STAGES]).astype(
        dict.fromkeys(STAGES, np.float64)
    )
    per_label = pd.concat({stage: found.per_label for stage, found in scores.items()})
    per_label = per_label.rename_axis(["stage", "label"]).reset_index()
    return table.round(4).assign(labels=sample.label_key), per_label.round(4)


COMMAND = Step(evaluate, open_embedding)
