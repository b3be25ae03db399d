"""From the options to the comparisons that they ask for, and what a table calls each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rpci_cli.core.de.comparison import Untestable
from rpci_cli.core.de.design import row_values
from rpci_cli.core.de.effect import Effect, Kind
from rpci_cli.core.de.study_design import StudyDesign
from rpci_cli.core.de.widest import WidestPair
from rpci_cli.formats import keys
from rpci_cli.formats.keys import ALL
from rpci_cli.options.design import DesignOptions
from rpci_cli.runtime.errors import DataError, UsageError, listing
from rpci_cli.steps.de import levels
from rpci_cli.steps.de.replication import Replication
from rpci_cli.study.study import Study

MAX_STRATA = 1000
LATER, EARLIER = "the later level", "the earlier level"


@dataclass(frozen=True)
class Question:
    name: str
    effect: Effect  # of all cells
    compared: np.ndarray  # a mask of the cells that take part
    labels: Mapping[float, str]  # of the effect's levels, or of what an interaction is across
    within: str | None  # the column in each of whose groups it is asked
    unit: str = ""  # of a trend

    def strata(self, study: Study) -> tuple[np.ndarray, list[str]]:
        """Per cell its group of `within`, or -1 if it takes no part; and the groups' names."""
        if not self.within:
            return np.where(self.compared, 0, -1), [ALL]
        groups = study.groups(self.within, "--within", MAX_STRATA)
        return np.where(self.compared, groups.codes, -1), list(groups.categories)

    def designs(
        self, study: Study, replication: Replication, options: DesignOptions
    ) -> Iterator[tuple[str, np.ndarray, StudyDesign | Untestable]]:
        """Each group's name, its cells' positions, and its design or why it has none."""
        stratum, labels = self.strata(study)
        for number, label in enumerate(labels):
            cells = np.flatnonzero((stratum == number) & replication.complete)
            try:
                if not len(cells):
                    raise Untestable("no cell has a value in every column that was named")
                yield label, cells, replication.design(self.effect.select(cells), cells, options)
            except Untestable as cause:
                yield label, cells, cause

    def subject(self, group: str) -> str:
        """Its name, with one group of `within`."""
        return f"{self.name} in {self.within} '{group}'" if self.within else self.name

    def sides_of(self, effect: Effect) -> list[str]:
        """The names of the sides that some of the cells have, with A last."""
        if effect.kind is Kind.TREND:
            return [self.labels[effect.level.min()], self.labels[effect.level.max()]]
        codes = effect.level if effect.across is None else effect.across
        return [self.labels[code] for code in row_values(effect.side, codes)]

    def columns(self, sides: list[str]) -> dict[str, str]:
        side_b, side_a = sides if len(sides) == 2 else (EARLIER, LATER)
        if self.effect.kind is Kind.INTERACTION:
            side_a, side_b = f"the response of {side_a}", f"the response of {side_b}"
        names = {keys.COMPARISON: self.name, keys.KIND: self.effect.kind.value}
        return names | {keys.SIDE_A: side_a, keys.SIDE_B: side_b}

    def describe(self, sides: list[str]) -> str:
        """What the words on the samples leave out."""
        if self.effect.kind is Kind.TREND:
            return f", from {sides[0]} to {sides[1]}{self.unit}"
        return f", among {listing(sides, levels.MAX_LEVELS)}" * (len(self.labels) > 2)


def extra_columns(effect: Effect, sides: list[str], pair: WidestPair) -> dict[str, np.ndarray]:
    """What one fold change can't say of a trend, or of more than two sides."""
    if effect.response is Kind.TREND and len(sides) == 2:
        return {"log2fc_per_unit": pair.log2fc / np.ptp(effect.level)}
    if len(sides) == 2:
        return {}
    names = np.array(sides, object)
    by_level = {f"log2fc_{name}": own for name, own in zip(sides, pair.levels.T, strict=True)}
    return {"level_a": names[pair.a], "level_b": names[pair.b], **by_level}


def find_questions(study: Study, options: DesignOptions) -> list[Question]:
    key = study.column_key(options.group_key, "--group-key")
    within = options.within and study.column_key(options.within, "--within")
    questions = list(_responses(study, key, within, options))
    if options.interaction:
        across = study.column_key(options.interaction, "--interaction")
        if across == key:
            raise UsageError(f"--interaction and --group-key both name '{key}'. Name two columns.")
        crossed = [one for own in questions for one in _interactions(study, own, across, options)]
        # Within each type there is its response, and between them the difference.
        questions = questions * (across == within) + crossed
    return list({question.name: question for question in questions}.values())


def _responses(
    study: Study, key: str, within: str | None, options: DesignOptions
) -> Iterator[Question]:
    pairs, trend, at_once = options.contrast, options.trend, options.all_levels
    if not (pairs or trend or at_once):
        is_along = levels.is_ordered(study, key) or (
            levels.as_quantity_if_plain(study, key) is not None
        )
        is_along = is_along and study.annotations.obs[key].nunique() > 2
        trend = at_once is False or (is_along and trend is None)
        at_once = not trend
    if at_once:
        groups = levels.all_levels(study, key, "Use --trend or --contrast.")
        names = list(groups.categories)
        pairs = [*pairs, (names[1], names[0])] if len(names) == 2 else pairs
    for pair in pairs:
        side, (side_a, side_b) = levels.two_sides(study, key, pair, "--contrast")
        effect = Effect(Kind.CONTRAST, side)
        yield Question(f"{side_a} vs {side_b}", effect, side >= 0, {0: side_b, 1: side_a}, within)
    if trend:
        yield _trend(study, key, within)
    if at_once and len(names) > 2:
        effect, labels = Effect(Kind.LEVELS, groups.codes), _numbered(names)
        yield Question(f"all levels of {key}", effect, groups.codes >= 0, labels, within)


def _trend(study: Study, key: str, within: str | None) -> Question:
    values = levels.trend_values(study, key)
    labels = pd.Series(study.labels(key)).groupby(values).first()
    if not 1 < len(labels) <= levels.MAX_PLACES:
        raise DataError(
            f"The column '{key}' of {study.name} has {len(labels)} distinct numbers, and a trend "
            f"takes 2 to {levels.MAX_PLACES}. Name one whose values belong to whole samples."
        )
    unit = " in even steps" * levels.is_ordered(study, key)
    effect = Effect(Kind.TREND, values)
    return Question(f"trend in {key}", effect, ~np.isnan(values), labels.to_dict(), within, unit)


def _interactions(
    study: Study, response: Question, key: str, options: DesignOptions
) -> Iterator[Question]:
    if response.effect.kind is Kind.LEVELS:
        raise UsageError(
            f"--interaction compares one response, and {response.name} are several. "
            "Choose with --contrast or --trend."
        )

    def crossed(name: str, across: np.ndarray, names: list[str]) -> Question:
        return Question(
            f"{response.name}: {name}",
            replace(response.effect, across=across),
            response.compared & (across >= 0),
            _numbered(names),
            None if response.within == key else response.within,
        )

    for pair in options.between:
        side, (side_a, side_b) = levels.two_sides(study, key, pair, "--between")
        yield crossed(f"{side_a} vs {side_b}", side, [side_b, side_a])
    if not options.between:
        groups = levels.all_levels(study, key, "Choose two with --between.")
        names = list(groups.categories)
        name = f"{names[1]} vs {names[0]}" if len(names) == 2 else f"all levels of {key}"
        yield crossed(name, groups.codes, names)


def _numbered(names: list[str]) -> dict[float, str]:
    return dict(enumerate(names))
