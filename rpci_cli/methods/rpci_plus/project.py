"""Places further batches in a model's two embeddings. Each is aligned alone, and nothing moves."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rpci_cli.core.stream.cells import Cells
from rpci_cli.core.stream.sample import shuffle_by_batch
from rpci_cli.methods.rpci_plus.known_batches import fingerprints, recognise
from rpci_cli.methods.rpci_plus.landmarks import Transfer, transfer_labels
from rpci_cli.methods.rpci_plus.model import Model
from rpci_cli.methods.rpci_plus.new_differences import adopt_known, find_novel, only_measured
from rpci_cli.methods.rpci_plus.new_types import of_new_types
from rpci_cli.methods.rpci_plus.placement import place_batch
from rpci_cli.methods.rpci_plus.put_back import add_offsets
from rpci_cli.methods.rpci_plus.signature import Membership, find_members
from rpci_cli.methods.rpci_plus.space import locate_cells
from rpci_cli.methods.rpci_plus.tally import Tally, tally_counts


@dataclass(frozen=True)
class Projected:
    embedding: np.ndarray
    aligned: np.ndarray  # its first dimensions
    transfer: Transfer
    uncovered: np.ndarray
    known: np.ndarray  # per batch: it was part of the integration
    is_sorted: np.ndarray  # per batch: it has too few types to be shifted


def project_batches(cells: Cells, columns: np.ndarray, model: Model, seed: int) -> Projected:
    """`columns` says where the cells have each of the model's genes, or is -1."""
    # A missed flag is a wrong label, and a needless one only asks for a look.
    readier = {"standard_errors": model.settings.standard_errors / 2}
    # A type that the model lacks differs from its kin in markers, so those count in full.
    readier |= {"marker_leeway": 0, "ambient_leeway": 0, "least_leeway": model.settings.scatter}
    model = replace(model, settings=model.settings.model_copy(update=readier))
    present, shuffled = columns >= 0, shuffle_by_batch(cells, seed)
    checksums = fingerprints(cells, columns[present], np.flatnonzero(present))
    known = recognise(model.known, [checksums[some] for some in shuffled])
    new = [number for number, batch in enumerate(known) if batch is None]

    loadings = model.loadings[present[model.in_space]]
    points = locate_cells(cells, columns[present & model.in_space], loadings)
    points -= model.origin
    uncovered, is_sorted = np.zeros(len(cells), bool), np.zeros(len(known), bool)
    transfers = []
    for number, (own, batch) in enumerate(zip(shuffled, known, strict=True)):
        if batch:
            batch.shifts.apply(points, own)
            transfers.append(transfer_labels(model.frame.embed(points[own]), model.landmarks))
        else:
            placed = place_batch(points[own], model)
            points[own], uncovered[own] = placed.points, placed.doubtful
            is_sorted[number] = placed.is_sorted
            transfers.append(placed.transfer)
    embedding = model.frame.embed(points, model.added_width)
    del points
    aligned, added = np.hsplit(embedding, [model.frame.axes.shape[1]])

    member, offsets = model.hoods.assign(aligned), [one.offset for one in model.differences]
    memberships = [batch.memberships if batch else [] for batch in known]
    for number in new:
        own, measured = shuffled[number], present & cells.measured[number, columns]
        count = partial(_tallies, cells, columns, member, model)
        (tally,) = count([own[: model.settings.tested_cells]])
        adopted = adopt_known(tally, model, measured)
        is_unexplained = sum((one.prior for one in adopted), np.zeros(len(tally.cells))) == 0
        rest = tally.within(is_unexplained)
        novel = find_novel(rest, model, measured, is_sorted[number], len(offsets))
        memberships[number] = adopted + [membership for membership, _ in novel]
        offsets += [offset for _, offset in novel]
        if not is_sorted[number]:
            uncovered[own] |= of_new_types(own, aligned, rest, count, model, measured)
    on_present = [[_on_genes(one, present) for one in own] for own in memberships]
    members = find_members(cells, columns[present], member, on_present, len(offsets))
    add_offsets(members, np.array(offsets), 0, added)
    for changed in members[len(model.differences) :]:
        uncovered[changed.likely] = True

    order, tables = np.argsort(np.concatenate(shuffled)), [vars(one).values() for one in transfers]
    transfer = Transfer(*(np.concatenate(parts)[order] for parts in zip(*tables, strict=True)))
    uncovered |= transfer.far
    for number in np.flatnonzero(is_sorted).tolist():  # its other cells are of the same few types
        uncovered[shuffled[number]] |= uncovered[shuffled[number]].mean() > 0.5
    is_known = np.array([batch is not None for batch in known])
    return Projected(embedding, aligned, transfer, uncovered, is_known, is_sorted)


def _tallies(
    cells: Cells, columns: np.ndarray, member: np.ndarray, model: Model, samples: list[np.ndarray]
) -> list[Tally]:
    """Over all the model's genes, with zeros for those that the cells lack."""
    present = columns >= 0
    tallies = tally_counts(cells, columns[present], samples, member, len(model.hoods.centres))
    nearby = (present.cumsum() - 1).clip(0)
    return [only_measured(tally.on_genes(nearby), present) for tally in tallies]


def _on_genes(membership: Membership, present: np.ndarray) -> Membership:
    return replace(membership, weights=membership.weights[present])
