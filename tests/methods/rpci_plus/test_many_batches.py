"""With hundreds of batches, planted changes are kept and none is invented."""

import numpy as np
from scipy.sparse import csr_matrix
from support.designs import experiment, purity, reported

import rpci_cli
from rpci_cli.methods.rpci_plus import matched, settle, stored_tallies

USUAL, TREATED = {"a": 60, "b": 50, "c": 50}, {"a": 60, "b_prime": 50, "c": 50}


def names(n_batches):
    return [f"n{number:03}" for number in range(n_batches)]


def counted(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or original(*given))
    return calls


def test_a_change_that_many_share_is_one_difference_and_is_judged_once(monkeypatch):
    batches, calls = names(180), counted(monkeypatch, settle, "_sides")
    design = dict.fromkeys(batches, USUAL) | dict.fromkeys(batches[::3], TREATED)
    result = rpci_cli.integrate(experiment(design))
    [(_, changed, unchanged)] = reported(result)
    assert changed.split(", ") == batches[::3]
    assert set(unchanged.split(", ")) == set(batches) - set(batches[::3])
    assert purity(result) > 0.95
    assert len(calls) < 10


def test_ordinary_batches_do_not_stand_out_against_the_odd_ones():
    batches, rng = names(200), np.random.default_rng(0)
    data = experiment(dict.fromkeys(batches, USUAL), genes=1000, depth=1500)
    counts = data.X.toarray().astype(int)
    for batch in batches[::5]:
        cells = (data.obs["batch"] == batch) & (data.obs["group"] == "b")
        own = np.ix_(cells, rng.random(data.n_vars) < 0.25)
        counts[own] = rng.binomial(counts[own], 0.2)
    data.X = csr_matrix(counts.astype(np.float32))
    assert sorted(changed for _, changed, _ in reported(rpci_cli.integrate(data))) == batches[::5]


def test_sums_in_scratch_space_give_the_same_factors_from_one_reading(monkeypatch):
    integrated = rpci_cli.integrate(experiment(dict.fromkeys(names(7), USUAL)), reference="n000")
    calls = counted(monkeypatch, stored_tallies, "tally_counts")
    expected = rpci_cli.correct_genes(integrated).layers["corrected"]
    [(_, _, samples, _, n_groups)] = calls
    for module in (matched, stored_tallies):
        monkeypatch.setattr(module, "MAX_TALLIES", 3 * n_groups)
    monkeypatch.setattr(matched, "SUMS_AT_ONCE", 4 * n_groups * integrated.n_vars)
    assert (rpci_cli.correct_genes(integrated).layers["corrected"] != expected).nnz == 0
    np.testing.assert_equal(
        [call[2] for call in calls[1:]], [samples[:3], samples[3:6], samples[6:]]
    )
