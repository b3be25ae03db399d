"""A study as one command sees it, with what that command must compute where it is missing."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from rpci_cli.core.linalg.pca import pca
from rpci_cli.core.preprocess.filter_cells import measure_cells
from rpci_cli.core.stream.sample import hash_cells
from rpci_cli.formats import keys
from rpci_cli.formats.dataset.batches import own_names
from rpci_cli.options.analysis import ALIGNED, AnalysisOptions
from rpci_cli.runtime.messages import log
from rpci_cli.steps.integrate.step import default_options, integrate
from rpci_cli.steps.shared.choices import choose_genes, marked_genes
from rpci_cli.steps.shared.inputs import names_own_entry
from rpci_cli.study.result import ResultKind
from rpci_cli.study.save import EXPRESSION
from rpci_cli.study.study import Study

QC_COLUMNS = [keys.TOTAL_COUNTS, keys.N_GENES, keys.PCT_MITO]


@dataclass
class Analysis:
    study: Study
    options: AnalysisOptions

    @cached_property
    def genes(self) -> np.ndarray:
        """The columns that the integration used."""
        if (marked := marked_genes(self.study)) is not None:
            return np.sort(marked)
        return choose_genes(self.study, default_options(self.options))

    @cached_property
    def key(self) -> str:
        """The embedding's name in obsm."""
        study, wanted = self.study, self.options.embedding
        if names_own_entry(wanted, study.annotations.obsm, bool(study.results.default_embedding)):
            return study.obsm_key(str(wanted))
        if not (wanted or study.results.default_embedding) and (key := self._clustered_key()):
            log.info("%s was clustered in %s, so that embedding is used.", study.name, key)
            return key
        default = study.results.default_embedding or self._integrate()
        if wanted != ALIGNED:
            return default
        if study.results.aligned_embedding == default:
            log.info("The integration gave one embedding, so %s is the aligned one too.", default)
        return str(study.results.aligned_embedding)

    @property
    def aligned_key(self) -> str:
        """The embedding of the same fit in which cells lie by identity alone."""
        key, results = self.key, self.study.results
        return str(results.aligned_embedding) if results.is_of_default_fit(key) else key

    @cached_property
    def points(self) -> np.ndarray:
        return self.study.coordinates(self.key)

    @cached_property
    def batch(self) -> pd.Categorical:
        return self.study.batch

    @cached_property
    def hashes(self) -> np.ndarray:
        """What samples of the cells are drawn by."""
        obs = self.study.annotations.obs
        batch = self.batch if self.options.batch_key else obs.get(keys.BATCH, np.zeros(len(obs)))
        return hash_cells(own_names(obs), pd.Categorical(batch), self.options.seed)

    @cached_property
    def measures(self) -> pd.DataFrame:
        """Each cell's total, number of genes and mitochondrial percentage."""
        obs = self.study.annotations.obs
        if all(name in obs and obs[name].dtype.kind in "iuf" for name in QC_COLUMNS):
            return obs[QC_COLUMNS].astype(float)
        cells = self.study.cells
        measure = partial(measure_cells, np.flatnonzero(cells.mitochondrial))
        found = np.hstack(list(cells.map(measure, "Measuring cells")))
        return pd.DataFrame(found.T, columns=QC_COLUMNS)

    def _clustered_key(self) -> str | None:
        """Another tool's embedding that has the clusters, which integrating would retire."""
        annotations = self.study.annotations
        was_named = annotations.step("cluster").get("settings", {}).get("embedding")
        if not was_named or keys.SPACE in annotations.obs:
            return None
        found = self.study.results.find(ResultKind.CLUSTERS)
        key = next((one.source for one in found if one.has_usual_name), None)
        return key if key in annotations.obsm else None

    def _integrate(self) -> str:
        study = self.study
        if study.cells.n_batches > 1:
            log.info("%s isn't integrated yet, so that comes first.", study.name)
            integrate(study, default_options(self.options))
        else:
            log.info("%s is one batch, so its principal components are used.", study.name)
            key, points = keys.embedding_key("pca"), pca(study.cells, self.genes, self.options.seed)
            study.results.add_embedding("integrate", key, points.scores)
            study.results.set_default("integrate", key, points.loadings)
            study.expression = EXPRESSION
        return str(study.results.default_embedding)
