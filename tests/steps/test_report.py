import json
import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA

import rpci_cli
from rpci_cli.steps.report.words import design_of

MARKUP = '<img src="missing.png"><script>console.error("ran")</script>'
FORMULA = "=1+1"
SECTIONS = {
    "Before and after integration",
    "Integration scores",
    "Batch-specific populations",
    "Cell types and clusters",
    "Quality control",
    "Settings",
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = set(), set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.add(text.strip())

    def says(self, words):
        return any(words in text for text in self.texts)


@pytest.fixture(scope="module")
def folder(simulated, tmp_path_factory):
    """Every step's results, for cells whose batches, labels and genes have awkward names."""
    folder, data = tmp_path_factory.mktemp("report"), anndata.read_h5ad(simulated)
    data.obs["batch"] = data.obs["batch"].cat.rename_categories(
        {"batch1": MARKUP, "batch2": FORMULA}
    )
    data.obs["cell_type"] = data.obs["cell_type"].cat.rename_categories({"a": "=$\\a{$ 細胞"})
    data.var_names = [f"=<b>{name}" for name in data.var_names]
    data = rpci_cli.integrate(rpci_cli.qc(data, min_genes=250), reference=MARKUP)
    data = rpci_cli.embed(rpci_cli.cluster(rpci_cli.correct_genes(data)))
    tables = {name: folder / f"{name}.tsv" for name in ("markers", "de", "metrics")}
    rpci_cli.markers(data, output=tables["markers"])
    rpci_cli.evaluate(data, output=tables["metrics"], per_label=folder / "labels.tsv")
    contrast = {"group_key": "condition", "contrast": ("treated_b", "control")}
    rpci_cli.de(data, output=tables["de"], **contrast)
    extra = {"multiqc": folder / "rpci_mqc.tsv", "title": MARKUP}
    rpci_cli.report(data, output=folder / "report.html", **tables, **extra)
    return folder


def test_the_report_shows_every_result(folder):
    page = Page((folder / "report.html").read_text())
    assert SECTIONS | {"Differential expression", "Correlations", "Before QC"} <= page.texts
    assert page.says("because it was given")
    assert page.says("min_genes: 250")
    metrics = pd.read_table(folder / "metrics.tsv")
    assert {f"{value:.2f}" for value in metrics["after"]} <= page.texts
    best = pd.read_table(folder / "markers.tsv").groupby("cluster")["gene"].first()
    assert all(page.says(name.removeprefix("'")) for name in best)
    assert (folder / "report.html").stat().st_size < 2e6


def test_names_stay_text(folder):
    page = Page((folder / "report.html").read_text())
    assert {MARKUP, FORMULA} <= page.texts
    assert not {"script", "b"} & page.tags
    assert all(link.startswith(("data:", "#")) for link in page.links)
    for path in folder.glob("*.tsv"):
        fields = path.read_text().replace("\n", "\t").split("\t")
        assert not any(field.lstrip('"').startswith("=") for field in fields), path.name
    assert f"'{FORMULA}" in set(pd.read_table(folder / "rpci_mqc.tsv", comment="#")["Sample"])


def test_a_browser_loads_it_with_no_errors_and_no_requests(folder, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("chromium is not on PATH")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --enable-logging=stderr --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    places = [f"--user-data-dir={tmp_path / 'profile'}", f"--log-net-log={tmp_path / 'net.json'}"]
    words = [browser, *flags.split(), *places, (folder / "report.html").as_uri()]
    loaded = subprocess.run(words, capture_output=True, text=True, timeout=300, check=True)
    page = Page(loaded.stdout)
    assert SECTIONS | {MARKUP} <= page.texts
    assert "script" not in page.tags
    # A request that the page's policy blocks is reported on the console.
    assert not [line for line in loaded.stderr.splitlines() if ":CONSOLE" in line]
    events = json.loads((tmp_path / "net.json").read_text())["events"]
    requests = [event["params"] for event in events if "initiator" in event.get("params", {})]
    # The browser's own requests have no origin; a file's has the origin "null" or "file://".
    assert not [
        request for request in requests if request["initiator"].startswith(("null", "file"))
    ]


def test_raw_counts_are_enough(simulated, tmp_path):
    rpci_cli.report(simulated, output=tmp_path / "report.html", max_cells=300)
    page = Page((tmp_path / "report.html").read_text())
    assert SECTIONS | {"Markers", "Before: uncorrected PCA"} <= page.texts
    assert page.says("300 of the 1,200 cells")


def test_a_report_does_without_matplotlib():
    code = "import sys, rpci_cli.steps.report.step; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_embedding_is_enough(tmp_path):
    bare = anndata.AnnData(obs=pd.DataFrame(index=list("abcde")), obsm={"X_mine": np.eye(5)})
    rpci_cli.report(bare, output=tmp_path / "report.html", embedding="X_mine")
    assert Page((tmp_path / "report.html").read_text()).says("The file has no counts")


def test_a_layout_from_before_the_integration_is_not_shown_as_after(data, tmp_path):
    rpci_cli.plot(data, output=tmp_path / "fresh.png", dpi=30)
    data.obsm["X_umap"] = np.random.default_rng(0).normal(size=(len(data), 2))
    rpci_cli.plot(data, output=tmp_path / "stale.png", dpi=30)
    assert (tmp_path / "fresh.png").read_bytes() == (tmp_path / "stale.png").read_bytes()


@pytest.mark.parametrize(
    ("flag", "text", "message"),
    [
        ("--de", "gene\tscore\na\t1\n", "has no column log2fc"),
        ("--metrics", "metric\tbefore\tafter\nari_label\t0.1\thigh\n", "Line 2"),
        ("--markers", "cluster,gene,log2fc,padj,significant\nx,a,1,0,True\n", "groups x"),
    ],
)
def test_a_wrong_table_is_refused(rpci, integrated, tmp_path, flag, text, message):
    (tmp_path / "table.txt").write_text(text)
    words = [flag, tmp_path / "table.txt", "--max-cells", 100, "-o", tmp_path / "report.html"]
    assert message in rpci("report", integrated, *words, code=3).stderr
    assert not (tmp_path / "report.html").exists()


SKIPPED = "Skipping treated_b vs control in cell_type 'lone'"
STUDY = """
run: {{inputs: [in.h5ad], output: out, skip: [hvg, score-refs, correct-genes, evaluate]}}
qc: {{doublets: false, min-genes: {min_genes}}}
de: {{group-key: condition, contrast: [treated_b, control], within: cell_type, max-padj: 0.02}}
enrich: {{gene-sets: sets.gmt}}
abundance: {{group-key: condition, contrast: [treated_b, control]}}
report: {{title: {title}, max-cells: 200}}
"""


def test_a_runs_report_says_what_was_compared_and_keeps_its_warnings(rpci, simulated, tmp_path):
    data = anndata.read_h5ad(simulated)
    data = data[:, ~data.var_names.str.upper().str.startswith("MT-")].copy()
    types = data.obs["cell_type"].astype(str)
    is_lone = (data.obs["condition"] == "control") & (np.arange(len(data)) % 9 == 0)
    data.obs["cell_type"] = types.mask(is_lone, "lone")
    data.write_h5ad(tmp_path / "in.h5ad")
    (tmp_path / "sets.gmt").write_text("some\tna\t" + "\t".join(data.var_names[:20]))
    n_genes = data.X.getnnz(axis=1)
    min_genes = np.sort(n_genes)[60]
    for title in ("First", "Second"):  # the second run only writes the report
        (tmp_path / "study.yaml").write_text(STUDY.format(title=title, min_genes=min_genes))
        messages = rpci("run", "-c", tmp_path / "study.yaml").stderr
    assert "de is up to date" in messages
    html = (tmp_path / "out" / "report.html").read_text()
    page, tests = Page(html), pd.read_table(tmp_path / "out" / "de.tsv")
    n_changed = tests.query("significant")["gene"].nunique()
    assert page.says("By condition, treated_b was compared with control, within each cell type")
    assert page.says("2 samples of treated_b and 2 of control")
    assert page.says(f"{n_changed} of {tests['gene'].nunique()} tested genes differ")
    assert page.says("Not tested: c, lone (no cells in treated_b); d (no cells in control)")
    assert page.says(SKIPPED)
    assert page.says(f"removed {(n_genes < min_genes).sum()} of 1,200 cells")
    assert {"Higher in treated_b", "% in control", "Gene sets"} <= page.texts
    assert not {"Median mito. %", "High mito.", "Empty droplets", "Predicted doublets"} & page.texts
    assert page.says("adjusted p below 0.02") and page.says("Lund SP")
    assert "2 samples of treated_b and 2 of control, unpaired" in page.texts
    assert page.says("significant with an adjusted p below 0.05")
    assert page.says("No mitochondrial counts were found") and not page.says("look for doublets")
    titles = re.findall("<h2>(.*?)</h2>", html)
    assert titles[:2] == ["Findings", "Cautions"] and titles[-3:] == [
        "Integration scores",
        "Settings",
        "Methods",
    ]

    def made_later(source, de):
        rpci_cli.report(source, de=de, max_cells=100, output=tmp_path / "later.html")
        return Page((tmp_path / "later.html").read_text())

    page = made_later(tmp_path / "out" / "clustered.h5ad", tmp_path / "out" / "de.tsv")
    assert page.says(SKIPPED) and not page.says("not on record")
    data = anndata.read_h5ad(tmp_path / "out" / "clustered.h5ad")
    page = made_later(data, shutil.copy(tmp_path / "out" / "de.tsv", tmp_path))
    assert page.says("adjusted p below 0.02") and page.says("not on record")


@pytest.fixture(scope="module")
def dosed(integrated):
    data = rpci_cli.cluster(anndata.read_h5ad(integrated)[::2].copy())
    doses = {"control": 0, "treated_b": 1, "treated_c": 5}
    data.obs["dose"] = data.obs["condition"].astype(str).map(doses)
    return data


def report_with_tests(data, folder, **design):
    tests = rpci_cli.de(data, output=folder / "de.tsv", **design)
    rpci_cli.report(data, de=folder / "de.tsv", max_cells=100, output=folder / "report.html")
    return tests.query("significant"), Page((folder / "report.html").read_text())


def test_among_several_levels_a_gene_is_listed_with_the_two_that_differ(dosed, tmp_path):
    _, page = report_with_tests(dosed, tmp_path, group_key="condition", within="cell_type")
    assert page.says("up to 6 samples, with each batch as a replicate")
    (sentence,) = (text for text in page.texts if text.startswith("Top genes"))
    sentence = re.sub(r" \((each )?in [^)]*\)", "", sentence)
    listed = re.findall(r"higher in (\w+) than in (\w+): ([^;.]+)", sentence)
    assert {"treated_b", "treated_c"} <= {level for *pair, _ in listed for level in pair}
    by = [dosed.obs["condition"], dosed.obs["cell_type"]]
    sums = dosed.to_df("counts").groupby(by, observed=True).sum()
    shares = sums.div(sums.sum(axis=1), axis=0)
    for high, low, genes in listed:
        assert ((shares.loc[high] / shares.loc[low])[re.split(", | and ", genes)].max() > 2).all()


def test_a_trend_and_numbered_groups_are_named_with_their_columns(dosed, tmp_path):
    changed, page = report_with_tests(dosed, tmp_path, group_key="dose", within="cluster")
    rising = changed.query("log2fc > 0").sort_values("padj")
    assert page.says(f"rising with dose: {rising['gene'].iloc[0]}")
    assert page.says("2 of dose 0") and page.says(f"in cluster {rising['within'].iloc[0]}")


def test_the_findings_say_where_their_genes_and_sets_changed(dosed, tmp_path):
    paths = {name: tmp_path / f"{name}.tsv" for name in ("de", "enriched")}
    design = {"group_key": "condition", "contrast": ("treated_c", "control"), "within": "cell_type"}
    tests = rpci_cli.de(dosed, **design).astype({"within": str, "gene": str})
    raised = tests.query("within == 'c' and log2fc > 0")["gene"][:15]
    (tmp_path / "sets.gmt").write_text("\t".join(["response", "na", *raised]))
    places = {"GENE20": ["a", "b", "c"], "GENE21": ["a", "c"], "GENE22": ["b"], "GENE23": ["b"]}
    pairs = zip(tests["gene"], tests["within"], strict=True)
    tests["significant"] = [within in places.get(gene, []) for gene, within in pairs]
    tests.loc[tests["significant"], "log2fc"] = 2
    tests.to_csv(paths["de"], sep="\t", index=False)
    rpci_cli.enrich(paths["de"], gene_sets=tmp_path / "sets.gmt", output=paths["enriched"])
    rpci_cli.report(dosed, **paths, max_cells=100, output=tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text())
    assert page.says("tested genes differ in at least one cell type")
    assert page.says("3 in b, 2 in a and 2 in c.")
    assert page.says("treated_c: GENE20 (in 3 cell types), GENE21 (in a and c), GENE2")
    assert page.says("GENE22 and GENE23 (each in b).") or page.says(
        "GENE23 and GENE22 (each in b)."
    )
    assert page.says("higher in treated_c: response (in c).")


def test_one_sample_a_side_is_a_caution(dosed, tmp_path):
    pair = dosed[dosed.obs["batch"].isin(["batch1", "batch3"])].copy()
    _, page = report_with_tests(pair, tmp_path, group_key="condition")
    assert page.says("1 sample of treated_b and 1 of control")
    assert page.says("only 1 sample in a condition") and page.says("confounded with batch")


def test_a_type_that_one_side_lacks_is_a_finding_even_if_not_significant(dosed, tmp_path):
    design = {"group_key": "condition", "contrast": ("treated_b", "control"), "max_padj": 1e-30}
    rpci_cli.abundance(dosed, output=(path := tmp_path / "shares.tsv"), **design)
    rpci_cli.report(dosed, abundance=path, max_cells=100, output=tmp_path / "report.html")
    page, obs = Page((tmp_path / "report.html").read_text()), dosed.obs
    for side, other, kind in ("treated_b", "control", "d"), ("control", "treated_b", "c"):
        own = obs[obs["condition"] == side]
        share = own["cell_type"].eq(kind).groupby(own["batch"], observed=True).mean().mean()
        assert page.says(f"absent from {other}, but not significant: {kind} ({share:.0%} of")


def test_only_plot_advises_to_name_a_comparison(rpci, dosed, tmp_path):
    dosed.write_h5ad(cells := tmp_path / "cells.h5ad")
    contrasts = [word for side in "bc" for word in ("--contrast", f"treated_{side}", "control")]
    rpci("abundance", cells, "--group-key", "condition", *contrasts, "-o", tmp_path / "shares.tsv")
    given = [cells, "--abundance", tmp_path / "shares.tsv", "-o"]
    assert "--comparison" in rpci("plot", *given, tmp_path / "a.png", "--kind", "abundance").stderr
    message = rpci("report", *given, tmp_path / "report.html", "--max-cells", 100).stderr
    assert "--comparison" not in message  # which report doesn't have


def test_the_sets_of_markers_are_raised_in_their_own_groups(dosed, tmp_path):
    paths = {name: tmp_path / f"{name}.tsv" for name in ("markers", "enriched")}
    best = rpci_cli.markers(dosed, output=paths["markers"]).groupby("cluster", observed=True)[
        "gene"
    ]
    lines = ("\t".join([f"of_{name}", "na", *genes[:15]]) for name, genes in best)
    (tmp_path / "sets.gmt").write_text("\n".join(lines))
    rpci_cli.enrich(paths["markers"], gene_sets=tmp_path / "sets.gmt", output=paths["enriched"])
    rpci_cli.report(dosed, **paths, max_cells=100, output=tmp_path / "report.html")
    text = " ".join(re.sub("<[^>]*>", " ", (tmp_path / "report.html").read_text()).split())
    for name in "012":
        assert re.search(rf" {name} of_{name} (up|higher in {name}\b)", text)


def test_one_batch_has_no_integration_to_judge(simulated, tmp_path):
    data = anndata.read_h5ad(simulated)
    rpci_cli.report(data[data.obs["batch"] == "batch1"].copy(), output=tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text())
    assert page.says("The cells were one batch") and "Markers" in page.texts
    assert not {"Before and after integration", "Integration scores"} & page.texts


def test_what_a_batch_could_not_show_is_no_zero(data, tmp_path):
    """The first batch has too few cells to call doublets in, and no mitochondrial genes."""
    is_first = (data.obs["batch"] == "batch1").to_numpy()
    small = data[is_first, ~data.var_names.str.upper().str.startswith("MT-")][:60].copy()
    passed = rpci_cli.qc([small, data[data.obs["batch"] == "batch2"].copy()], max_pct_mt=90)
    paths = {"output": tmp_path / "report.html", "multiqc": tmp_path / "rpci_mqc.tsv"}
    rpci_cli.report(passed, max_cells=100, **paths)
    table = pd.read_table(paths["multiqc"], comment="#").sort_values("cells")
    gaps = table[["doublets", "high_mt", "median_mt"]].isna()
    assert gaps.iloc[0].all() and not gaps.iloc[1].any()
    page = Page(paths["output"].read_text())
    assert page.says(f"Too few cells to look for doublets in: {table['Sample'].iloc[0]}.")
    assert page.says("in each capture with enough cells")


def test_a_run_on_another_tools_embedding_reports_its_clusters(rpci, simulated, tmp_path):
    data = anndata.read_h5ad(simulated)
    data.obsm["X_theirs"] = PCA(10, random_state=0).fit_transform(np.log1p(data.X.toarray()))
    data.write_h5ad(tmp_path / "in.h5ad")
    (tmp_path / "study.yaml").write_text(
        "run: {inputs: [in.h5ad], output: out, skip: [qc, integrate, correct-genes]}\n"
        "cluster: {embedding: X_theirs}\nreport: {max-cells: 200}"
    )
    messages = rpci("run", "-c", tmp_path / "study.yaml").stderr
    assert "was clustered in X_theirs" in messages and "isn't integrated" not in messages
    n_clusters = anndata.read_h5ad(tmp_path / "out" / "clustered.h5ad").obs["cluster"].nunique()
    assert set(pd.read_table(tmp_path / "out" / "metrics.tsv")["embedding"]) == {"X_theirs"}
    page = Page((tmp_path / "out" / "report.html").read_text())
    assert page.says(f"fall into {n_clusters} clusters")


WHERE = "paired where a donor has two samples with enough cells"


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        (["paired", "paired"], "paired"),
        (["partly paired, using the 6 pairs"], f"{WHERE} (6 pairs)"),
        (["partly paired, using the 6 pairs", "paired"], WHERE),
        (["partly paired, using the 5 pairs, adjusted for sex"] * 2, f"{WHERE}, adjusted for sex"),
        (["unpaired", "paired", "paired"], "paired, except in 0"),
        (["paired"] * 4 + ["unpaired"] * 3, "paired, except in 4, 5 and 6"),
    ],
)
def test_one_groups_pairs_are_not_given_as_those_of_all(terms, words):
    rows = pd.DataFrame({"design": [f"8 against 8 samples by donor, {own}" for own in terms]})
    rows = rows.assign(within=rows.index.astype(str), side_a="stim", side_b="ctrl")
    lead = "8 samples of stim and 8 of ctrl, with each donor as a replicate"
    assert design_of(rows) == f"{lead}, {words}"
