"""Numbers, columns and designs as a sentence says them."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from rpci_cli.formats import keys
from rpci_cli.runtime.errors import listing
from rpci_cli.steps.plot.tables import WITHIN, sides_of
from rpci_cli.steps.report.findings import first

# How a table's `design` begins: the samples or cells of one side or two, and the replicates.
SIZES = re.compile(r"(\d+)(?: against (\d+))? (sample|cell)s(?: by ([^,;]+))?")
PARTLY_PAIRED = re.compile(r"partly paired, using the (\d+) pairs")
PAIRED = re.compile(rf"^, (paired|{PARTLY_PAIRED.pattern})")
EXCEPTIONS_NAMED = 4
KNOWN_NOUNS = {"cell type", "cluster", "batch", "donor", "sample", "condition", "state"}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else plural(noun)}"


def plural(noun: str) -> str:
    if noun.startswith("group of "):
        return noun.replace("group", "groups", 1)
    return noun + ("es" if noun.endswith("ch") else "s")


def joined(names: Iterable[str], limit: int, word: str = "and") -> str:
    """As within a sentence: "a, b and c"."""
    names = list(names)
    if not 1 < len(names) <= limit:
        return listing(names, limit)
    return f"{listing(names[:-1], limit)} {word} {names[-1]}"


def percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.095 else f"{share:.0%}"


def spoken(column: str) -> str:
    """The name of a column, as a heading has it. Only a usual one is respelled."""
    plain = column.lower().replace("_", " ").replace("celltype", "cell type")
    return plain if plain in KNOWN_NOUNS else column


def one_of(column: str) -> str:
    """What to call one of a column's groups."""
    return spoken(column) if spoken(column) in KNOWN_NOUNS else f"group of {column}"


def part_of(rows: pd.DataFrame) -> str:
    """What to call one of the groups within which `rows` were tested."""
    key = first(rows, keys.WITHIN_KEY)
    return one_of(key) if key else "group"


def heading(column: str) -> str:
    return spoken(column).capitalize() if spoken(column) in KNOWN_NOUNS else column


def named(name: str, column: str) -> str:
    """A group, with its column if its name is a bare number: "cluster 3", but "B cells"."""
    is_number = re.fullmatch(r"-?[\d.]+", name)
    return f"{spoken(column)} {name}" if is_number and column else name


def directions(rows: pd.DataFrame, effect: str) -> pd.Series:
    """In words, which way each row of one comparison has changed."""
    is_up, column = rows[effect] > 0, first(rows, keys.GROUP_KEY)
    kind = first(rows, keys.KIND)
    if kind == "trend" or not first(rows, keys.SIDE_A):
        return is_up.map(dict(zip((False, True), sides_of(rows), strict=True)))
    side_a, side_b = level_of(rows, "a"), level_of(rows, "b")
    pairs = list(zip(side_a.where(is_up, side_b), side_b.where(is_up, side_a), strict=True))
    lead, column = ("response higher", "") if kind == "interaction" else ("higher", column)
    among_several = side_a.nunique() > 1 or side_b.nunique() > 1 or kind == "levels"
    words = {}
    for high, low in set(pairs):
        words[high, low] = f"{lead} in {named(high, column)}"
        words[high, low] += f" than in {named(low, column)}" * among_several
    return pd.Series([words[pair] for pair in pairs], rows.index, object)


def level_of(rows: pd.DataFrame, end: str) -> pd.Series:
    """Each row's side "a" or "b". Among several levels, they are its highest and lowest."""
    sides = rows[f"side_{end}"]
    sides = sides.map({side: side.removeprefix("the response of ") for side in sides.unique()})
    own = rows.get(f"level_{end}")
    return sides if own is None else own.where(own != "", sides)


def design_of(rows: pd.DataFrame, with_replicates: bool = True) -> str:
    """Of one comparison. Where its groups differ, it has the most samples that any of them has."""
    designs = rows["design"].unique() if "design" in rows else []
    if not (matches := list(filter(None, map(SIZES.match, designs)))):
        return first(rows, "design")
    sizes = np.array([[int(n or 0) for n in match.groups()[:2]] for match in matches])
    if not sizes[:, 1].all():  # some groups have two levels, and others more
        sizes = np.c_[sizes.sum(axis=1), 0 * sizes[:, 1]]
    largest, (n_a, n_b) = matches[sizes.sum(axis=1).argmax()], sizes.max(axis=0).tolist()
    up_to_a, up_to_b = ("up to " if varies else "" for varies in np.ptp(sizes, axis=0))
    text, sides = up_to_a + counted(n_a, largest[3]), rows[[keys.SIDE_A, keys.SIDE_B]]
    column = first(rows, keys.GROUP_KEY) * (first(rows, keys.KIND) != "interaction")
    side_a, side_b = (named(level_of(rows[:1], end).iloc[0], column) for end in "ab")
    if n_b and side_a and sides.nunique().max() == 1:
        text += f" of {side_a} and {up_to_b}{n_b:,} of {side_b}"
    elif n_b:
        text += f" against {up_to_b}{n_b:,}"
    if with_replicates and largest[4] and spoken(largest[4]) != "sample" and sizes.max() > 1:
        text += f", with each {one_of(largest[4])} as a replicate"
    of_groups = rows[[WITHIN, "design"]].drop_duplicates().to_numpy()
    key = first(rows, keys.WITHIN_KEY)
    terms = {named(str(name), key): SIZES.sub("", own, count=1) for name, own in of_groups}
    return text + _terms(terms, one_of(largest[4] or "sample"))


def _terms(of_groups: dict[str, str], replicate: str) -> str:
    """The pairing and adjustments, from what follows the sizes in each group's design."""
    if partly := next(filter(None, map(PARTLY_PAIRED.search, of_groups.values())), None):
        words = f", paired where a {replicate} has two samples with enough cells"
        words += f" ({partly[1]} pairs)" * (len(of_groups) == 1)
        of_groups = {name: PAIRED.sub(lambda _: words, own) for name, own in of_groups.items()}
    ((usual, _),) = Counter(of_groups.values()).most_common(1)
    if usual and (others := [name for name, own in of_groups.items() if own != usual]):
        return f"{usual}, except in {joined(others, EXCEPTIONS_NAMED)}"
    return usual


def threshold_of(tests: pd.DataFrame) -> str:
    """What made a gene significant. Tables of version 0.2 and before don't say."""
    if not first(tests, keys.MAX_PADJ):
        return ""
    text = f"an adjusted p below {first(tests, keys.MAX_PADJ)}"
    if (change := first(tests, keys.MIN_LOG2FC)).strip("0.,"):
        text += f" and an absolute log2 fold change above {change}"
    return text
