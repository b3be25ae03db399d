import os

import anndata
import h5py
import numpy as np
import pytest
from support.extras import assert_same
from support.writers import draw, h5ad

from rpci_cli import DataError
from rpci_cli.formats.h5ad import copy_vector, write_entries
from rpci_cli.formats.h5ad.annotations import read_annotations
from rpci_cli.formats.h5ad.write import write_h5ad
from rpci_cli.runtime.session import running


@pytest.fixture
def data():
    data = draw(0, 200, 100).anndata()
    data.layers["halves"] = data.X.astype(np.float64) / 2
    data.layers["by_gene"] = data.X.astype(np.int16).tocsc()
    return data


@pytest.mark.parametrize("bytes_at_once", [1001, 4096])  # the first cuts through values
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_copy_has_the_values_and_the_compression(
    tmp_path, monkeypatch, data, bytes_at_once, compression
):
    monkeypatch.setattr(copy_vector, "BYTES_AT_ONCE", bytes_at_once)
    data.write_h5ad(path := tmp_path / "in.h5ad", compression=compression)
    with running(2):
        write_h5ad(output := tmp_path / "out.h5ad", read_annotations(path))
    copy = anndata.read_h5ad(output)
    assert_same(copy.X, data.X)
    for name in ("halves", "by_gene"):
        assert_same(copy.layers[name], data.layers[name])
        assert copy.layers[name].dtype == data.layers[name].dtype
    with h5py.File(output) as file:
        assert file["X/data"].compression == compression
        assert (file["X/data"].chunks is None) == (compression is None)


def test_an_input_that_changes_during_the_copy_writes_nothing(tmp_path, monkeypatch, data):
    monkeypatch.setattr(copy_vector, "BYTES_AT_ONCE", 4096)
    path = h5ad(tmp_path / "in.h5ad", data)
    monkeypatch.setattr(write_entries, "copy_vector", lambda *_: os.utime(path, ns=(0, 0)))
    with pytest.raises(DataError, match="changed while"):
        write_h5ad(tmp_path / "out.h5ad", read_annotations(path))
    assert list(tmp_path.iterdir()) == [path]
