"""python close_groups_neural.py METHOD FOLDER SOURCES: runs an original for close_groups.py.

SOURCES/METHOD is a clone of theislab/trVAE, eleozzr/desc, KrishnaswamyLab/SAUCIE,
ushaham/BatchEffectRemoval or txWang/BERMUDA. They need an environment of their own, SOURCES/venv:
Python 3.7 with tensorflow 1.15, keras 2.2.4, torch 1.12, scanpy 1.7, imbalanced-learn 0.7, louvain
and adjustText. BERMUDA also needs R.
"""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scanpy as sc
import scipy.io
import scipy.sparse as sp
import tensorflow as tf
from sklearn import model_selection
from sklearn.preprocessing import StandardScaler, minmax_scale


def logs(data):
    sc.pp.normalize_total(data, target_sum=1e4)
    sc.pp.log1p(data)
    return data


def largest_first(data):
    return [
        (data.obs["batch"] == name).to_numpy() for name in data.obs["batch"].value_counts().index
    ]


def trvae(data, source):
    """The genes of its example, and the defaults of its network."""
    original = importlib.import_module("trvae")
    data = original.tl.normalize_hvg(data, scale_input=False).copy()
    network = original.models.trVAE(data.n_vars, list(data.obs["batch"].unique()))
    network.train(data, "batch", save=False)
    return network.get_latent(data, "batch").X


def desc(data, source):
    """As in its example, with genes scaled within each batch."""
    tf.random.set_seed = tf.set_random_seed  # its name in TensorFlow 2
    original = importlib.import_module("desc")
    sc.pp.highly_variable_genes(logs(data), n_top_genes=1000, subset=True)
    data = original.scale_bygroup(data, groupby="batch", max_value=6)
    data = original.train(data, [data.n_vars, 64, 32], louvain_resolution=0.8, num_Cores=1)
    return data.obsm["X_Embeded_z0.8"]


def saucie(data, source):
    """As in its script, a network corrects each batch's genes. Their components are scored."""
    sys.path.append(str(source.parent))
    original = importlib.import_module(source.name)
    values = logs(data).X[:, data.var["chosen"].to_numpy()]
    corrected, (reference, *others) = np.empty_like(values), largest_first(data)
    for own in reversed(others):
        tf.reset_default_graph()
        pair, network = reference | own, original.SAUCIE(values.shape[1], lambda_b=0.1)
        network.train(original.Loader(values[pair], own[pair] * 1, shuffle=True), 1000, 100)
        corrected[pair] = network.get_reconstruction(original.Loader(values[pair]))
    return sc.pp.pca(corrected, 30)


def mmd_resnet(data, source):
    """Its script's settings and training, on principal components in place of its files."""
    sys.path.append(str(source / "src"))
    sys.modules["sklearn.cross_validation"] = model_selection  # as it was called then
    costs = importlib.import_module("CostFunctions")
    costs.squaredDistance = squared_distances
    script = (source / "src/train_MMD_ResNet.py").read_text()
    settings = script[: script.index("###### read data")]
    training = script[script.index("calibInput =") : script.index("###### evaluate results")]
    training = training.replace("mn.monitorMMD(source, target, calibMMDNet.predict),", "")  # plots
    # An epoch is one step here, so it would stop before its batch normalisation has settled.
    training = training.replace("patience=50", "patience=500")
    points = sc.pp.pca(logs(data).X[:, data.var["chosen"].to_numpy()], 30)
    reference, *others = largest_first(data)
    for own in others:
        scaler = StandardScaler().fit(points[own])
        moved, target = scaler.transform(points[own]), scaler.transform(points[reference])
        names = {"source": moved, "target": target, "inputDim": points.shape[1]}
        exec(settings + training, names)
        points[own] = scaler.inverse_transform(names["calibMMDNet"].predict(moved))
    return points


def squared_distances(left, right):
    """The same as MMD-ResNet's own, without an array of every difference."""
    lengths = tf.reduce_sum(left**2, 1)[:, None] + tf.reduce_sum(right**2, 1)
    return tf.maximum(lengths - 2 * tf.matmul(left, right, transpose_b=True), 0)


METANEIGHBOR = """
source(commandArgs(TRUE)); cells <- read.csv("clusters.csv"); values <- read.csv("values.csv")
found <- run_MetaNeighbor_US(names(values), t(values), sort(unique(cells$Celltype)), cells)
study <- tapply(cells$Study_ID, cells$Celltype, max)
write.csv(found * outer(study, study, "!="), "similarity.csv", row.names = FALSE)
"""


def bermuda(data, source):
    """Its example's settings and MetaNeighbor. scanpy's Louvain stands in for Seurat 2's."""
    original, reader = map(importlib.import_module, ("BERMUDA", "pre_processing"))
    script, names = (source / "main_pancreas.py").read_text(), {}
    exec("import torch\n" + script[script.index("# IMPORTANT") : script.index("plt.ioff")], names)
    names["torch"].set_flush_denormal(True)  # its weights decay to such numbers, which are slow
    data = logs(data)[:, data.var["chosen"].to_numpy()].copy()
    batches, cluster, parts = largest_first(data), np.zeros(data.n_obs, int), []
    for own in batches:
        part = sc.pp.scale(data[own].copy(), max_value=10, copy=True)
        sc.pp.neighbors(part, 30, 20)
        sc.tl.louvain(part, resolution=0.6)
        cluster[own] = cluster.max() + 1 + part.obs["louvain"].cat.codes
        labels = dict.fromkeys(("cluster_labels", "cell_labels"), cluster[own])
        parts.append({"gene_exp": minmax_scale(data.X[own]).T, **labels})
    cells = pd.DataFrame({"Celltype": cluster, "Study_ID": data.obs["batch"].cat.codes})
    cells.to_csv("clusters.csv", index=False)
    data.to_df().to_csv("values.csv", index=False)
    subprocess.run(["Rscript", "-e", METANEIGHBOR, source / "R/2017-08-28-runMN-US.R"], check=True)
    pairs = reader.read_cluster_similarity("similarity.csv", names["similarity_thr"])
    settings = {**names["nn_paras"], "num_inputs": data.n_vars}
    codes = original.testing(original.training(parts, pairs, settings)[0], parts, settings)
    rows = np.concatenate([np.flatnonzero(own) for own in batches])
    return np.hstack(codes).T[np.argsort(rows)]


def main():
    method, folder, sources = sys.argv[1:]
    source = Path(sources, method).resolve()
    sys.path.append(str(source))
    os.chdir(folder)
    np.random.seed(0)  # noqa: NPY002 (the originals draw from it)
    data = sc.AnnData(scipy.io.mmread("counts.mtx").toarray())
    data.obs["batch"] = pd.Categorical(pd.read_csv("cells.csv", dtype=str)["batch"])
    data.var["chosen"] = pd.read_csv("genes.csv")["chosen"].to_numpy(bool)
    originals = {own.__name__: own for own in (trvae, desc, saucie, mmd_resnet, bermuda)}
    points = originals[method.replace("-", "_")](data, source)
    scipy.io.mmwrite("result.mtx", sp.coo_matrix(points))


if __name__ == "__main__":
    main()
