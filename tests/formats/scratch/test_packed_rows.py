import numpy as np
import pytest
from support.designs import as_cells

from rpci_cli.core.stream import matrix
from rpci_cli.formats.scratch import packed_rows
from rpci_cli.formats.scratch.by_gene import map_genes
from rpci_cli.formats.scratch.packed_rows import PackedRows, can_pack
from rpci_cli.runtime.session import running

# Either side of each limit of a word, and what is no count.
VALUES = np.array([1, 2, 254, 255, 256, 65_535, 65_536, 2**24, 0.5, 1.5, 1e-30, 1e30], np.float32)
GAPS = [1, 254, 255, 256, 257, 511, 512, 65_279, 65_280, 65_281, 65_535, 65_536, 131_000]


def one_batch(dense):
    return as_cells(dense, np.zeros(len(dense), np.int32))


@pytest.mark.parametrize("seed", range(6))
def test_any_rows_come_back_exactly(seed, monkeypatch):
    monkeypatch.setattr(matrix, "VALUES_PER_BLOCK", 5000)
    rng = np.random.default_rng(seed)
    shares = rng.choice([0, 0.001, 0.05, 1], (60, 1))
    dense = rng.choice(VALUES, (60, 1500)) * (rng.random((60, 1500)) < shares)
    cells, genes = rng.random(60) < 0.8, rng.random(1500) < 0.9
    kept = dense[cells][:, genes]
    with running(2):
        packed = PackedRows(one_batch(dense).select(cells).select_genes(genes))
        np.testing.assert_array_equal(np.diff(packed.offsets), (kept != 0).sum(1))
        np.testing.assert_array_equal(packed.read_range(0, len(kept)).to_dense(), kept)
        for n_rows in (1, 2, 20):
            rows = np.sort(rng.choice(len(kept), n_rows, replace=False))
            np.testing.assert_array_equal(packed.read(rows).to_dense(), kept[rows])


@pytest.mark.parametrize("value", [3, 0.5])
def test_gaps_of_any_length(value):
    dense = np.zeros((len(GAPS) + 1, 2 * max(GAPS) + 1), np.float32)
    for row, gap in enumerate(GAPS):
        dense[row, [gap, 2 * gap]] = value
    with running():
        packed = PackedRows(one_batch(dense))
        np.testing.assert_array_equal(packed.read_range(0, len(dense)).to_dense(), dense)
        assert not packed.read(np.array([len(GAPS)])).values.size


def test_a_copy_is_made_only_if_it_leaves_room_to_sort_by_gene(monkeypatch):
    cells = one_batch(np.full((1000, 100), 0.5, np.float32))
    with running() as session:
        assert can_pack(cells)
        PackedRows(cells)
        next(panels := map_genes(cells, lambda *_: None))
        needed = sum(path.stat().st_size for path in session.scratch.glob("*/*"))
        panels.close()
        monkeypatch.setattr(packed_rows, "free_scratch", lambda: 0.99 * needed)
        assert not can_pack(cells)
