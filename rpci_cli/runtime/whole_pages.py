"""Lets many machines write to one file.

An NFS client writes back whole pages, so two machines that write to one page undo each other's
work. Workers therefore write only the pages that their parts fill, and hand back the ends.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from rpci_cli.runtime.write_range import PAGE, write_at

Piece = tuple[int, bytes]  # where it belongs in the file


class Ends:
    """What is left to write of some parts. Pieces that meet are joined, and full pages written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.by_end: dict[int, Piece] = {}

    def __iter__(self) -> Iterator[Piece]:
        return iter(self.by_end.values())

    def __iadd__(self, later: Iterable[Piece]) -> Self:
        for place, piece in later:
            start, before = self.by_end.pop(place, (place, b""))
            for at, rest in write_whole_pages(self.path, start, memoryview(before + piece)):
                self.by_end[at + len(rest)] = at, rest
        return self


def write_whole_pages(path: Path, place: int, content: memoryview) -> list[Piece]:
    """Returns what lies before and after them."""
    first = min(-place % PAGE, len(content))
    last = first + (len(content) - first) // PAGE * PAGE
    if last > first:
        write_at(path, place + first, content[first:last])
    ends = (place, bytes(content[:first])), (place + last, bytes(content[last:]))
    return [(at, piece) for at, piece in ends if piece]


def write_ends(path: Path, ends: Iterable[Piece]) -> None:
    """For the coordinator alone."""
    for place, piece in ends:
        write_at(path, place, piece)
