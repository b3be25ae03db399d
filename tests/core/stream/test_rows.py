import numpy as np
import pytest
import scipy.sparse as sp
from support.counts import random_counts

from rpci_cli.core.de.design import number_rows
from rpci_cli.core.stream.chunks import gathered, rows_by
from rpci_cli.core.stream.csr import Csr
from rpci_cli.core.stream.normalize import log_normalize
from rpci_cli.core.stream.tidy import BadEntry, tidy

pytestmark = pytest.mark.parametrize("seed", range(8))


def test_rows_and_columns(seed):
    rng = np.random.default_rng(seed)
    dense = random_counts(rng)
    rows, weights = Csr.from_dense(dense), rng.normal(size=(dense.shape[1], 7))
    some_rows, some_columns = (rng.permutation(size)[: size // 2 + 1] for size in dense.shape)
    np.testing.assert_array_equal(rows.take_rows(some_rows).to_dense(), dense[some_rows])
    np.testing.assert_array_equal(rows.row_range(slice(1, len(dense))).to_dense(), dense[1:])
    for columns in some_columns, some_columns[::3]:  # most of them, and few
        np.testing.assert_array_equal(rows.take_columns(columns).to_dense(), dense[:, columns])
    np.testing.assert_array_equal(rows.row_sums(), dense.sum(axis=1))
    np.testing.assert_allclose(rows.times(weights), dense @ weights, atol=1e-3)


def test_tidy_sorts_sums_and_drops_zeros(seed):
    rng = np.random.default_rng(seed)
    indptr = np.r_[0, rng.integers(0, 50, 20).cumsum()]
    indices, values = rng.integers(0, 150, indptr[-1]), rng.integers(0, 4, indptr[-1])
    new_index = rng.integers(-1, 130, 150).astype(np.int32)
    found = tidy(Csr.of(indptr, indices, values, 150), new_index, 130)
    moves = new_index[:, None] == np.arange(130)
    expected = sp.csr_matrix(sp.csr_matrix((values, indices, indptr), (20, 150)).toarray() @ moves)
    for ours, theirs in zip(
        found, (expected.indptr, expected.indices, expected.data), strict=False
    ):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("column", "value"), [(-1, 1), (9, 1), (2**32 + 1, 1), (0, -1), (0, np.nan), (0, np.inf)]
)
def test_tidy_finds_the_bad_entry(seed, column, value):
    indices, values = np.tile(np.arange(9), 8), np.ones(72)
    indices[9 * seed], values[9 * seed] = column, value
    with pytest.raises(BadEntry) as caught:
        tidy(Csr.of(np.arange(9) * 9, indices, values, 9))
    assert caught.value.row == seed


def test_logarithm(seed):
    rng = np.random.default_rng(seed)
    counts, depth = rng.lognormal(0, 4, (20, 300)).astype(np.float32), rng.lognormal(8, 3, 20)
    found = log_normalize(Csr.from_dense(counts), depth, 1e6).to_dense()
    np.testing.assert_allclose(found, np.log1p(counts / depth[:, None] * 1e6), 3e-7, 2e-7)


def test_parts_are_gathered_in_order_until_they_are_enough(seed):
    sizes = np.random.default_rng(seed).integers(0, 9, 40).tolist()
    runs = list(gathered(iter(sizes), lambda run: sum(run) >= 10))
    assert [size for run in runs for size in run] == sizes
    assert all(sum(run) >= 10 for run in runs[:-1])
    assert all(run and sum(run[:-1]) < 10 for run in runs)


def test_rows_are_grouped_and_numbered_in_the_order_of_their_codes(seed):
    rng = np.random.default_rng(seed)
    codes = [rng.integers(low, high, 60) for low, high in ((0, 1), (2, 5), (-1, 1), (99, 101))]
    codes = [(*codes, rng.random(60) < 0.5)[at] for at in rng.permutation(5)[: seed % 4 + 1]]
    numbers = np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1]
    np.testing.assert_array_equal(number_rows(codes), numbers)
    expected = [np.flatnonzero(numbers == number) for number in range(numbers.max() + 1)]
    np.testing.assert_equal(rows_by(*codes), expected)
