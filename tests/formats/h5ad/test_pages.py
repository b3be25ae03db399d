"""No page of an output has two writers."""

from collections import defaultdict

import anndata
import h5py
import pytest
from support.extras import assert_same
from support.writers import draw, read

from rpci_cli.core.stream import cells, matrix
from rpci_cli.core.stream.cells import Block
from rpci_cli.core.stream.gene_sums import raw_counts
from rpci_cli.formats.h5ad.fill import Matrices
from rpci_cli.formats.h5ad.write import write_h5ad
from rpci_cli.runtime import whole_pages
from rpci_cli.runtime.session import running

PAGE = 65536


class EachRunElsewhere:
    """Tells who is at work: the number of a run of blocks, or None for the coordinator."""

    writer = None

    def map_runs(self, job, join, runs):
        for self.writer, run in enumerate(runs):
            joined, self.writer = join(map(job, run)), None
            yield joined


def pages(start, size):
    return range(start // PAGE, (start + size - 1) // PAGE + 1) if size else ()


@pytest.mark.parametrize("values_per_block", [3000, 50_000, 1 << 20])
@pytest.mark.parametrize("blocks_per_run", [1, 3, 20])
def test_each_page_has_one_writer(tmp_path, monkeypatch, values_per_block, blocks_per_run):
    monkeypatch.setattr(cells, "BLOCKS_PER_RUN", blocks_per_run)
    monkeypatch.setattr(matrix, "VALUES_PER_BLOCK", values_per_block)
    data = draw(0, 900, 500).anndata()
    data.layers["mine"] = data.X * 0.5
    dataset, executor, path = read(data)[0], EachRunElsewhere(), tmp_path / "out.h5ad"
    values = {"X": Block.normalized, "layers/counts": raw_counts}
    matrices = Matrices(dataset.cells, dataset.cells.count_stored(), values)
    ranges, write_at = [], whole_pages.write_at

    def recorded(path, place, piece):
        ranges.append((executor.writer, place, len(piece)))
        write_at(path, place, piece)

    monkeypatch.setattr(whole_pages, "write_at", recorded)
    with running(1) as session:
        session.executor = executor
        write_h5ad(path, dataset.annotations, matrices)

    with h5py.File(path) as file:
        arrays = [file[name] for name in ("X/indices", "X/data", "layers/counts/data")]
        extents = sorted((array.id.get_offset(), array.nbytes) for array in arrays)
    assert sum(size for _, _, size in ranges) == sum(size for _, size in extents)
    # All that lies between those arrays is the coordinator's, through HDF5.
    ends = [0, *(start + size for start, size in extents)]
    starts = [*(start for start, _ in extents), path.stat().st_size]
    ranges += [(None, end, start - end) for end, start in zip(ends, starts, strict=True)]
    writers = defaultdict(set)
    for writer, start, size in ranges:
        for page in pages(start, size):
            writers[page].add(writer)
    assert max(map(len, writers.values())) == 1
    by_workers = sum(who != {None} for who in writers.values())
    fills_pages = 4 * values_per_block * blocks_per_run > PAGE
    assert by_workers > len(writers) / 3 if fills_pages else by_workers == 0
    assert_same(anndata.read_h5ad(path).layers["counts"], data.X)
