"""Every block of code outside the tutorial runs, on a small study with the names that it uses."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import anndata as ad
import pandas as pd
import pytest
from conftest import ROOT
from support.pages import PAGES, blocks, commands, name_of

from rpci_cli.formats.text.sample_sheet import read_sample_sheet
from rpci_cli.methods.registry import load_method, method_names, missing_libraries

EXAMPLE = ROOT / "example_data"
TYPES = {"a": "T cell", "b": "B cell", "c": "monocyte", "d": "NK cell"}
MARKERS = {"T cell": "CD3D", "B cell": "MS4A1", "monocyte": "LYZ", "NK cell": "NKG7"}
OTHER_GENES = ["CCR7", "CD8A", "ISG15"]
SAMPLES = pd.DataFrame(
    {
        "sample": [f"s{n}" for n in range(1, 7)],
        "path": [f"runs/batch{n}" for n in range(1, 7)],
        "condition": ["control", "treated", "control", "control", "treated", "treated"],
        "donor": ["d1", "d1", "d2", "d3", "d2", "d4"],
    }
)
DONORS = pd.DataFrame({"donor": ["d1", "d2", "d3", "d4"], "age": [30, 60] * 2, "sex": list("FFMM")})
# What the pages take an earlier page to have made.
CHAIN = """
rpci qc counts.h5ad -o qc.h5ad
rpci integrate qc.h5ad --label-key cell_type --save-model model.h5 -o integrated.h5ad
rpci cluster integrated.h5ad -o clustered.h5ad
rpci annotate clustered.h5ad --markers types.tsv -o named.h5ad
rpci de named.h5ad --group-key condition --contrast treated control -o de.tsv
"""
COPIES = {
    "counts.h5ad": ["atlas.h5ad", "cells.h5ad"],
    "runs/batch1": ["control", "runs/a/outs"],
    "runs/batch2": ["treated", "patient7"],
}
# Added to a command that would take many seconds as it is written.
QUICKER = {"compare": ["--trials", "0"]}


def stand_in():
    """The example data, with real genes' names for its markers."""
    data = ad.read_h5ad(EXAMPLE / "example.h5ad")
    known = pd.read_csv(EXAMPLE / "mtx" / "marker_genes.csv").groupby("cell_type")["gene"].first()
    names = dict(
        zip([*known, *data.var_names[-3:]], [*MARKERS.values(), *OTHER_GENES], strict=True)
    )
    data.var = data.var.rename(index=names)
    by_batch = SAMPLES.merge(DONORS).set_index("path").rename(index=lambda path: Path(path).name)
    cell_types = data.obs["cell_type"].map(TYPES)
    data.obs = data.obs[["batch"]].join(by_batch, on="batch").assign(cell_type=cell_types)
    data.obs.pop("sex")  # for --obs to add
    return data


@pytest.fixture(scope="module")
def study(rpci, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("study"))
        (data := stand_in()).write_h5ad("counts.h5ad")
        for batch in data.obs["batch"].unique():
            Path("runs", batch).mkdir(parents=True)
            part = data[data.obs["batch"] == batch]
            ad.AnnData(part.X, part.obs[[]], part.var[[]]).write_h5ad(f"runs/{batch}/counts.h5ad")
        SAMPLES.to_csv("samples.csv", index=False)
        DONORS.drop(columns="age").to_csv("donors.csv", index=False)
        pd.Series(MARKERS, name="gene").to_csv("types.tsv", sep="\t", index_label="cell_type")
        Path("names.csv").write_text("cluster,cell_type\n0,T cell\n1,B cell\n")
        sets = (EXAMPLE / "mtx" / "gene_sets.gmt").read_text().splitlines(keepends=True)
        Path("pathways.gmt").write_text("".join(sets[:5]))
        Path("study.yaml").write_text(
            "run: {samples: samples.csv, output: results, skip: [report, evaluate, embed]}"
        )
        for _, *words in commands(CHAIN):
            rpci(*words)
        for source, copies in COPIES.items():
            for copy in copies:
                (shutil.copytree if Path(source).is_dir() else shutil.copy)(source, copy)
        return Path.cwd()


class Reader:
    """Follows a page, with a method for each language."""

    def __init__(self, rpci):
        self.rpci, self.not_run = rpci, []

    def sh(self, block):
        for program, *words in commands(block):
            getattr(self, f"{program}_command")(*words)

    def rpci_command(self, *words):
        named = set(re.split("[ ,]", " ".join(words))) & set(method_names())
        methods = [load_method(name) for name in named]
        if any(map(missing_libraries, methods)):
            self.not_run.append(f"a library for {' '.join(words)}")
        elif {"--slurm-jobs", "--scheduler"} & set(words):
            # They need a cluster, which `make test-slurm` has. Here only the options are checked.
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr("rpci_cli.steps.execute.execute", lambda *_: None)
                self.rpci(*words)
        else:
            self.rpci(*words, *QUICKER.get(words[0], []))

    def make_command(self, *words):
        """CI runs these targets itself."""
        subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True, capture_output=True)

    def pip_command(self, *words):
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        for named in re.findall(r"\[(.*?)\]", " ".join(words)):
            assert set(named.split(",")) <= project["optional-dependencies"].keys()

    def python_command(self, script, *words):
        """Benchmarks take minutes, so only their flags are checked."""
        source = (ROOT / script).read_text()
        shared = (ROOT / "benchmarks" / "labelled.py").read_text() * ("input_parser" in source)
        assert all(f'"{word}"' in source + shared for word in words if word.startswith("--"))

    def yaml(self, block):
        Path("example.yaml").write_text(block)
        self.rpci("run", "-c", "example.yaml", "--skip", "report,evaluate")
        assert all(Path("results", name).exists() for name in re.findall(r"(\S+\.p..):", block))

    def csv(self, block):
        Path("example.csv").write_text(block)
        if block.startswith("sample,"):
            for path in pd.read_csv("example.csv")["path"]:
                Path(path).mkdir(parents=True, exist_ok=True)
            assert len(read_sample_sheet(Path("example.csv"))) == block.count("\n") - 1
        else:
            self.rpci("annotate", "clustered.h5ad", "--markers", "example.csv", "-o", "csv.h5ad")

    def python(self, block):
        exec(block, {})

    def r(self, block):
        has_packages = 'find.package("SeuratObject"); find.package("edgeR")'
        if shutil.which("Rscript") and not self.in_r(has_packages).returncode:
            assert not (done := self.in_r(block)).returncode, done.stderr
        else:
            self.not_run.append("R with SeuratObject and edgeR")

    def text(self, block):
        """What a command prints."""

    @staticmethod
    def in_r(code):
        return subprocess.run(["Rscript", "-e", code], capture_output=True, text=True)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and page.name != "tutorial.md"], ids=name_of
)
def test_the_page_runs(page, rpci, study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reader = Reader(rpci)
    for language, block in blocks(page):
        shutil.copytree(study, tmp_path, dirs_exist_ok=True)  # an earlier block may have written
        getattr(reader, language or "sh")(block)
    if reader.not_run:
        pytest.skip(f"the rest ran, but this needs {'; '.join(reader.not_run)}")
