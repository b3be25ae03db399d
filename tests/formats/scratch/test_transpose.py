import numpy as np
import pytest
from support.counts import random_counts
from support.designs import as_cells

from rpci_cli.core.stream import matrix
from rpci_cli.core.stream.csr import Csr, stack_rows
from rpci_cli.formats.scratch import by_gene
from rpci_cli.formats.scratch.by_gene import map_columns, map_genes
from rpci_cli.formats.scratch.pieces import transpose
from rpci_cli.runtime.session import running

pytestmark = pytest.mark.parametrize("seed", range(8))


@pytest.mark.parametrize("n_bands", [1, 2, 32])
@pytest.mark.parametrize("values_per_panel", [20, 1 << 20])
def test_transposing_through_scratch(seed, n_bands, values_per_panel, monkeypatch):
    monkeypatch.setattr(by_gene, "MIN_BANDS", n_bands)
    monkeypatch.setattr(matrix, "VALUES_PER_BLOCK", values_per_panel)
    dense = random_counts(np.random.default_rng(seed))
    blocks = (transpose(Csr.from_dense(part)) for part in np.array_split(dense, 3))
    with running():
        panels = list(map_columns(blocks, lambda panel, _: panel.to_dense()))
    np.testing.assert_array_equal(np.vstack(panels), dense.T)


@pytest.mark.parametrize("is_sorted", [True, False])
def test_a_panel_has_ascending_rows(seed, is_sorted):
    rng = np.random.default_rng(seed)
    dense = rng.poisson(0.5, (200, 1500)) * (rng.random((200, 1)) < 0.9)
    rows, expected = Csr.from_dense(dense), Csr.from_dense(dense.T)
    if not is_sorted:
        order = np.lexsort([rng.random(len(rows.values)), rows.per_value(np.arange(200))])
        rows = rows._replace(indices=rows.indices[order], values=rows.values[order])
    with running():
        panel = stack_rows(list(map_columns([transpose(rows)], lambda panel, _: panel)))
    for found, wanted in zip(panel, expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize("odd", [2**15 - 1, 2**15, 2**16, 0.5, -3, 1e30])
def test_a_value_that_is_no_small_count_is_kept_among_blocks_of_counts(seed, odd):
    rng = np.random.default_rng(seed)
    dense = rng.poisson(1, (30, 20)).astype(np.float32)
    dense[rng.integers(30), rng.integers(20)] = odd
    blocks = (transpose(Csr.from_dense(part)) for part in np.array_split(dense, 3))
    with running():
        panels = list(map_columns(blocks, lambda panel, _: panel.to_dense()))
    np.testing.assert_array_equal(np.vstack(panels), dense.T)


def test_a_block_of_more_rows_than_16_bits_count(seed):
    dense = np.random.default_rng(seed).poisson(0.5, (2**16 + 5, 2))
    with running():
        panels = map_columns([transpose(Csr.from_dense(dense))], lambda panel, _: panel.to_dense())
        np.testing.assert_array_equal(np.vstack(list(panels)), dense.T)


def test_logs_by_gene_are_those_by_cell_to_the_last_bit(seed):
    counts = np.random.default_rng(seed).poisson(2, (50, 40))
    counts[3] = 0
    cells = as_cells(counts, np.zeros(50, np.int32))
    with running():
        panels = list(map_genes(cells, lambda panel, _: panel.to_dense()))
    by_cell = cells.gather(np.arange(50)).normalized().to_dense()
    np.testing.assert_array_equal(np.vstack(panels), by_cell.T)
