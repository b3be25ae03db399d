"""What `run` does to its folder: it resumes, and it never loses a file or leaves a stale one."""

import errno
import json
import re
import shutil
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest

import rpci_cli
from rpci_cli.core.metrics import scores
from rpci_cli.methods.rpci_plus import method
from rpci_cli.runtime import session, whole_pages
from rpci_cli.runtime.errors import DataError
from rpci_cli.steps import embed
from rpci_cli.steps.shared import choices, inputs
from rpci_cli.study.folder import locked_folder

DE = {"group-key": "condition", "contrast": ["treated_c", "control"], "within": "cluster"}
TABLES = {"qc.tsv", "hvg.tsv", "refs.tsv", "markers.tsv", "markers_tested.tsv"}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "counts.h5ad"
    rpci_cli.simulate(output=path, cells=480, genes=300, batches=6, depth=2000, seed=1)
    return path


@pytest.fixture
def run(rpci, small, tmp_path, monkeypatch):
    """`run(cluster={...})` writes a config with those sections, and returns the steps taken."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(small, "counts.h5ad")

    def run(*flags, code=0, skip=("evaluate", "report"), **sections):
        own = {"inputs": ["counts.h5ad"], "output": "out", "skip": skip}
        Path("study.yaml").write_text(json.dumps({"run": own, "qc": {"min-genes": 10}, **sections}))
        run.stderr = rpci("run", "-c", "study.yaml", *flags, code=code).stderr
        return re.findall(r"^\[\d+/\d+\] (\S+)$", run.stderr, re.MULTILINE)

    return run


def files(folder="out"):
    return {path.name: path.stat().st_mtime_ns for path in Path(folder).glob("[!.]*")}


def assert_same_results(one, other):
    assert files(one).keys() == files(other).keys()
    for name in files(one):
        if name.endswith(".tsv"):
            assert Path(one, name).read_text() == Path(other, name).read_text(), name
    one, other = (ad.read_h5ad(f"{folder}/clustered.h5ad") for folder in (one, other))
    pd.testing.assert_frame_equal(one.obs, other.obs, check_like=True)
    for part in ("layers", "obsm", "varm", "obsp"):
        assert set(getattr(one, part)) == set(getattr(other, part))
        for name, values in getattr(one, part).items():
            assert (values != getattr(other, part)[name]).sum() == 0, name


def test_one_fit_one_choice_of_genes_and_one_h5ad(run, monkeypatch):
    calls = []
    watched = (method, "fit_plus"), (choices, "find_variable_genes"), (choices, "rank_references")
    for module, name in (*watched, (inputs, "open_dataset")):

        def counted(*arguments, name=name, function=getattr(module, name)):  # noqa: B008
            calls.append(name)
            return function(*arguments)

        monkeypatch.setattr(module, name, counted)
    run(skip=[], de=DE)
    assert sorted(calls) == sorted([name for _, name in watched] + ["open_dataset"] * 2)
    assert files().keys() == TABLES | {
        "clustered.h5ad",
        "de.tsv",
        "metrics.tsv",
        "report.html",
        "rpci_mqc.tsv",
    }
    assert set(ad.read_h5ad("out/clustered.h5ad").layers) - {None} == {"counts", "corrected"}


def test_keep_steps_writes_the_earlier_files_too(run):
    run("--keep-steps")
    assert files().keys() == TABLES | {
        f"{name}.h5ad" for name in ("qc", "integrated", "corrected", "clustered")
    }
    assert "X_rpci_plus" not in ad.read_h5ad("out/qc.h5ad").obsm
    assert "corrected" not in ad.read_h5ad("out/integrated.h5ad").layers
    Path("out/clustered.h5ad").unlink()  # as if the job had run out of time
    assert run("--keep-steps") == ["cluster", "embed"]
    run(integrate={"n-components": 9})
    assert files().keys() == TABLES | {"qc.h5ad", "clustered.h5ad"}


@pytest.mark.parametrize(
    "change, taken",
    [
        ({"embed": {"min-dist": 0.1}}, "embed markers"),
        ({"cluster": {"resolution": 3, "n-neighbors": 8}}, "cluster embed markers"),
        ({"correct-genes": {"method": "ols"}}, "correct-genes cluster embed markers"),
        ({"integrate": {"method": "limma"}}, "hvg integrate correct-genes cluster embed markers"),
        (
            {"integrate": {"select": "cell_type=a,c"}},
            "integrate correct-genes cluster embed markers",
        ),
        ({"integrate": {"normalize": "scran"}}, "integrate correct-genes cluster embed markers"),
        ({"hvg": {"n-genes": 60}}, "hvg score-refs integrate correct-genes cluster embed markers"),
        ({"markers": {"select": "condition=control"}}, "markers"),
    ],
)
def test_a_resumed_run_equals_a_fresh_one(run, change, taken):
    run()
    shutil.copytree("out", "first")
    assert run(**change) == taken.split()
    run("-o", "fresh", **change)
    assert_same_results("out", "fresh")
    run()
    assert_same_results("out", "first")


@pytest.mark.parametrize("last", ["integrate", "embed"])
def test_a_run_never_resumes_from_a_file_without_counts(run, last):
    later = ["correct-genes", "cluster", "embed"] if last == "integrate" else []
    run(skip=[*later, "markers", "evaluate", "report"], **{last: {"embedding-only": True}})
    run(embed={"min-dist": 0.1})
    assert {"counts", "corrected"} <= set(ad.read_h5ad("out/clustered.h5ad").layers)


def test_the_genes_of_integrate_also_serve_the_correction(run, rpci):
    Path("genes.txt").write_text("\n".join(f"GENE{number}" for number in range(20, 140)))
    run("--keep-steps", integrate={"genes": "genes.txt", "seed": 4})
    rpci("correct-genes", "out/integrated.h5ad", "-o", "alone.h5ad")
    run("-o", "usual")
    chained, alone, usual = (
        ad.read_h5ad(path).layers["corrected"]
        for path in ("out/clustered.h5ad", "alone.h5ad", "usual/clustered.h5ad")
    )
    assert (chained != alone).nnz == 0 < (chained != usual).nnz


def annotate():
    data = ad.read_h5ad("out/clustered.h5ad")
    data.obs["my_types"] = data.obs["cell_type"]
    data.write_h5ad("out/clustered.h5ad")
    return Path("out/clustered.h5ad").read_bytes()


def test_an_annotated_h5ad_stays_and_its_labels_can_be_tested(run):
    run()
    mine = annotate()
    assert run(de={**DE, "within": "my_types"}) == ["markers", "de"]
    assert Path("out/clustered.h5ad").read_bytes() == mine
    assert set(pd.read_csv("out/de.tsv", sep="\t")["within"]) <= set("abcd")
    assert run(de={**DE, "within": "my_types"}) == []


@pytest.mark.parametrize("flags, change", [([], {"cluster": {"resolution": 2}}), (["--force"], {})])
def test_an_annotated_h5ad_that_is_in_the_way_is_renamed(run, flags, change):
    run()
    for kept in ("clustered_original.h5ad", "clustered_original_2.h5ad"):
        mine = annotate()
        run(*flags, **change)
        assert Path("out", kept).read_bytes() == mine and kept in run.stderr
        change = change and {"cluster": {"resolution": 3}}


def test_files_that_are_foreign_edited_or_damaged_are_renamed(run):
    Path("out").mkdir()
    Path("out/hvg.tsv").write_text("mine")
    Path("out/de.tsv").write_text("mine too")
    Path("model.h5").write_text("a model of mine")
    run(integrate={"save-model": "model.h5"})
    Path("out/markers.tsv").write_text("my notes")
    Path("out/clustered.h5ad").write_text("cut short")
    run(integrate={"save-model": "model.h5"})
    kept = {
        "out/hvg_original.tsv": "mine",
        "out/de.tsv": "mine too",
        "model_original.h5": "a model of mine",
    }
    kept |= {"out/markers_original.tsv": "my notes", "out/clustered_original.h5ad": "cut short"}
    assert {path: Path(path).read_text() for path in kept} == kept
    assert h5py.is_hdf5("out/clustered.h5ad") and h5py.is_hdf5("model.h5")


def test_a_table_that_is_no_longer_asked_for_stays_until_it_is_stale(run):
    run(de=DE)
    before = files()
    assert run(skip=["markers", "evaluate", "report"]) == [] and files() == before
    with Path("out/de.tsv").open("a") as table:
        table.write("my note\n")
    run(skip=["markers", "evaluate", "report"], cluster={"resolution": 0.3})
    assert files().keys() == TABLES - {"markers.tsv", "markers_tested.tsv"} | {
        "clustered.h5ad",
        "de_original.tsv",
    }


def test_a_failure_leaves_either_the_old_results_or_no_stale_one(run):
    run(de=DE)
    before = files()
    run(de=DE, integrate={"method": "rpci", "n-components": 400}, code=3)
    assert files() == before
    run(de={**DE, "min-cells": 10_000}, cluster={"resolution": 0.3}, code=3)
    assert "de.tsv" not in files()


def test_an_input_in_the_folder_is_never_removed(run):
    run("--keep-steps")
    run("out/qc.h5ad", "--skip", "qc,evaluate,report", hvg={"n-genes": 50})
    assert "qc.h5ad" in files()


@pytest.mark.parametrize(
    "sections, named",
    [
        ({"de": {**DE, "within": "celltypes"}}, "`de: within`. Did you mean 'cell_type'"),
        ({"de": {**DE, "covariates": ["group", "sex"]}}, "'sex' for `de: covariates`"),
        (
            {"de": {**DE, "contrast": ["treated", "control"]}},
            "no value 'treated' for `de: contrast`",
        ),
        ({"evaluate": {"label-key": "labels"}}, "`evaluate: label-key`"),
        ({"cluster": {"key-added": "leiden"}}, "'cluster' for `markers: group-key`"),
        ({"integrate": {"method": "limma", "settings": {"keep": "dose"}}}, "no column 'dose'"),
        ({"markers": {"select": "cell_type=e"}}, "'e' as its cell_type"),
        ({"correct-genes": {"reference": "batch9"}}, "'batch9' is neither a batch"),
    ],
)
def test_a_wrong_name_is_refused_before_any_work(run, sections, named):
    assert run(skip=[], code=None, **sections) == []
    assert named in run.stderr and not files()


def test_one_batch_is_told_what_to_skip_before_any_work(run):
    data = ad.read_h5ad("counts.h5ad")
    data.obs = data.obs[["condition"]].assign(predicted_doublet=np.arange(len(data)) < 9)
    data.write_h5ad("counts.h5ad")
    assert run(skip=[], code=3) == [] and not files()
    assert "--batch-key: condition (3)." in run.stderr
    run(skip=re.findall(r"add --skip (\S+)\.", run.stderr))
    assert {"clustered.h5ad", "markers.tsv", "report.html"} <= files().keys()


def test_columns_that_earlier_steps_will_add_may_be_named(run):
    table = pd.DataFrame({"cell": ad.read_h5ad("counts.h5ad").obs_names})
    table.assign(side=np.arange(len(table)) % 2).to_csv("sides.csv", index=False)
    de = {"obs": "sides.csv", "group-key": "Side", "contrast": ["0", "1"], "within": "left_apart"}
    run(skip=["evaluate"], de=de | {"covariates": ["total_counts"]})
    assert "side" not in ad.read_h5ad("out/clustered.h5ad").obs


@pytest.mark.parametrize(
    "sections, key",
    [
        ({"qc": {"min-genes": 1, "min-cells": 9999}}, "`qc: min-cells`"),
        ({"cluster": {"resolution": -1}}, "`cluster: resolution`"),
        ({"integrate": {"method": "rpci", "merge-below": 0.1}}, "`integrate: merge-below`"),
        ({"de": {"contrast": ["a", "b"]}}, "`de: group-key`"),
    ],
)
def test_errors_name_the_key_of_the_config(run, sections, key):
    run(code=None, **sections)
    error = run.stderr.partition("error: ")[2]
    assert key in error and "--" not in error


def test_a_second_run_is_told_that_the_folder_is_in_use(run):
    with locked_folder(Path("out")):
        run(code=2)
        assert "out is in use by another rpci run" in run.stderr and not files()
    run()


def test_a_link_to_a_folder_that_is_gone_is_followed(run):
    Path("out").symlink_to("scratch/results")
    run()
    assert "clustered.h5ad" in files("scratch/results")


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setattr(session, "granted_threads", lambda: 2)  # whatever this machine grants
    return "--threads", "2"


@pytest.mark.parametrize(
    "sections",
    [
        {},
        {"embed": {"select": ["condition=control"]}},  # other matrices than those that were begun
        {"evaluate": {"label-key": "cell_type+condition"}},
        {"evaluate": {"max-cells": 200}, "report": {"embedding": "aligned"}},
    ],
)
def test_work_that_starts_early_changes_no_result(run, two_threads, sections):
    run("--threads", "1", "-o", "in_turn", skip=[], **sections)
    run(*two_threads, skip=[], **sections)
    assert_same_results("out", "in_turn")
    assert not list(Path("out").glob(".*.partial"))


def test_a_step_that_fails_while_the_matrices_are_written_leaves_no_file(
    run, two_threads, monkeypatch
):
    def fail(*_):
        assert list(Path("out").glob(".*.partial"))
        raise DataError("No layout.")

    monkeypatch.setattr(embed, "umap_layout", fail)
    run(*two_threads, code=3)
    assert not [path for path in Path("out").iterdir() if path.suffix in (".h5ad", ".partial")]


def test_each_embedding_is_scored_once(run, two_threads, monkeypatch):
    calls, separation = [], scores._separation
    monkeypatch.setattr(scores, "_separation", lambda *own: calls.append(1) or separation(*own))
    run(*two_threads, skip=[])
    assert len(calls) == 2


@pytest.fixture
def own(run):
    """The input gets an embedding in place of its cell types. Gives the setting that names it."""
    data = ad.read_h5ad("counts.h5ad")
    data.obsm["X_own"] = np.log1p(data.X[:, :20].toarray())
    del data.obs["cell_type"]
    data.write_h5ad("counts.h5ad")
    return {"embedding": "X_own"}


def test_what_a_table_step_replaces_does_not_reach_the_next(run, rpci, own):
    skip = ["integrate", "correct-genes", "embed", "markers", "report"]
    run(skip=skip, cluster=own, export={"to": ["pseudobulk"]})  # evaluate integrates for itself
    rpci("export", "out/clustered.h5ad", "-o", "alone", "--to", "pseudobulk")
    assert Path("out/export/design.tsv").read_text() == Path("alone/design.tsv").read_text()


@pytest.mark.parametrize("lacks", ["an integration", "clusters"])
def test_what_the_scores_lack_does_not_reach_the_h5ad(run, two_threads, own, lacks):
    skip = ["markers", "report", "correct-genes"]
    skip += ["integrate"] if lacks == "an integration" else []
    sections = {"cluster": own | {"key-added": "mine"}, "embed": own}
    run("--threads", "1", "-o", "in_turn", skip=skip, **sections)
    run(*two_threads, skip=skip, **sections)
    assert_same_results("out", "in_turn")


@pytest.mark.parametrize("edited", ["before the run", "during the run"])
def test_an_edited_file_behind_a_link_is_kept(run, two_threads, monkeypatch, edited):
    run()
    Path("out/clustered.h5ad").rename("moved.h5ad")
    Path("out/clustered.h5ad").symlink_to("../moved.h5ad")
    layout = embed.umap_layout

    def edit():
        return Path("moved.h5ad").write_text("mine")

    if edited == "before the run":
        edit()
    else:
        monkeypatch.setattr(embed, "umap_layout", lambda *own: edit() and layout(*own))
    assert run(*two_threads, "--force").count("embed") == 1
    assert Path("moved.h5ad").read_bytes() == b"mine"
    assert "cluster" in ad.read_h5ad("out/clustered.h5ad").obs
    assert not list(Path().rglob(".*.partial"))


def test_a_disk_that_fills_during_the_early_write_is_named(run, two_threads, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "")

    monkeypatch.setattr(whole_pages, "write_at", fail)
    run(*two_threads, code=2)
    assert "clustered.h5ad couldn't be written: No space left" in run.stderr
    assert not [path for path in Path("out").iterdir() if path.suffix in (".h5ad", ".partial")]
