"""Writes h5ad files, with their matrices streamed block by block."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rpci_cli.core.stream.cells import Block
from rpci_cli.core.stream.gene_sums import raw_counts
from rpci_cli.formats import keys
from rpci_cli.formats.atomic import atomic_output
from rpci_cli.formats.h5ad.annotations import Annotations
from rpci_cli.formats.h5ad.elements import mark, write_element
from rpci_cli.formats.h5ad.fill import Matrices, fill, reserve
from rpci_cli.formats.h5ad.input_matrices import MatrixPlan, plan_matrices
from rpci_cli.formats.h5ad.write_entries import EntryWriter
from rpci_cli.formats.hdf5.files import open_hdf5, writing_hdf5
from rpci_cli.formats.lazy.inputs import OnDisk

__all__ = ["Draft", "Matrices", "write_h5ad"]


def write_h5ad(path: Path, annotations: Annotations, *matrices: Matrices | None) -> None:
    """The matrices take their places, and all that the annotations hold is written beside them."""
    with atomic_output(path) as target:
        draft = Draft(target, [some for some in matrices if some])
        draft.fill()
        draft.finish(annotations)


class Draft:
    """An h5ad file with room for its matrices, which can be filled before the rest is known."""

    def __init__(self, path: Path, matrices: Sequence[Matrices]) -> None:
        self.path, self.made = path, [_without_false_counts(some) for some in matrices]
        with writing_hdf5(path) as file:
            mark(file, "anndata")
            write_element(file, "layers", {})
            self.reserved = [reserve(file, some) for some in self.made]

    def fill(self) -> None:
        for places, some in zip(self.reserved, self.made, strict=True):
            fill(self.path, places, some)

    def finish(self, annotations: Annotations) -> None:
        annotations = annotations.copy()
        with open_hdf5(self.path) as file:
            written = {place: OnDisk(file[place]) for some in self.made for place in some.values}
        plan = plan_matrices(annotations, written, _place_of_counts(self.made))
        with writing_hdf5(self.path, existing=True) as file:
            _write_annotations(writer := EntryWriter(file), annotations, plan)
        writer.fill_rooms(self.path)


def _without_false_counts(matrices: Matrices) -> Matrices:
    """Input that came log-normalised has no counts, and its X stays as it came."""
    if matrices.cells.normalization.target is not None or "X" not in matrices.values:
        return matrices
    values = {**matrices.values, "X": Block.normalized}
    values.pop(f"layers/{keys.COUNTS}", None)
    return replace(matrices, values=values)


def _place_of_counts(made: Sequence[Matrices]) -> str | None:
    """Where the matrix that was read as the counts is written."""
    for some in made:
        as_read = Block.normalized if some.cells.normalization.target is None else raw_counts
        for place, values in some.values.items():
            if values is as_read:
                return place
    return None


def _write_annotations(writer: EntryWriter, annotations: Annotations, plan: MatrixPlan) -> None:
    file, obs, var = writer.file, annotations.obs, annotations.var
    for part in ("obs", "var", "obsp", "varp", "uns"):
        writer.write(part, getattr(annotations, part))
    # anndata demands that a table's rows are named as the cells or genes now are.
    writer.write("obsm", annotations.obsm, obs.index)
    writer.write("varm", annotations.varm, var.index)
    if raw := annotations.raw:
        mark(file.create_group("raw"), "raw")
        writer.write("raw/var", raw.var)
        writer.write("raw/varm", raw.varm, raw.var.index)
    for place, matrix in plan.matrices.items():
        writer.write_matrix(place, matrix, plan.patterns.get(place))
    for place, original in plan.links.items():
        writer.link(place, original)
