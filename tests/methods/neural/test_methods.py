"""Each neural method against its original, or else for the property that defines it."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

import rpci_cli
from rpci_cli.methods.neural.desc import sharpened
from rpci_cli.methods.neural.scgen import shift_types

pytest.importorskip("torch", reason="the extra 'neural' is not installed")
needs_scvi = pytest.mark.skipif(not find_spec("scvi"), reason="the extra 'scvi' is not installed")

REFERENCE = Path(__file__).parents[2] / "reference" / "neural"
METHODS = ["scgen", "trvae", "desc", "saucie", "bermuda", "mmd-resnet"]
METHODS += [pytest.param(name, marks=needs_scvi) for name in ("scvi", "scanvi")]


def run(cells, method, options=None, **settings):
    options = {"batch_key": "batch", "reference": "0", "device": "cpu", **(options or {})}
    if method in ("scgen", "scanvi"):
        options.setdefault("label_key", "kind")
    return rpci_cli.integrate(cells, method=method, all_genes=True, settings=settings, **options)


def points(result):
    return result.obsm[result.uns["default_embedding"]]


def findings(result):
    return result.uns["rpci"]["steps"]["integrate"]


def codes(cells, key):
    return cells.obs[key].cat.codes.to_numpy()


def log_values(result):
    """Per 10,000, where X is per million."""
    return np.log1p(np.expm1(result.X.toarray()) / 100)


def neighbours(embedding):
    return NearestNeighbors(n_neighbors=15).fit(embedding).kneighbors()[1]


def alike(near, labels):
    """The share of neighbours with the cell's own label. Three mixed batches give 1/3."""
    return (labels[near] == labels[:, None]).mean()


def overlap(near, other):
    return (near[:, :, None] == other[:, None, :]).any(axis=2).mean()


def batch_mmd(result):
    """Between the reference and the other batches, with the median distance as the width."""
    distances = cdist(points(result), points(result), "sqeuclidean")
    inside = codes(result, "batch") == 0
    weights = inside / inside.sum() - ~inside / (~inside).sum()
    return weights @ np.exp(-distances / np.median(distances)) @ weights


def test_scgen_shifts_pertpys_latent_space_as_pertpy_does(counts):
    original = np.load(REFERENCE / "scgen.npz")
    shifted = shift_types(
        original["latent"][0], codes(counts, "kind"), codes(counts, "batch"), None
    )
    by_type = np.argsort(codes(counts, "kind"), kind="stable")  # as pertpy leaves obsm["latent"]
    np.testing.assert_allclose(shifted[by_type], original["shifted"][0], atol=1e-4)


def test_scgen_corrects_genes_as_pertpy_does(counts):
    result = run(counts, "scgen", {"reference": None}, steps=400)
    own = result.layers["corrected"].toarray()[::8, ::8]
    first, second = np.load(REFERENCE / "scgen.npz")["genes"]
    correlations = np.corrcoef(
        [(each - each.mean(axis=0)).ravel() for each in (own, first, second)]
    )
    assert correlations[0, 1:].min() > correlations[1, 2] - 0.05

    # Each type should lie at its mean in its largest batch. pertpy's values fall 0.2 below that.
    kind, batch, logs = codes(counts, "kind"), codes(counts, "batch"), log_values(result)[:, ::8]
    for name in range(4):
        wanted = logs[(kind == name) & (batch == np.bincount(batch[kind == name]).argmax())]
        gaps = [each[kind[::8] == name].mean(axis=0) - wanted.mean(axis=0) for each in (own, first)]
        assert np.abs(gaps[0]).mean() < np.abs(gaps[1]).mean()


def test_scgen_prefers_the_reference_and_moves_unlabelled_cells_with_their_batch():
    latent = np.array([0, 0, 4, 10, 16, 7, 30], np.float32)[:, None]
    types, batch = np.array([0, 0, 0, 1, 1, -1, 2]), np.array([0, 0, 1, 0, 1, 1, 2])
    assert list(shift_types(latent, types, batch, None)[:, 0]) == [0, 0, 0, 10, 10, 2, 30]
    assert list(shift_types(latent, types, batch, 1)[:, 0]) == [4, 4, 4, 16, 16, 7, 30]


@needs_scvi
@pytest.mark.parametrize("method", ["scvi", "scanvi"])
def test_scvi_finds_the_neighbours_that_scvi_tools_own_trainer_finds(counts, method):
    first, second = np.load(REFERENCE / "scvi.npz")[method]
    near = neighbours(points(run(counts, method, epochs=100)))
    assert overlap(near, first) > 0.8 * overlap(second, first)
    for labels in (codes(counts, "batch"), codes(counts, "kind")):
        assert alike(near, labels) == pytest.approx(alike(first, labels), abs=0.1)


@needs_scvi
def test_scanvi_learns_from_labels_that_most_cells_lack(counts):
    cells = counts.copy()
    cells.obs["few"] = cells.obs["condition"].where(np.arange(len(cells)) % 2 == 0)
    unlabelled = cells.obs["few"].isna().to_numpy()
    found = [
        alike(neighbours(points(result)[unlabelled]), codes(cells, "condition")[unlabelled])
        for result in (
            run(cells, "scvi", steps=200),
            run(cells, "scanvi", {"label_key": "few"}, steps=200),
        )
    ]
    assert found[1] > found[0] + 0.03


@pytest.mark.parametrize("method", ["scgen", pytest.param("scanvi", marks=needs_scvi)])
def test_unknown_cells_count_as_unlabelled_ones(counts, method):
    cells, hidden = counts[::4].copy(), np.arange(len(counts[::4])) % 2 == 0
    kind = cells.obs["kind"].astype(str)
    cells.obs["gaps"] = kind.mask(hidden)
    cells.obs["words"] = kind.mask(hidden, np.resize(["Unknown", "unknown", ""], len(cells)))
    gaps, words = (run(cells, method, {"label_key": key}, steps=4) for key in ("gaps", "words"))
    np.testing.assert_array_equal(points(words), points(gaps))


@needs_scvi
def test_scanvi_warms_up_anew_for_a_third_of_the_epochs(counts, monkeypatch):
    from scvi.module import SCANVAE

    weights, loss = [], SCANVAE.loss

    def recorded(module, *given, kl_weight, **others):
        weights.extend([kl_weight] * module.training)
        return loss(module, *given, kl_weight=kl_weight, **others)

    monkeypatch.setattr(SCANVAE, "loss", recorded)
    result = run(counts[::4].copy(), "scanvi", epochs=9)  # of two steps each
    assert findings(result)["steps_trained"] == 18 + 6
    np.testing.assert_allclose(weights, np.arange(1, 7) / 2 / 400)


@pytest.mark.parametrize("method", ["trvae", "saucie", "bermuda"])
def test_the_mmd_term_is_what_brings_the_batches_together(counts, method):
    without, result = run(counts, method, steps=300, mmd_weight=0), run(counts, method, steps=300)
    assert batch_mmd(result) < batch_mmd(without) / 2
    purity = alike(neighbours(points(result)), codes(counts, "kind"))
    assert purity > (0.85 if method == "saucie" else 0.95)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_saucie_keeps_the_types_of_a_small_study_through_its_whole_training(counts, seed):
    result = run(counts, "saucie", {"seed": seed})
    assert alike(neighbours(points(result)), codes(counts, "kind")) > 0.85


@pytest.mark.parametrize("method", ["trvae", "saucie"])
def test_corrected_genes_lie_at_the_reference(counts, method):
    result, batch = run(counts, method, {"reference": "2"}, steps=300), codes(counts, "batch")
    logs = log_values(result)
    wanted, corrected = logs[batch == 2].mean(axis=0), result.layers["corrected"].toarray()
    gaps = [np.abs(values[batch == 0].mean(axis=0) - wanted).mean() for values in (logs, corrected)]
    assert gaps[1] < gaps[0] / 2


def test_bermuda_leaves_apart_the_types_that_only_one_batch_has(counts):
    batch, kind = codes(counts, "batch"), codes(counts, "kind")
    cells = counts[((batch == 0) & (kind != 3)) | ((batch == 1) & (kind != 2))].copy()
    result = run(cells, "bermuda", steps=400)
    near, kind = neighbours(points(result)), codes(cells, "kind")
    assert findings(result)["cluster_pairs"] == 2
    assert alike(near, kind) > 0.95


def first_of_each_batch(cells, sizes):
    batch = codes(cells, "batch")
    return cells[np.concatenate([np.flatnonzero(batch == at)[:n] for at, n in enumerate(sizes)])]


@pytest.mark.parametrize("size", [60, 100])
def test_bermuda_matches_small_batches(counts, size, caplog):
    result = run(first_of_each_batch(counts, [size] * 3).copy(), "bermuda", steps=1)
    assert findings(result)["cluster_pairs"] >= 3
    assert "Nothing aligns" not in caplog.text


def test_bermuda_names_a_batch_that_it_could_not_match(counts, caplog):
    run(first_of_each_batch(counts, [150, 150, 4]).copy(), "bermuda", steps=1)
    assert "a cluster like theirs: 2." in caplog.text


def test_bermudas_warm_up_scales_its_pull(counts, monkeypatch):
    free, pulled = (points(run(counts, "bermuda", steps=10, mmd_weight=w)) for w in (0, 0.01))
    monkeypatch.setattr("rpci_cli.methods.neural.bermuda.warmth", lambda _: 0)
    np.testing.assert_array_equal(points(run(counts, "bermuda", steps=10)), free)
    assert np.abs(pulled - free).max() > 1e-3


def test_the_program_leaves_quietly_after_training(counts, tmp_path):
    counts[:300].copy().write_h5ad(tmp_path / "in.h5ad")
    words = "-m rpci_cli integrate in.h5ad --method saucie --settings steps=1 -o out.h5ad"
    done = subprocess.run([sys.executable, *words.split()], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0
    assert b"leaked" not in done.stderr


def test_mmd_resnet_lowers_the_mmd_and_leaves_the_reference_where_it_was(counts):
    before, result = run(counts, "pca"), run(counts, "mmd-resnet", steps=150)
    reference = codes(counts, "batch") == 0
    np.testing.assert_allclose(points(result)[reference], points(before)[reference], atol=1e-4)
    assert batch_mmd(result) < batch_mmd(before) / 3
    assert alike(neighbours(points(result)), codes(counts, "kind")) > 0.95


def test_desc_sharpens_its_clusters_with_no_batch_labels(counts):
    result = run(counts, "desc", steps=150, scale_by_batch=False, tolerance=0)
    before, after = findings(result)["confidence"]
    assert after > 1.5 * before
    assert alike(neighbours(points(result)), codes(counts, "kind")) > 0.95
    relabelled = run(
        counts, "desc", {"batch_key": "second"}, steps=150, scale_by_batch=False, tolerance=0
    )
    np.testing.assert_allclose(points(relabelled), points(result), atol=1e-5)


def test_descs_target_squares_the_shares_and_evens_the_clusters():
    shares = np.array([[0.8, 0.2], [0.5, 0.5], [0.7, 0.3]])
    expected = [[8 / 9, 1 / 9], [1 / 3, 2 / 3], [0.245 / 0.335, 0.09 / 0.335]]
    np.testing.assert_allclose(sharpened(shares), expected)


@pytest.mark.parametrize("method", METHODS)
def test_the_seed_alone_decides_the_result(counts, method):
    cells = counts[:200].copy()
    first, other = (
        points(run(cells, method, {"seed": seed, "threads": 1}, steps=4)) for seed in (0, 1)
    )
    np.testing.assert_array_equal(points(run(cells, method, {"threads": 2}, steps=4)), first)
    assert np.abs(other - first).max() > 1e-3


@pytest.mark.parametrize("method", METHODS)
def test_a_tiny_batch_an_empty_cell_and_a_second_factor(counts, method):
    batch = codes(counts, "batch")
    cells = counts[np.r_[np.flatnonzero(batch == 0)[:80], np.flatnonzero(batch == 1)[:2]]].copy()
    cells.X.data[: cells.X.indptr[1]] = 0
    cells.obs["second"] = ["a"] * 40 + ["b"] * 42
    result = run(cells, method, {"n_components": 3, "second_batch_key": "second"}, steps=4)
    assert points(result).shape == (82, 3) and np.isfinite(points(result)).all()


def test_a_missing_gpu_is_an_error_with_its_fix(rpci, simulated, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    words = [simulated, "--batch-key", "batch", "--method", "trvae", "-o", tmp_path / "out.h5ad"]
    assert "--device cpu" in rpci("integrate", *words, "--device", "cuda", code=2).stderr
    assert not list(tmp_path.iterdir())


def test_mmd_resnet_refuses_a_batch_of_one_cell(counts):
    cells = counts[:50].copy()
    cells.obs["batch"] = ["0"] * 49 + ["alone"]
    with pytest.raises(rpci_cli.DataError, match="'alone' has one cell"):
        run(cells, "mmd-resnet")


@needs_scvi
def test_scvi_refuses_normalised_values_and_scanvi_a_single_type(counts):
    cells = counts[:100].copy()
    cells.obs["kind"] = "T cell"
    with pytest.raises(rpci_cli.DataError, match="only one cell type"):
        run(cells, "scanvi")
    cells.X = cells.X.log1p()
    with pytest.raises(rpci_cli.DataError, match="raw counts"):
        run(cells, "scvi", {"normalized": True})
