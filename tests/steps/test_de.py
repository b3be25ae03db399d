"""`rpci de` as a command: its choices, its table, its edge cases and its errors."""

import numpy as np
import pandas as pd
import pytest
from support.counts import CELL_TESTS, as_anndata, de, draw

import rpci_cli
from rpci_cli.steps.de import passes

ALL_TESTS = ["pseudobulk", "limma-trend", *CELL_TESTS]
NUMBERS = ["log2fc", "pval", "padj", "mean_a", "mean_b", "detected_a", "detected_b"]
CONTRAST = ("--group-key", "side", "--contrast", "a", "b")


@pytest.fixture(scope="module")
def data():
    return draw(0, paired=True, donor_sd=0.1, change=1.0)


@pytest.fixture(scope="module")
def path(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("de") / "cells.h5ad"
    data.copy().write_h5ad(path)
    return path


def assert_same(one, other, **tolerance):
    pd.testing.assert_frame_equal(
        one[NUMBERS].sort_index(), other[NUMBERS].sort_index(), **tolerance
    )


def test_the_table_says_what_was_compared(rpci, path, tmp_path):
    said = rpci("de", path, *CONTRAST, "--within", "kind", "-o", tmp_path / "de.tsv").stderr
    table = pd.read_csv(tmp_path / "de.tsv", sep="\t")
    assert list(table["within"].unique()) == ["k1", "k2", "k10"]
    assert table.groupby("within")["pval"].is_monotonic_increasing.all()
    assert {*map(tuple, table[["test", "compares", "n_a"]].values)} == {
        ("pseudobulk", "samples", 6)
    }
    called = (table["padj"] < 0.01) & (table["log2fc"].abs() > 0.5)
    assert called.any()
    assert table["significant"].equals(called)
    assert "k1: pseudobulk, 6 against 6 samples by batch, paired." in said
    assert set(table["design"]) == {"6 against 6 samples by batch, paired"}
    assert list(table.columns[-7:-4]) == ["design", "confounded_with", "group_key"]
    assert table.iloc[0, -2:].to_dict() == {"max_padj": 0.01, "min_log2fc": 0.5}


def test_a_covariate_that_was_typed_as_text_counts_as_its_numbers(data):
    data = data.copy()
    dose = np.random.default_rng(0).integers(10, 90, 12) + 0.5
    dose[0] = np.nan
    data.obs["dose"] = dose[data.obs.groupby(["batch", "side"], observed=True).ngroup()]
    data.obs["typed"] = [
        f"{x}".replace(".", ",").replace("nan", "unknown") for x in data.obs["dose"]
    ]
    assert_same(de(data, covariates=["typed"]), adjusted := de(data, covariates=["dose"]))
    assert (adjusted["log2fc"] - de(data[data.obs["dose"] > 0])["log2fc"]).abs().max() > 0.01
    data.obs["typed"] = data.obs["typed"].replace("unknown", ">89")
    with pytest.raises(rpci_cli.DataError, match="holds numbers, but also '>89'"):
        de(data, covariates=["typed"])


def test_cells_are_compared_only_for_those_who_ask(data, caplog):
    data = data[(data.obs["kind"] != "k1") | (data.obs["batch"] == "d0")].copy()
    tests = de(data, within="kind").groupby("within", observed=True).first()
    assert tests.loc["k1", ["compares", "n_a", "n_b"]].tolist() == ["samples", 1, 1]
    assert tests.loc["k2", ["compares", "n_a", "n_b"]].tolist() == ["samples", 6, 6]
    assert "treats them as replicates" not in caplog.text
    assert set(de(data, test="nb")["compares"]) == {"cells"}
    assert "treats them as replicates" in caplog.text


@pytest.mark.parametrize("test", ALL_TESTS)
def test_within_equals_each_group_alone_on_any_threads(data, test, monkeypatch):
    alone = de(data[data.obs["kind"] == "k2"].copy(), test=test, threads=1)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(passes, "SUMS_PER_PASS", 1000)
    one, two = (de(data, test=test, within="kind", threads=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert_same(two[two["within"] == "k2"], alone)


@pytest.mark.parametrize("test", ALL_TESTS)
def test_swapping_the_sides_turns_only_the_sign(data, test):
    one = de(data, test=test)
    other = de(data, test=test, contrast=("B", "A")).loc[one.index]
    np.testing.assert_allclose(one["log2fc"], -other["log2fc"], atol=1e-4)
    np.testing.assert_allclose(one["pval"], other["pval"], rtol=5e-3)


@pytest.mark.parametrize("test", ALL_TESTS)
def test_a_side_of_zeros_gives_a_finite_change_of_the_right_sign(test):
    """Even where that side is so small that one made-up count would outweigh the other's."""
    counts, cell = draw(1, cells=900).X.toarray(), np.arange(900)
    counts[:, 0], counts[:, 1] = (cell >= 888), 3 * (cell < 12)
    data = as_anndata(counts, side=np.where(cell < 12, "a", "b"), batch=(cell % 3).astype(str))
    for contrast, sign in [(("a", "b"), 1), (("b", "a"), -1)]:
        table = de(data, test=test, contrast=contrast)
        assert np.isfinite(table[NUMBERS]).all(axis=None)
        assert -20 < sign * table["log2fc"]["g0"] < 0 < sign * table["log2fc"]["g1"] < 20
        assert table["pval"]["g1"] < 0.01


@pytest.mark.parametrize("test", ALL_TESTS)
def test_a_gene_that_a_batch_never_measured_is_not_a_zero(test):
    data = draw(2, cells=900)
    counts = data.X.toarray()
    counts[:, :2] = np.random.default_rng(0).poisson(counts.sum(axis=1) / 100, (2, 900)).T
    data = as_anndata(counts, **data.obs.to_dict("list"))
    lacking = {"d0": ["g0", "g1"], "d2": ["g1"], "d4": ["g1"]}  # all of side a lacks g1
    inputs = [
        data[data.obs["batch"] == name, ~data.var_names.isin(lacking.get(name, []))].copy()
        for name in sorted(set(data.obs["batch"]))
    ]
    table = de(*inputs, test=test)
    assert "g1" not in table.index
    ours, without = table.loc["g0"], de(*inputs[1:], test=test).loc["g0"]
    assert ours["log2fc"] == pytest.approx(without["log2fc"], abs=0.02)
    assert np.log(ours["pval"]) == pytest.approx(np.log(without["pval"]), rel=0.15)
    own = data[data.obs["batch"].isin(["d2", "d4"]), "g0"].X.toarray()
    assert table["detected_a"]["g0"] == pytest.approx((own > 0).mean())
    for part in inputs:  # a batch that mixes the first two measured only what both did
        part.obs["lane"] = part.obs["batch"].replace("d1", "d0")
    mixed = de(*inputs, test=test, batch_key="lane", adjust_batch=False).loc["g0"]
    assert mixed["detected_b"] == pytest.approx(de(*inputs[2:], test=test)["detected_b"]["g0"])


@pytest.mark.parametrize("test", ["limma-trend", "mast", "wilcoxon"])
def test_corrected_values_come_from_the_layer(data, test):
    counts = data.X.toarray()
    scaled = counts / counts.sum(axis=1, keepdims=True) * 1e6
    data = data.copy()
    data.layers["corrected"] = np.log1p(scaled)
    plain = de(data, test=test, adjust_batch=False)
    assert_same(de(data, test=test, values="corrected"), plain, rtol=0.02, atol=1e-3)
    scaled[data.obs["side"] == "a", 20] *= 4
    data.layers["corrected"] = np.log1p(scaled)
    raised = de(data, test=test, values="corrected")
    assert raised["log2fc"]["g20"] - plain["log2fc"]["g20"] == pytest.approx(2, abs=0.1)


def test_corrected_values_need_correct_genes(rpci, simulated, tmp_path):
    contrast = ("--group-key", "group", "--contrast", "c_prime", "c", "--values", "corrected")
    assert "correct-genes" in rpci("de", simulated, *contrast, code=3).stderr
    rpci_cli.correct_genes(simulated, output=tmp_path / "corrected.h5ad")
    assert "\tTrue\t" in rpci("de", tmp_path / "corrected.h5ad", *contrast).stdout


def test_cells_with_no_counts_or_no_label_do_no_harm(data):
    counts = np.vstack([data.X.toarray(), np.zeros((4, 150)), np.ones((2, 150))])
    side = [*data.obs["side"], "a", "b", "a", "b", None, "c"]
    more = as_anndata(counts, side=side, batch=[*data.obs["batch"], *["d0"] * 6])
    ours, clean = de(more, test="nb"), de(data, test="nb")
    np.testing.assert_allclose(ours["pval"][clean.index], clean["pval"], rtol=1e-4)


def test_rest_and_labels_that_are_not_text(data):
    data = data.copy()
    data.obs["dose"] = np.where(data.obs["side"] == "a", 1.0, 0.0)
    data.obs["treated"] = data.obs["side"] == "a"
    expected = de(data)
    assert_same(de(data, group_key="dose", contrast=(1, 0)), expected)
    assert_same(de(data, group_key="Treated", contrast=("true", "rest")), expected)


def test_a_group_that_cannot_be_tested_is_skipped(data, caplog):
    data = data[(data.obs["kind"] != "k1") | (data.obs["side"] == "a")].copy()
    assert set(de(data, within="kind")["within"]) == {"k2", "k10"}
    assert "Skipping a vs b in kind 'k1': the sides have" in caplog.text


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (("--group-key", "sides", "--contrast", "a", "b"), 3, "Did you mean 'side'?"),
        (("--group-key", "side", "--contrast", "a", "zz"), 3, "Choose from: a, b"),
        (("--group-key", "side", "--contrast", "a", "A"), 2, "twice"),
        (("--contrast", "a", "b"), 2, "--group-key needs a value"),
        ((*CONTRAST, "--covariates", "side"), 3, "can't be told from"),
        ((*CONTRAST, "--covariates", "age", "--test", "emd"), 2, "takes no covariates"),
        ((*CONTRAST, "--min-sample-cells", "999"), 3, "a sample needs 999"),
        ((*CONTRAST, "--within", "side"), 3, "each needs 3"),
        ((*CONTRAST, "--min-cells", "9999"), 3, "Lower --min-cells"),
    ],
)
def test_errors_name_the_cause(rpci, path, tmp_path, words, code, message):
    assert message in rpci("de", path, *words, "-o", tmp_path / "de.tsv", code=code).stderr
    assert not list(tmp_path.iterdir())
