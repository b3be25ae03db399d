"""The trainer and the pieces of the losses, each against a plain version."""

import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import rankdata, spearmanr
from sklearn.metrics import roc_auc_score

from rpci_cli.methods.base import Problem
from rpci_cli.methods.neural.bermuda import warmth, with_partners
from rpci_cli.methods.neural.declare import Training
from rpci_cli.methods.neural.feed import Feed
from rpci_cli.methods.neural.labels import known_types
from rpci_cli.methods.neural.minibatches import Sampler
from rpci_cli.methods.neural.schedule import Schedule, in_epochs, in_steps
from rpci_cli.options.integrate import IntegrateOptions
from rpci_cli.runtime.errors import DataError, UsageError
from rpci_cli.runtime.session import running
from rpci_cli.steps.shared.inputs import open_counts

torch = pytest.importorskip("torch", reason="the extra 'neural' is not installed")

from rpci_cli.methods.neural import clusters, device, layers  # noqa: E402
from rpci_cli.methods.neural.mmd import squared_mmd  # noqa: E402
from rpci_cli.methods.neural.trainer import STEPS_PER_CHECK, Trainer  # noqa: E402


@pytest.fixture
def problem(counts, monkeypatch):
    monkeypatch.setattr("rpci_cli.core.stream.matrix.VALUES_PER_BLOCK", 1 << 14)  # several blocks
    options = IntegrateOptions(inputs=[counts], batch_key="batch", device="cpu")
    with running(1):
        dataset = open_counts(options).dataset
        genes = np.arange(0, 200, 2)
        yield Problem(dataset.cells, genes, None, 0, None, "cpu", None, None, lambda: 0, False)


def test_listing_the_methods_loads_no_torch():
    code = "import sys, rpci_cli; rpci_cli.list_methods(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_feed_gives_any_cells_as_a_matrix_in_memory_would(problem, counts):
    dense, batch = counts.X.toarray(), counts.obs["batch"].cat.codes.to_numpy()
    logs = np.log1p(dense / dense.sum(axis=1, keepdims=True) * 1e4)[:, problem.genes]
    feed, rows = Feed(problem), np.random.default_rng(0).choice(len(dense), 50)
    np.testing.assert_allclose(feed.values(rows), logs[rows], rtol=1e-5)
    for row, z_scores, shares in zip(
        rows, feed.standardized(rows), feed.within_unit(rows), strict=True
    ):
        own = logs[batch == batch[row]]  # the first gene is all zero in one batch
        expected = (logs[row] - own.mean(axis=0)) / own.std(axis=0).clip(1e-9)
        np.testing.assert_allclose(z_scores, expected.clip(-6, 6), atol=1e-3)
        np.testing.assert_allclose(shares, logs[row] / own.max(axis=0).clip(1e-9), rtol=1e-5)


def test_held_out_cells_are_never_trained_on_and_all_others_are():
    groups = [np.arange(200), np.arange(200, 300), np.arange(300, 303)]
    sampler = Sampler(groups, None, 60, seed=0)
    drawn = [sampler.draw(sampler.training) for _ in range(200)]
    unseen = np.setdiff1d(np.arange(303), np.concatenate([each.rows for each in drawn]))
    assert sorted(unseen) == sorted(np.concatenate(sampler.held_out[:2])) and len(unseen) == 30
    for group, rows in zip(drawn[0].groups, drawn[0].by_group(), strict=True):
        assert len(set(rows) & set(groups[group])) == min(20, len(groups[group]))


def test_training_follows_the_originals_rule_unless_the_settings_say_otherwise():
    assert in_epochs(Training(), 12_800, epochs=40, patience=10) == (4000, 1000)
    assert in_epochs(Training(), 128_000, epochs=40, patience=10) == (40_000, 2000)
    assert in_epochs(Training(), 100, epochs=40, patience=10) == (40, 250)
    assert in_epochs(Training(epochs=3, minibatch=64), 12_800, epochs=40) == (600, None)
    assert in_epochs(Training(steps=9000, patience=7), 12_800, epochs=40) == (9000, 7)
    assert in_steps(Training(), 12_800, steps=1000) == (1000, None)
    assert in_steps(Training(epochs=2), 12_800, steps=1000) == (200, None)


@pytest.mark.parametrize(("patience", "steps", "weight"), [(100, 200, 1), (None, 300, 3)])
def test_with_patience_training_stops_and_keeps_the_best_weights(problem, patience, steps, weight):
    trainer = Trainer(problem, Training(learning_rate=0.01))
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)

    def loss(_minibatch):  # training climbs by 0.01 a step, past the held-out optimum at 1
        return (-network.weight if network.training else (network.weight - 1) ** 2).sum()

    trainer.fit([network], loss, Schedule(300, patience))
    assert trainer.findings["steps_trained"] == steps
    assert network.weight.item() == pytest.approx(weight, abs=1e-3)


@pytest.mark.parametrize(
    ("patience", "hold_out", "share"), [(None, False, 1), (1000, False, 0.9), (None, True, 0.9)]
)
def test_cells_are_held_out_only_for_a_reason(problem, patience, hold_out, share):
    trainer, network, seen = Trainer(problem, Training()), torch.nn.Linear(1, 1), set()

    def loss(minibatch):
        seen.update(minibatch.rows if network.training else [])
        return network.weight.sum()

    trainer.fit([network], loss, Schedule(200, patience), hold_out=hold_out)
    assert len(seen) == pytest.approx(share * len(trainer.cells), abs=1)


def test_a_diverged_run_is_an_error_at_the_first_check(problem):
    trainer, network, seen = Trainer(problem, Training()), torch.nn.Linear(1, 1), []

    def loss(_minibatch):
        seen.append(network.training)
        return network.weight.sum() * np.nan

    with pytest.raises(UsageError, match="learning_rate"):
        trainer.fit([network], loss, Schedule(700, None))
    assert sum(seen) == STEPS_PER_CHECK


def test_torch_gets_one_thread_and_the_callers_state_returns():
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    state = torch.get_rng_state()
    with running(2):
        device.start_torch("cpu", 7)
        assert torch.get_num_threads() == 1 and torch.initial_seed() == 7
    assert torch.get_num_threads() == 3 and torch.equal(torch.get_rng_state(), state)
    torch.set_num_threads(threads)


@pytest.mark.parametrize(
    ("wanted", "present", "chosen"),
    [("auto", True, "cuda"), ("auto", False, "cpu"), ("cpu", True, "cpu"), ("cuda", True, "cuda")],
)
def test_the_choice_of_device(monkeypatch, wanted, present, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: present)
    monkeypatch.setattr(device, "try_gpu", lambda: None)
    assert device.choose_device(wanted).type == chosen


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("CUDA error: no kernel image is available\nCompile with TORCH_USE_CUDA_DSA"),
        torch.OutOfMemoryError("CUDA out of memory."),
        torch.cuda.DeferredCudaCallError("CUDA call failed lazily at initialization"),
    ],
)
def test_a_gpu_that_cannot_run_is_passed_over_unless_it_was_asked_for(monkeypatch, error):
    def fail(*_shape, **_options):
        raise error

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    assert device.choose_device("auto").type == "cpu"
    with pytest.raises(UsageError, match=f"cannot run on it .{str(error)[:15]}.*--device cpu"):
        device.choose_device("cuda")


def test_labels_that_name_no_type_are_gaps(problem):
    gaps = ["Unknown", "unknown", "UNASSIGNED", "unlabeled", "NA", "n/a", "nan", "?", "rest", None]
    types = ["NK", "Na", "T cell", "unknown progenitor"]
    problem = replace(problem, column=lambda _: pd.Categorical(gaps + types))
    found = known_types(problem, unlabelled="rest")
    assert list(found.categories) == types
    assert list(found.codes) == [-1] * len(gaps) + [0, 1, 2, 3]
    with pytest.raises(UsageError, match="Did you mean 'rest'"):
        known_types(problem, unlabelled="rets")
    with pytest.raises(DataError, match="No cell has a type"):
        known_types(replace(problem, column=lambda _: pd.Categorical(gaps)), unlabelled="rest")


def test_bermuda_takes_every_cluster_in_a_step_or_else_some_with_their_matches():
    paired, rng = np.roll(np.eye(40, dtype=bool), 20, axis=1), np.random.default_rng(0)
    assert list(with_partners(paired, minibatch=400)(rng)) == list(range(40))
    draws = [with_partners(paired, minibatch=100)(rng) for _ in range(100)]
    assert all(len(own) <= 10 and set(own) == set((own + 20) % 40) for own in draws)
    assert len(set(np.concatenate(draws))) == 40


def test_bermudas_pull_grows_with_the_learning_done_as_its_originals_does():
    epochs = np.arange(1, 2001)
    rates, pull = 0.5 ** (epochs // 200), 2 / (1 + np.exp(-10 * epochs / 2000)) - 1
    ours = list(map(warmth, rates.cumsum() / rates.sum()))
    np.testing.assert_allclose(ours, pull, atol=0.05)
    assert warmth(0) == 0 and warmth(np.inf) == pytest.approx(pull[-1])


@pytest.mark.parametrize("n_cells", [1, 12, 300])
def test_the_shared_neighbour_graph_holds_the_jaccard_indices(n_cells):
    points = np.random.default_rng(0).normal(size=(n_cells, 8)).astype(np.float32)
    hoods = [set(row[:30]) for row in cdist(points, points).argsort(axis=1)]
    expected = np.array([[len(one & other) / len(one | other) for other in hoods] for one in hoods])
    expected *= (expected >= 1 / 15) & ~np.eye(n_cells, dtype=bool)
    np.testing.assert_allclose(clusters.shared_neighbours(points, 30).toarray(), expected, 1e-6)


@pytest.mark.parametrize("biased", [False, True])
def test_the_mmd_is_the_textbook_estimate(biased):
    rng, sizes, widths = np.random.default_rng(0), [7, 12, 5], [1.0, 6.0]
    groups = [rng.normal(at, 1, (size, 3)) for at, size in enumerate(sizes)]

    def mean_kernel(left, right):
        kernel = sum(np.exp(-cdist(left, right, "sqeuclidean") / width) for width in widths)
        if left is right and not biased:
            return kernel[~np.eye(len(left), dtype=bool)].mean()
        return kernel.mean()

    expected = [
        mean_kernel(one, one) + mean_kernel(other, other) - 2 * mean_kernel(one, other)
        for one, other in product(groups, groups)
    ]
    points = torch.tensor(np.concatenate(groups), dtype=torch.float32)
    np.testing.assert_allclose(
        squared_mmd(points, sizes, widths, biased).ravel(), expected, atol=1e-5
    )
    np.testing.assert_allclose(
        squared_mmd(points / 50, sizes), squared_mmd(points, sizes), atol=1e-5
    )


def test_the_posterior_has_the_stated_spread_and_divergence():
    mean, deviation = torch.tensor([1.0, -2.0]), torch.tensor([0.5, 2.0])
    encoded = torch.cat([mean, 2 * deviation.log()]).repeat(20_000, 1)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        draws, divergence = layers.sample_posterior(encoded, noisy=True)
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(normal(mean, deviation), normal(0, 1)).sum()
    assert float(divergence) == pytest.approx(float(expected), rel=1e-4)
    np.testing.assert_allclose(draws.std(dim=0), deviation, rtol=0.03)
    assert torch.equal(layers.sample_posterior(encoded, noisy=False)[0][0], mean)


def test_cluster_similarity_is_the_auroc_of_neighbour_voting():
    rng = np.random.default_rng(0)
    kinds = rng.normal(0, 0.3, (3, 300))
    cells = [kinds[kind] + rng.normal(size=(8 + kind, 300)) for kind in (0, 1, 2, 1, 0)]
    batch = np.array([0, 0, 0, 1, 1])
    cluster = np.repeat(range(5), list(map(len, cells)))
    between = spearmanr(np.concatenate(cells), axis=1)[0]

    def auroc(tested, voted):
        own, other = (batch[cluster] == batch[side] for side in (tested, voted))
        network = rankdata(between[own][:, other]).reshape(own.sum(), -1)
        votes = network[:, cluster[other] == voted].sum(axis=1) / network.sum(axis=1)
        return roc_auc_score(cluster[own] == tested, votes)

    found = clusters.voting_similarity(list(map(clusters.rank_profiles, cells)), batch)
    for one, other in product((0, 1, 2), (3, 4)):
        expected = (auroc(one, other) + auroc(other, one)) / 2
        assert found[one, other] == found[other, one] == pytest.approx(expected, abs=0.005)
