"""What is added to anndata's codec: encodings that R reads, and guards against damage."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from anndata.io import read_elem, write_elem
from scipy import sparse

from rpci_cli.formats.h5ad.elements import encoding_of, mark, read_element, write_element


@pytest.fixture
def file(tmp_path):
    with h5py.File(tmp_path / "elements.h5", "w") as opened:
        yield opened


def replace(group, name, **dataset):
    attributes = dict(group[name].attrs)
    del group[name]
    group.create_dataset(name, **dataset).attrs.update(attributes)


def table():
    columns = {
        "text": pd.array(["a", "b", "a"], "string"),
        "gaps": pd.array(["a", None, "é"], "string"),
        "mixed": np.array([1, "x", 2.5], object),
        "kinds": pd.Categorical(["y", "x", None], pd.Index(["y", "x"], "string"), ordered=True),
        "numbered": pd.Categorical([2, 1, 2]),
        "whole": pd.array([1, 2, 3], "Int32"),
        "some": pd.array([1, None, 3], "Int64"),
        "a/b": [0.5, np.nan, 1],
        "cell": [True, False, True],
    }
    return pd.DataFrame(columns, pd.Index(["c", "c", "d"], "string", name="cell"))


@pytest.mark.parametrize("read", [read_element, read_elem])
@pytest.mark.parametrize("infer_string", [False, True])
def test_a_table_is_stored_without_nullable_strings(file, read, infer_string):
    if infer_string and pd.__version__.startswith("2.2."):
        pytest.importorskip("pyarrow", reason="pandas 2.2 can't infer strings without it")
    with pd.option_context("future.infer_string", infer_string):
        write_element(file, "obs", table())
    encodings = []
    file.visititems(lambda _, element: encodings.append(encoding_of(element)))
    assert "string-array" in encodings and "nullable-string-array" not in encodings
    found = read(file["obs"])
    assert list(found.index) == ["c", "c", "d"]
    assert found.kinds.cat.ordered and list(found.kinds.cat.categories) == ["y", "x"]
    assert found.astype(object).where(found.notna(), None).to_dict("list") == {
        "text": ["a", "b", "a"],
        "gaps": ["a", None, "é"],
        "mixed": ["1", "x", "2.5"],
        "kinds": ["y", "x", None],
        "numbered": [2, 1, 2],
        "whole": [1, 2, 3],
        "some": [1, None, 3],
        "a_b": [0.5, None, 1],
        "cell": [True, False, True],
    }


@pytest.mark.parametrize("shape", [(0, 0), (3, 0), (0, 9)])
def test_an_empty_table(file, shape):
    write_element(file, "obs", table().iloc[: shape[0], : shape[1]])
    assert read_element(file["obs"]).shape == shape


def test_settings_are_replaced_whole(file):
    write_element(file, "uns", {"step": {"stale": 1}})
    settings = {"none": None, "path": Path("a/b"), 3: ("x", "y"), "": [], "x/y": {"on": True}}
    write_element(file, "uns/step", settings | {"graph": sparse.eye_array(2, format="coo")})
    found = read_element(file["uns"])["step"]
    np.testing.assert_array_equal(found.pop("graph").toarray(), np.eye(2))
    np.testing.assert_equal(
        found, {"path": "a/b", "3": np.array(["x", "y"]), "unnamed": [], "x_y": {"on": True}}
    )


def test_nullable_strings_and_text_that_is_no_utf_8_are_read(file):
    group = file.create_group("names")
    group.attrs.update({"encoding-type": "nullable-string-array", "encoding-version": "0.1.0"})
    write_element(group, "values", ["a", ""])
    write_element(group, "mask", [False, True])
    assert list(read_element(group)) == ["a", None]
    write_element(file, "kinds", pd.Categorical(["a"]))
    replace(file["kinds"], "categories", data=np.array([b"na\xefve"]))
    assert list(read_element(file["kinds"])) == ["na\ufffdve"]


@pytest.mark.parametrize("part", ["obs/whole", "obs/some/mask", "obs/kinds/codes", "graph/data"])
def test_a_size_that_the_file_can_t_hold_is_refused(file, part):
    write_element(file, "uns", {"obs": table(), "graph": sparse.eye_array(2, format="csr")})
    replace(file["uns"], part, shape=(1 << 40,), dtype="i4", chunks=(1024,))
    with pytest.raises(ValueError, match=f"{part} declares"):
        read_element(file["uns"])


def test_indices_outside_a_matrix_and_unknown_encodings_are_refused(file):
    write_element(file, "uns", {"graph": sparse.eye_array(2, format="csr")})
    file["uns/graph/indices"][1] = 7
    with pytest.raises(ValueError, match="indices must be < 2"):
        read_element(file["uns"])
    mark(file.create_group("novel"), "novel")
    with pytest.raises(ValueError, match="/novel"):
        read_element(file["novel"])


def test_the_commonest_elements_are_read_without_anndata_as_it_reads_them(file, monkeypatch):
    labels = pd.Categorical(["b", None, "a"], ["b", "a", "unused"], ordered=True)
    columns = {"z": labels, "numbers": pd.Categorical([3, 1, 3]), "on": [True, False, True]}
    tables = {
        "named": pd.DataFrame(columns, pd.Index(["x", "ü", "x"], object, name="gene")),
        "numbered": pd.DataFrame({"value": [0.5, np.nan]}, [7, 3]),
        "no_columns": pd.DataFrame(index=pd.Index(["x"], object)),
        "no_rows": pd.DataFrame({"value": np.zeros(0, "f4")}, np.zeros(0, int)),
    }
    write_elem(file, "uns", {"tables": tables, "empty": {}, "text": "é", "number": 3})
    theirs = read_elem(file["uns"])
    monkeypatch.delattr("rpci_cli.formats.h5ad.elements._anndata")
    ours = read_element(file["uns"])
    for name, table in ours.pop("tables").items():
        expected = theirs["tables"].pop(name)
        pd.testing.assert_frame_equal(table, expected, check_column_type=False)
    assert ours | {"tables": {}} == theirs


@pytest.mark.parametrize("odd", ["T/NK", "a/b/c"])
@pytest.mark.parametrize("is_index", [False, True])
def test_a_slash_in_a_tables_names_is_read_as_anndata_stored_it(file, odd, is_index):
    table = pd.DataFrame({"B": [1, 2], "x": pd.Categorical(["u", "v"])}, ["g1", "g2"])
    write_elem(file, "uns", {"shares": table})
    stored = file["uns/shares"]  # by hand, as newer versions of anndata refuse such names
    stored.move("_index" if is_index else "x", odd)
    stored.attrs.update({"_index": odd} if is_index else {"column-order": ["B", odd]})
    expected = table.rename_axis(odd) if is_index else table.rename(columns={"x": odd})
    pd.testing.assert_frame_equal(read_element(file["uns"])["shares"], expected)
