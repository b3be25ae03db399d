"""The Dask executor, on a cluster that it starts on loopback."""

import os
import shutil
import signal
from functools import partial
from pathlib import Path

import anndata as ad
import numpy as np
import pytest
from support.designs import as_cells
from support.writers import draw, h5ad, long_table, loom, tenx_h5, tenx_mtx

import rpci_cli
from rpci_cli.core.de.sample_sums import Summands, sum_parts
from rpci_cli.core.stream import cells, matrix
from rpci_cli.core.stream.gene_sums import raw_counts, sum_genes
from rpci_cli.formats.dataset.combine import combine
from rpci_cli.formats.dataset.inputs import list_sources
from rpci_cli.formats.readers.base import Reading
from rpci_cli.options.integrate import IntegrateOptions
from rpci_cli.runtime import shared_table
from rpci_cli.runtime.elsewhere import on_workers
from rpci_cli.runtime.executor import Threads
from rpci_cli.runtime.messages import log, noting_warnings
from rpci_cli.runtime.session import running
from rpci_cli.steps.registry import load_command

pytest.importorskip("dask_jobqueue", reason="the extra 'cluster' is not installed")
psutil = pytest.importorskip("psutil")


@pytest.fixture(scope="module")
def dask():
    from rpci_cli.runtime.dask.cluster import dask_executor

    with running(), dask_executor(None, None, {}, worker_timeout=1800) as executor:
        yield executor


@pytest.fixture(autouse=True)
def many_blocks(monkeypatch):
    monkeypatch.setattr(matrix, "VALUES_PER_BLOCK", 1 << 14)
    monkeypatch.setattr(cells, "BLOCKS_PER_RUN", 3)
    monkeypatch.setattr(shared_table, "ROWS_PER_JOB", 700)


def assert_same(ours, theirs):
    np.testing.assert_equal(dict(ours.obsm), dict(theirs.obsm))
    assert ours.obs.equals(theirs.obs)
    for name in ours.layers:
        assert (ours.layers[name] != theirs.layers[name]).nnz == 0
    assert (ours.X != theirs.X).nnz == 0


def test_dask_gives_what_threads_give(rpci, simulated, tmp_path):
    rpci("correct-genes", simulated, "--executor", "dask", "-o", tmp_path / "out.h5ad")
    assert_same(ad.read_h5ad(tmp_path / "out.h5ad"), rpci_cli.correct_genes(simulated))
    assert [path.name for path in tmp_path.iterdir()] == ["out.h5ad"]


def test_a_whole_run_gives_what_threads_give(rpci, simulated, tmp_path):
    folders = {executor: tmp_path / executor for executor in ("dask", "threads")}
    for executor, folder in folders.items():
        rpci("run", simulated, "--executor", executor, "-o", folder)
    assert_same(*(ad.read_h5ad(folder / "clustered.h5ad") for folder in folders.values()))
    ours, theirs = ({path.name for path in folder.iterdir()} for folder in folders.values())
    assert ours == theirs
    tables = [(folder / "markers.tsv").read_bytes() for folder in folders.values()]
    assert tables[0] == tables[1]


def test_coordinates_stay_in_the_workers_file(dask, simulated):
    options = IntegrateOptions(inputs=[simulated])
    with running() as session:
        session.executor, step = dask, load_command("integrate")
        step.take(study := step.open(options), options)
        for key in ("X_rpci_plus", "X_aligned"):
            points = study.annotations.obsm[key]
            assert (table := shared_table.file_of(points))
            assert not any(map(shared_table.file_of, (points[1:], points[:, :3], points + 1)))
    assert not table.path.exists()


def test_it_listens_on_loopback_only_and_with_tls(dask):
    own = psutil.Process()
    sockets = [c for process in (own, *own.children(True)) for c in process.net_connections()]
    assert {c.laddr.ip for c in sockets if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    addresses = [dask.client.scheduler.address, *dask.client.nthreads()]
    assert all(address.startswith("tls://") for address in addresses)


class KillsAWorker:
    """Passes work on to Dask, and kills a worker early in each of the chosen passes."""

    def __init__(self, dask, passes):
        self.dask, self.passes, self.started, self.killed = dask, passes, 0, 0
        self.n_workers = len(dask.client.nthreads())

    def map(self, job, items):
        return self._killing(self.dask.map(job, items))

    def map_runs(self, job, join, runs):
        return self._killing(self.dask.map_runs(job, join, runs))

    def _killing(self, results):
        self.started += 1
        for number, result in enumerate(results):
            if number == 0 and self.started in self.passes:
                self.dask.client.wait_for_workers(self.n_workers)
                os.kill(next(iter(self.dask.client.run(os.getpid).values())), signal.SIGKILL)
                self.killed += 1
            yield result


def test_a_killed_worker_changes_nothing(dask, simulated, tmp_path):
    options = IntegrateOptions(inputs=[simulated], output=tmp_path / "out.h5ad")
    with running() as session:
        session.executor = counter = KillsAWorker(dask, ())
        load_command("integrate")(options)
        session.executor = killer = KillsAWorker(dask, range(1, counter.started + 1))
        load_command("integrate")(options)
    assert_same(ad.read_h5ad(options.output), rpci_cli.integrate(simulated))
    assert killer.killed == counter.started


def test_sums_are_those_of_threads_to_the_last_bit(dask, monkeypatch):
    rng = np.random.default_rng(0)
    counts, batch = rng.poisson(1, (3000, 90)), rng.integers(7, size=3000)
    monkeypatch.setattr(matrix, "VALUES_PER_BLOCK", 5000)
    some, found = as_cells(counts, np.where(np.arange(3000) < 900, 0, batch)), []
    for executor in (Threads(1), Threads(3), dask):
        with running() as session:
            session.executor = executor
            found.append(vars(sum_genes(some)))
    for other in found[1:]:
        np.testing.assert_equal(other, found[0])
    logs = np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e6)
    expected = [logs[some.batch == own].sum(axis=0) for own in range(7)]
    np.testing.assert_allclose(found[0]["total"], expected, rtol=1e-5)
    np.testing.assert_array_equal(found[0]["of_cells"][0], counts.sum(axis=1))


def test_the_workers_convert_the_inputs(dask, tmp_path, monkeypatch):
    samples = [draw(seed, 60, 400) for seed in range(8)]
    monkeypatch.chdir(tmp_path)  # where the workers are not
    by_gene, dense = (ad.read_h5ad(h5ad(Path("plain.h5ad"), one)) for one in samples[:2])
    by_gene.X, dense.X = by_gene.X.tocsc(), dense.X.toarray()
    by_gene.layers["other"] = by_gene.X * 2
    by_gene.write_h5ad("by_gene.h5ad")
    dense.write_h5ad("dense.h5ad", compression="gzip")
    inputs = [
        *("by_gene.h5ad", "dense.h5ad"),
        tenx_mtx(Path("folder"), samples[2]),
        ad.read_h5ad(h5ad(Path("plain.h5ad"), samples[3])),  # which stays in this process
        tenx_h5(Path("tenx.h5"), samples[4], compression="gzip"),
        loom(Path("cells.loom"), samples[5]),
        long_table(Path("long.tsv"), samples[6]),
        shutil.make_archive("packed", "zip", tenx_mtx(Path("packed"), samples[7])),
    ]

    def read():
        combined = combine(list_sources(inputs, None, None)[0], Reading(), None)
        rows = np.arange(combined.matrix.n_rows)
        other = combined.annotations.layers["other"].take(rows).toarray()
        return combined.matrix.read(rows).to_dense(), other, list(combined.samples)

    with running():
        on_threads = read()
    for reader in ("mtx", "h5ad", "tenx_h5", "loom", "text_table"):
        monkeypatch.delattr(f"rpci_cli.formats.readers.{reader}.read")  # in this process alone
    with running() as session:
        session.executor = dask
        np.testing.assert_equal(read(), on_threads)
        damaged = Path("folder/matrix.mtx")
        damaged.write_text(damaged.read_text().rsplit("\n", 3)[0] + "\n")
        with pytest.raises(rpci_cli.DataError, match=r"folder/matrix\.mtx ends after"):
            read()


def test_sums_of_samples_are_those_of_threads_to_the_last_bit(dask, monkeypatch):
    rng = np.random.default_rng(1)
    counts, depth = rng.negative_binomial(1, 0.3, (2000, 60)), rng.uniform(1, 2, 1000)
    comparisons = [
        Summands(np.arange(start, 2000, 2), np.arange(1000) // size, depth, np.ones(1000), 2)
        for start, size in enumerate([100, 350])
    ]

    def sums(executor, values_per_block):
        monkeypatch.setattr(matrix, "VALUES_PER_BLOCK", values_per_block)
        with running() as session:
            session.executor, some = executor, as_cells(counts, np.zeros(2000, int))
            return list(map(vars, sum_parts(some, raw_counts, 1.0, comparisons)))

    in_runs = sums(dask, 5000)
    np.testing.assert_equal(in_runs, sums(Threads(2), 5000))
    for ours, of_one_block in zip(in_runs, sums(Threads(1), 1 << 20), strict=True):
        for name in ours:
            np.testing.assert_allclose(ours[name], of_one_block[name], rtol=1e-12)


def test_an_array_is_sent_again_only_if_it_has_changed(dask):
    from rpci_cli.runtime.dask.parcels import Parcels

    parcels, table = Parcels(dask.client), np.arange(10_000)
    first, again = (parcels.pack((number, table))[1:] for number in range(2))
    assert [one.key for one in first] == [one.key for one in again]
    assert len(first) == 1
    for value in (-1, -2):
        table[7] = value
        assert list(dask.map(partial(np.take, table), [7, 8])) == [value, 8]


def test_a_worker_s_message_reaches_the_user(dask):
    with running() as session, noting_warnings(noted := []):
        session.executor = dask
        list(on_workers(log.warning, ["first", "second"]))
    assert noted == ["first", "second"]


def test_workers_that_keep_dying_stop_the_run():
    """On a cluster of its own, which may be left without any worker."""
    from rpci_cli.runtime.dask.cluster import dask_executor

    with (
        running(),
        dask_executor(None, None, {}, worker_timeout=5) as doomed,
        pytest.raises(rpci_cli.UsageError, match="nothing was written"),
    ):
        list(doomed.map(os._exit, [1]))


def test_a_worker_s_error_reaches_the_user(dask, simulated):
    data = ad.read_h5ad(simulated)
    data.X.data[-1] = np.nan
    with running() as session, pytest.raises(rpci_cli.DataError, match="nan"):
        session.executor = dask
        rpci_cli.hvg(data)
