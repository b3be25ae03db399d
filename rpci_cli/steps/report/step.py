"""`rpci report`."""

from pathlib import Path

from rpci_cli.formats import keys
from rpci_cli.formats.text.write_table import write_table
from rpci_cli.options.report import ReportOptions
from rpci_cli.reporting.page import write_page
from rpci_cli.runtime.errors import UsageError
from rpci_cli.runtime.messages import noting_warnings
from rpci_cli.runtime.session import meanwhile
from rpci_cli.steps.report import cell_types, inputs, integration, responses
from rpci_cli.steps.report.cautions import cautions_section
from rpci_cli.steps.report.composition import composition_section
from rpci_cli.steps.report.findings import Findings
from rpci_cli.steps.report.methods import methods_section
from rpci_cli.steps.report.run_warnings import warnings_beside
from rpci_cli.steps.report.summary import summary_section
from rpci_cli.steps.shared.inputs import open_embedding
from rpci_cli.steps.shared.step import Outputs, Step
from rpci_cli.study.study import Study

MULTIQC_SUFFIX = "_mqc.tsv"
MULTIQC_HEADER = (
    "id: rpci",
    "section_name: rpci",
    "description: Cells of each batch in the integration.",
    "plot_type: table",
)


def _check_names(options: ReportOptions) -> None:
    assert options.output
    if options.output.suffix.lower() not in (".html", ".htm"):
        raise UsageError("report needs an output whose name ends in .html.")
    if options.multiqc and not options.multiqc.name.endswith(MULTIQC_SUFFIX):
        raise UsageError(f"MultiQC finds {options.multiqc} only if it ends in {MULTIQC_SUFFIX}.")


def report(study: Study, options: ReportOptions) -> Outputs:
    settings = inputs.settings_section(study, options)  # before any missing step is filled in
    with noting_warnings(warnings := list[str]()):
        found = Findings.of(study, options)
        sample = found.sample
        shows_before = study.has_counts and not found.is_one_batch
        sample.look_up_all()
        # A layout keeps one thread busy, so another can draw until it is needed.
        layout_before = meanwhile(sample.layout_before) if shows_before else None
        summary = summary_section(found)
        sections = [
            cell_types.types_section(found),
            composition_section(found),
            responses.genes_section(found),
            responses.sets_section(found),
            integration.populations_section(found),
            inputs.cells_section(found),
            integration.pictures_section(found, layout_before() if layout_before else None),
            inputs.genes_section(sample),
            integration.correlations_section(found),
            integration.scores_section(found, options.metrics),
            settings,
            methods_section(found),
        ]
    earlier = options.run_notes.warnings or warnings_beside(options)
    cautions = cautions_section(found, earlier, warnings)
    sections, batches = [summary, cautions, *sections], found.batches
    facts = {
        "Cells": len(study.annotations.obs),
        "Samples": len(found.samples),
        "Batches": len(sample.analysis.batch.categories),
        "Genes": len(study.annotations.var),
        "Clusters": len(found.clusters.names),
    }
    table = batches.drop(columns=["min_genes", "min_counts", "max_counts"], errors="ignore")
    table = table.rename(columns={keys.BATCH: "Sample"})

    def write_multiqc(path: Path) -> None:
        write_table(table, path, MULTIQC_HEADER)

    return {
        "output": lambda path: write_page(path, options.title, facts, sections),
        "multiqc": write_multiqc,
    }


COMMAND = Step(report, open_embedding, _check_names)
