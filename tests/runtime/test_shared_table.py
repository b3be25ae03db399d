"""Tables that jobs fill in any order, in memory and in a file."""

import numpy as np
import pytest

from rpci_cli.runtime import shared_table
from rpci_cli.runtime.shared_table import InFile, InMemory, map_rows, take_rows
from rpci_cli.study.checksums import Sketch, hash_rows


@pytest.fixture(params=["memory", "file"])
def table(request, tmp_path, monkeypatch):
    monkeypatch.setattr(shared_table, "ROWS_PER_JOB", 9000)
    (path := tmp_path / "rows").write_bytes(b"header")
    return InMemory((30_000, 7)) if request.param == "memory" else InFile(path, (30_000, 7), 6)


def test_parts_may_come_in_any_order_and_twice(table):
    values = np.random.default_rng(0).random(30_000 * 7, np.float32).reshape(-1, 7)
    parts = [(20_001, 30_000), (0, 1), (1, 20_001), (20_001, 30_000)]
    filled = table.filled(table.put(start, values[start:stop]) for start, stop in parts)
    np.testing.assert_array_equal(filled, values)
    starts, chunks = zip(*map_rows(lambda *given: given, filled), strict=True)
    np.testing.assert_array_equal(np.vstack(chunks), values)
    np.testing.assert_array_equal(starts, np.cumsum([0, *map(len, chunks[:-1])]))
    chosen = [np.array([29_999, 0, 9000, 8999]), np.arange(0, 30_000, 9), np.zeros(0, int)]
    np.testing.assert_equal(list(take_rows(filled, chosen)), [values[rows] for rows in chosen])


@pytest.mark.parametrize("distinct", [40, 1 << 20])
def test_a_sketch_by_chunks_is_that_of_all_rows(table, distinct):
    values = np.random.default_rng(0).integers(distinct, size=(30_000, 1)).repeat(7, axis=1)
    points, names = table.filled([table.put(0, values)]), np.arange(30_000).astype(str)
    whole = Sketch.of(hash_rows(values), names)
    np.testing.assert_equal(vars(Sketch.of_points(points, names)), vars(whole))
