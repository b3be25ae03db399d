"""The cells that one figure shows, and the groups that it puts them in."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from rpci_cli.formats import keys
from rpci_cli.formats.columns import parts_of
from rpci_cli.formats.dataset.batches import select_cells
from rpci_cli.options.plot import PlotOptions
from rpci_cli.reporting.colours import Groups
from rpci_cli.runtime.errors import DataError, UsageError, nearest
from rpci_cli.runtime.messages import log
from rpci_cli.steps.shared.analysis import Analysis
from rpci_cli.steps.shared.cell_sample import CellSample
from rpci_cli.study.study import Study

MAX_SIDE_BY_SIDE = 48


def groups_of(analysis: Analysis, wanted: str, flag: str | None = None) -> Groups:
    """A column of all the cells, whose labels have these colours in every figure."""
    study = analysis.study
    if wanted == keys.BATCH:
        key, labels = analysis.options.batch_key or wanted, analysis.batch
    else:
        key, labels = study.column_key(wanted, flag), study.groups(wanted, flag)
    return Groups.of(wanted if wanted == keys.BATCH else key, labels, study.annotations.colors(key))


def one_group(n_cells: int) -> Groups:
    return Groups.of("", pd.Categorical.from_codes(np.zeros(n_cells, np.int8), ["all cells"]))


def find_names(wanted: list[str], names: list[str], where: str, flag: str) -> list[str]:
    """Each as it is spelled among `names`, or as the one name that differs only in case."""
    found = []
    for word in wanted:
        for part in [word] if word in names else map(str.strip, word.split(",")):
            alike = [name for name in names if name.lower() == part.lower()]
            if part not in names and len(alike) != 1:
                raise DataError(f"{where} has no '{part}' for {flag}. {nearest(part, names)}")
            found.append(part if part in names else alike[0])
    return list(dict.fromkeys(found))


@dataclass
class View:
    sample: CellSample  # of the whole study
    options: PlotOptions

    @property
    def study(self) -> Study:
        return self.sample.study

    @cached_property
    def selected(self) -> np.ndarray:
        obs, wanted = self.study.annotations.obs, self.options.select
        return select_cells(obs, wanted, self.study.name) if wanted else np.ones(len(obs), bool)

    @cached_property
    def selected_sample(self) -> CellSample:
        """As if the study had no other cells."""
        if self.selected.all():
            return self.sample
        whole = self.study.dataset
        part = Study.of(replace(whole, annotations=whole.annotations.without_matrices()))
        every_gene = np.ones(len(whole.cells.genes), bool)
        part.keep(self.selected, every_gene)
        return CellSample.of(part, self.options)

    def groups(self, wanted: str, flag: str | None = None) -> Groups:
        return groups_of(self.sample.analysis, wanted, flag)

    @property
    def labels(self) -> Groups:
        return self.groups(self.sample.label_key)

    @cached_property
    def within(self) -> Groups | None:
        """The groups of the column that --within names, or else the labels that it names."""
        wanted, obs = self.options.within, self.study.annotations.obs
        if not wanted:
            return None
        if len(wanted) == 1 and parts_of(obs, wanted[0]):
            return self.groups(wanted[0], "--within")
        groups = self.groups(self.options.group_key) if self.options.group_key else None
        if not groups or not set(wanted) <= set(groups.names):
            groups = self.labels
        where = f"{self.study.name} has no such column, and its column '{groups.title}'"
        return groups.only(find_names(wanted, groups.names, where, "--within"))

    def rows_and_split(self, default_key: str | None = None) -> tuple[Groups, Groups | None]:
        """With --within, the groups to compare stand side by side in each of its rows."""
        options = self.options
        key = options.group_key or default_key
        compared = self.groups(key, "--group-key") if key else None
        split = self.groups(options.split_by, "--split-by") if options.split_by else None
        if not self.within:
            return compared or self.labels, split
        if not options.group_key or not compared or compared.title == self.within.title:
            return self.within, split
        if split:
            raise UsageError(
                "--within, --group-key and --split-by name three columns, and a figure has room "
                "for two. Leave one out, or choose cells with --select."
            )
        return self.within, compared

    def rows_with(self, *groups: Groups | None) -> np.ndarray:
        """The selected cells that have a label in each of these."""
        kept = self.selected.copy()
        for one in filter(None, groups):
            if one is not self.within and (n := (kept & (one.codes < 0)).sum()):
                log.info("%d cells have no %s, and are left out.", n, one.title)
            kept &= one.codes >= 0
            if not kept.any():
                raise DataError(
                    f"None of the chosen cells of {self.study.name} has a label in '{one.title}'. "
                    "Name another column, or select other cells."
                )
        return np.flatnonzero(kept)


def check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise UsageError(
            f"The figure would have {count:,} {what}, and the limit is {limit:,}. Name fewer, or "
            "choose cells with --select."
        )
