"""rpci-plus from start to end: one fit, and two embeddings."""

from dataclasses import dataclass

import numpy as np

from rpci_cli.core.stream.cells import Cells
from rpci_cli.core.stream.sample import equal_share, shuffle_by_batch
from rpci_cli.methods.rpci_plus.align import Alignment, align_batches
from rpci_cli.methods.rpci_plus.batches import Batches, TalliedCells
from rpci_cli.methods.rpci_plus.differences import Difference
from rpci_cli.methods.rpci_plus.embed_all import Embedder
from rpci_cli.methods.rpci_plus.frame import Frame
from rpci_cli.methods.rpci_plus.neighbourhoods import find_neighbourhoods
from rpci_cli.methods.rpci_plus.noise import with_even_noise
from rpci_cli.methods.rpci_plus.put_back import memberships_of, offsets_of_all, put_back
from rpci_cli.methods.rpci_plus.search import find_differences
from rpci_cli.methods.rpci_plus.settings import PlusSettings
from rpci_cli.methods.rpci_plus.signature import Membership, find_members
from rpci_cli.methods.rpci_plus.space import find_loadings, locate_sample, locator
from rpci_cli.methods.rpci_plus.tally import tally_counts

USUAL_DIMENSIONS = 40
ADDED_SHARE = 4  # one dimension in so many holds the differences


@dataclass(frozen=True)
class Plan:
    genes: np.ndarray  # the columns that are tested, in the order of their names
    in_space: np.ndarray  # a mask of those: the ones that cells are aligned by
    conditions: np.ndarray | None  # a code per batch
    settings: PlusSettings
    n_dimensions: int | None  # of the embedding that keeps the differences
    seed: int

    @property
    def widths(self) -> tuple[int, int]:
        """How many dimensions are aligned, and how many are added to them."""
        total = self.n_dimensions or USUAL_DIMENSIONS
        return total - total // ADDED_SHARE, total // ADDED_SHARE


@dataclass(frozen=True)
class Fit:
    cells: Cells
    plan: Plan
    loadings: np.ndarray  # the space's genes x its dimensions
    alignment: Alignment
    frame: Frame
    batches: Batches
    differences: list[Difference]
    memberships: list[list[Membership]]  # per batch
    offsets: np.ndarray  # differences x added dimensions
    aligned: np.ndarray
    embedding: np.ndarray  # the aligned dimensions, then the added ones
    members: list[np.ndarray]  # per difference: the cells that likely have it


def fit_plus(cells: Cells, plan: Plan) -> Fit:
    settings = plan.settings
    largest = max(settings.space_cells, settings.aligned_cells, settings.tested_cells)
    shuffled = shuffle_by_batch(cells, plan.seed, max(largest, settings.min_batch_sample))
    space_genes, (width, added_width) = plan.genes[plan.in_space], plan.widths

    def sample(total: int, at_least: int = settings.min_batch_sample) -> list[np.ndarray]:
        share = max(equal_share(cells.batch_sizes, total), at_least)
        return [rows[:share] for rows in shuffled]

    room = max(settings.space_dimensions, width)
    loadings = find_loadings(cells, space_genes, sample(settings.space_cells, 2), room, settings)
    fitted = sample(settings.aligned_cells)
    points = locate_sample(cells, space_genes, loadings, np.concatenate(fitted))
    of_batch = np.split(np.arange(len(points)), np.cumsum(list(map(len, fitted)))[:-1])
    samples = [points[rows] for rows in of_batch]
    alignment = with_even_noise(align_batches(samples, settings), samples, settings)
    for shifts, rows in zip(alignment.shifts, of_batch, strict=True):
        shifts.apply(points, rows)
    frame = Frame.of(points, alignment.metric, width)
    hoods = find_neighbourhoods(frame.embed(points), cells.n_batches, settings)
    embedder = Embedder(locator(space_genes, loadings), alignment.shifts, frame, hoods)
    aligned, member = embedder.embed(cells)

    tested = TalliedCells(cells, plan.genes, sample(settings.tested_cells), member)
    tallies = tally_counts(cells, plan.genes, tested.rows, member, len(hoods.centres))
    differences, batches = find_differences(tallies, tested, plan.conditions, hoods, settings)
    memberships = memberships_of(differences, batches)
    offsets = offsets_of_all(differences, added_width, settings.height * hoods.variance**0.5)
    members = find_members(cells, plan.genes, member, memberships, len(differences))
    return Fit(
        cells,
        plan,
        loadings,
        alignment,
        frame,
        batches,
        differences,
        memberships,
        offsets,
        aligned,
        put_back(aligned, members, offsets),
        [own.likely for own in members],
    )
