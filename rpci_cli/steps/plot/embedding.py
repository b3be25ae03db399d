"""`--kind embedding`."""

import numpy as np

from rpci_cli.formats import keys
from rpci_cli.reporting.drawing.sheet import Sheet
from rpci_cli.reporting.embedding import Colouring, Layout, Numbers, embedding_figure
from rpci_cli.runtime.errors import DataError
from rpci_cli.runtime.messages import log
from rpci_cli.steps.plot.features import Features
from rpci_cli.steps.plot.view import MAX_SIDE_BY_SIDE, View, check_count
from rpci_cli.study.result import ResultKind

LAYOUT_NAMES = {"X_umap": "UMAP", "X_tsne": "t-SNE"}
MAX_PANELS = 120


def draw_embedding(view: View) -> Sheet:
    options = view.options
    split = view.groups(options.split_by, "--split-by") if options.split_by else None
    usual = [] if options.color else [keys.BATCH] * (not split) + [view.sample.label_key]
    features, chosen = Features.find(view.study, options.color or usual), view.rows_with(split)
    n_parts = len(split[chosen].names) if split else 1
    check_count(n_parts, MAX_SIDE_BY_SIDE, "groups side by side")
    check_count(n_parts * len(features.names), MAX_PANELS, "panels")
    layout, rows = _find_layout(view)
    if not (shown := np.isin(rows, chosen)).any():
        raise DataError(
            f"{view.study.name} has no layout of all its cells, and the sample has none of those "
            "selected. Run `rpci embed` first, or raise --max-cells."
        )
    numbers = features.per_cell(rows)
    colourings: list[Colouring] = [
        Numbers(name, numbers[at], features.unit(at)) if at in numbers else view.groups(name)[rows]
        for at, name in enumerate(features.names)
    ]
    return embedding_figure(layout, colourings, shown, split and split[rows])


def _find_layout(view: View) -> tuple[Layout, np.ndarray]:
    """And the cells that it has. It is the same whichever of them are selected."""
    options, study, sample = view.options, view.study, view.sample
    key = options.basis and study.obsm_key(options.basis)
    if not key and not options.before:
        key = study.layout_key(sample.analysis.key, ResultKind.UMAP, ResultKind.TSNE)
    if not key:
        if len(sample.rows) < len(view.selected):
            log.info("Laying out a sample of %d cells. --max-cells raises it.", len(sample.rows))
        points = sample.layout_before() if options.before else sample.layout_after
        return Layout(points, "UMAP"), sample.rows
    if (points := study.coordinates(key)).shape[1] < 2:
        raise DataError(f"obsm['{key}'] of {study.name} has one column. Name another --basis.")
    return Layout(points[:, :2], LAYOUT_NAMES.get(key, key)), np.arange(len(points))
