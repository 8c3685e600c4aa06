"""What `paths.py` times. Each group maps a name to our call and to the alternative, or None."""

import io
import subprocess
import sys
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from scipy.io import arff, loadmat, savemat
from scipy.optimize import linear_sum_assignment
from sklearn import cluster, decomposition
from sklearn import metrics as sk
from sklearn import preprocessing as scalers
from sklearn.datasets import make_blobs

import rechw
from rechw import datasets, experiments, metrics, plots, preprocessing
from rechw.methods import EFFORTS, METHODS, SEEDINGS
from rechw.profiles import profile
from rechw.report import render_report


class Workload:
    """Overlapping clusters of uneven size and spread, twice as many as are asked for."""

    def __init__(self, n_rows, n_columns, k):
        rng = np.random.default_rng(n_rows)
        shares, spreads = rng.dirichlet(np.full(2 * k, 2)), rng.uniform(1, 3, (2 * k, 1))
        self.truth = rng.choice(2 * k, n_rows, p=shares)
        noise = spreads[self.truth] * rng.normal(size=(n_rows, n_columns))
        self.X = (rng.normal(0, 3, (2 * k, n_columns))[self.truth] + noise).round(4)
        self.k = k
        self.frame = pd.DataFrame(self.X).add_prefix("x")

    @cached_property
    def fit(self):
        return rechw.kmeans(self.X, self.k, random_state=0)

    def file(self, suffix, write):
        path = Path(f"rows{len(self.X)}.{suffix}")
        if not path.exists():
            write(path)
        return path

    @property
    def csv(self):
        return self.file("csv", partial(self.frame.to_csv, index=False))

    def one_run(self, **options):
        return cluster.KMeans(self.k, random_state=0, **options).fit(self.X)


def methods(load):
    fit = partial(rechw.kmeans, load.X, load.k, random_state=0)
    return {
        **{effort: (partial(fit, effort=effort), load.one_run) for effort in EFFORTS},
        **{name: (partial(fit, method=name), load.one_run) for name in METHODS if name != "kmeans"},
    }


def seedings(load):
    seed = partial(rechw.kmeans, load.X, load.k, method="lloyd", max_iter=1, random_state=0)
    return {
        name: (partial(seed, init=name), partial(load.one_run, max_iter=1)) for name in SEEDINGS
    }


def estimators(load):
    cases = {}
    forms = {
        "array": load.X,
        "frame": load.frame,
        "sparse": sparse.csr_matrix(load.X * (load.X > 4)),
    }
    for form, X in forms.items():
        pair = [kind(load.k, random_state=0).fit(X) for kind in (rechw.KMeans, cluster.KMeans)]
        for name in ("fit", "predict", "transform", "score"):
            cases[f"{name}, {form}"] = [partial(getattr(model, name), X) for model in pair]
    return cases


def _streamed(kind, load):
    model = kind(load.k, random_state=0)
    for start in range(0, len(load.X), 1024):
        model.partial_fit(load.X[start : start + 1024])
    return model.cluster_centers_


def objectives(load):
    """Against our own plain fit."""
    fit = partial(rechw.kmeans, load.X, load.k, random_state=0)
    weights = 1 + np.arange(len(load.X)) % 9
    options = {
        "cosine": {"metric": "cosine"},
        "trim": {"trim": 0.05},
        "balance=0": {"balance": 0},
        "balance=0.05, weighted": {"balance": 0.05, "sample_weight": weights},
    }
    return {
        **{name: (partial(fit, **each), fit) for name, each in options.items()},
        "train_ivf": (partial(rechw.train_ivf, load.X, load.k, random_state=0), fit),
        "kmeans_batch": (partial(rechw.kmeans_batch, load.X[None], load.k, random_state=0), fit),
    }


def namesakes(load):
    """Against scikit-learn's of the same name."""
    X, k, homes = load.X, load.k, (rechw, cluster)
    return {
        "k_means": [partial(home.k_means, X, k, random_state=0) for home in homes],
        "kmeans_plusplus": [partial(home.kmeans_plusplus, X, k, random_state=0) for home in homes],
        "MiniBatchKMeans.fit": [
            partial(home.MiniBatchKMeans(k, random_state=0).fit, X) for home in homes
        ],
        "partial_fit": [partial(_streamed, home.MiniBatchKMeans, load) for home in homes],
    }


def _matched_accuracy(truth, labels):
    table = sk.cluster.contingency_matrix(truth, labels)
    return table[linear_sum_assignment(table, maximize=True)].sum() / len(truth)


def _side_by_side(arguments, pairs):
    return {
        ours.__name__: (partial(ours, *arguments), theirs and partial(theirs, *arguments))
        for ours, theirs in pairs.items()
    }


def indices(load):
    X, labels = load.X, load.fit.labels
    of_rows = {
        metrics.calinski_harabasz: sk.calinski_harabasz_score,
        metrics.silhouette: sk.silhouette_score,
        **dict.fromkeys(
            [metrics.sse, metrics.distortion, metrics.best_move, rechw.certify, profile]
        ),
    }
    of_labels = {
        metrics.accuracy: _matched_accuracy,
        metrics.nmi: sk.normalized_mutual_info_score,
        metrics.ari: sk.adjusted_rand_score,
        metrics.f_score: sk.pair_confusion_matrix,
        metrics.purity_accuracy: None,
        metrics.generalized_centroid_index: None,
        metrics.bad_cluster_percent: None,
    }
    runs = rechw.kmeans(X, load.k, method="lloyd", n_init=4, max_iter=5, random_state=0)
    sampled = (metrics.silhouette, sk.silhouette_score)
    return {
        **_side_by_side((X, labels), of_rows),
        "silhouette of 1,000": [partial(f, X, labels, sample_size=1000) for f in sampled],
        "choose_by_silhouette": (
            partial(metrics.choose_by_silhouette, X, runs, sample_size=1000),
            None,
        ),
        **_side_by_side((load.truth, labels), of_labels),
        **_side_by_side((load.fit.centers, X[: load.k]), {metrics.centroid_index: None}),
        **_side_by_side((np.abs(X),), {metrics.relative_sse: None}),
    }


def preparation(load):
    n_rows = len(load.X)
    pairs = {
        preprocessing.fit_scaling: scalers.StandardScaler().fit,
        preprocessing.fit_pca: decomposition.PCA(0.99).fit,
        preprocessing.unit_rows: scalers.normalize,
        preprocessing.select_columns: None,
    }
    return {
        **_side_by_side((load.X,), pairs),
        "make_grid": (
            partial(datasets.make_grid, 5, n_rows // 25),
            partial(make_blobs, n_rows, centers=25),
        ),
        "make_customers": (partial(datasets.make_customers, n_rows), None),
    }


def _write_arff(frame, path):
    attributes = "".join(f"@attribute {name} numeric\n" for name in frame)
    path.write_text(f"@relation rows\n{attributes}@data\n{frame.to_csv(index=False, header=False)}")


def files(load):
    frame, X = load.frame, load.X
    commas = {"sep": ";", "decimal": ","}
    formats = {
        "csv": (partial(frame.to_csv, index=False), pd.read_csv),
        "commas.csv": (
            partial(frame.to_csv, index=False, **commas),
            partial(pd.read_csv, **commas),
        ),
        "txt": (partial(np.savetxt, X=X, fmt="%10.4f"), np.loadtxt),
        "arff": (partial(_write_arff, frame), arff.loadarff),
        "parquet": (frame.to_parquet, pd.read_parquet),
        "xlsx": (pl.from_pandas(frame).write_excel, pl.read_excel),
        "npy": (partial(np.save, arr=X), np.load),
        "mat": (partial(savemat, mdict={"X": X}), loadmat),
    }
    return {
        f"read_table, {suffix}": [
            partial(read, load.file(suffix, write)) for read in (rechw.read_table, reader)
        ]
        for suffix, (write, reader) in formats.items()
    }


def tables(load):
    model, path = rechw.cluster_table(load.frame, load.k).model, "model.rechw"
    data = {"rows": experiments.Dataset(load.X, load.k, labels=load.truth)}
    return {
        "cluster_table": (partial(rechw.cluster_table, load.frame, load.k), load.one_run),
        "Model.predict": (partial(model.predict, load.frame), None),
        "Model.assign": (partial(model.assign, load.frame), None),
        "Model.save and load": (lambda: (model.save(path), rechw.Model.load(path)), None),
        "choose_k": (partial(rechw.choose_k, load.X, 20, random_state=0), partial(_elbow, load.X)),
        "compare": (partial(experiments.compare, data, {"a": "kmeans", "b": "lloyd"}, 2), None),
    }


def _elbow(X):
    return [cluster.KMeans(k, random_state=0).fit(X).inertia_ for k in range(1, 21)]


def _drawn(draw, *arguments):
    draw(*arguments, ax=(ax := plots.new_axes()))
    ax.figure.savefig(io.BytesIO(), dpi=150)


def _scatter(X, labels, ax):
    ax.scatter(*decomposition.PCA(2).fit_transform(X).T, c=labels, s=4)


def figures(load):
    X, fit = load.X, load.fit
    scores = metrics.silhouette_rows(X, fit.labels, sample_size=1000)
    scatter = partial(_drawn, _scatter, X, fit.labels)
    return {
        "cluster_map": (partial(_drawn, plots.cluster_map, X, fit.labels), scatter),
        "partition": (partial(_drawn, plots.partition, X, fit.labels, fit.centers), scatter),
        "worst_case": (partial(_drawn, plots.worst_case, X, fit.labels, load.truth), scatter),
        "profiles": (partial(_drawn, plots.profiles, profile(X, fit.labels)), None),
        "silhouettes": (partial(_drawn, plots.silhouettes, scores, fit.labels), None),
        "search_progress": (partial(_drawn, plots.search_progress, fit.history), None),
        "render_report": (partial(render_report, X, fit), None),
    }


def _python(*arguments):
    return partial(
        subprocess.run, [sys.executable, *map(str, arguments)], check=True, capture_output=True
    )


def commands(load):
    """Whole processes. The alternatives are scripts that read the same file with pandas."""
    csv, k, n_rows = load.csv, load.k, len(load.X)
    start = (
        f"import pandas, sklearn.cluster as c, sklearn.metrics as m; X = pandas.read_csv('{csv}');"
    )
    fit = f"{start} labels = c.KMeans({k}, random_state=0).fit_predict(X);"
    write = f"{fit} X.assign(cluster=labels).to_"
    scripts = {
        f"fit {csv} -k {k}": fit,
        f"fit {csv} -k {k} -o {n_rows}.csv --save {n_rows}.rechw": f"{write}csv('out.csv')",
        f"fit {csv} -k {k} -o out.parquet": f"{write}parquet('out.parquet')",
        f"fit {csv} -k {k} -o out.xlsx": f"{write}excel('out.xlsx')",
        f"fit {csv} -k {k} --plot out.png --report out.html": None,
        f"predict {n_rows}.rechw {csv} -o out.csv": f"{start} X.to_csv('out.csv')",
        f"score {n_rows}.csv": f"{start} m.silhouette_score(X, X.index % {k}, sample_size=20_000)",
        f"choose-k {csv} --max-k 20": f"{start} [c.KMeans(k).fit(X) for k in range(1, 21)]",
        f"generate customers --rows {n_rows} -o out.csv": None,
    }
    return {
        command.replace(csv.name, "DATA").replace(str(n_rows), "N"): (
            _python("-m", "rechw", *command.split()),
            script and _python("-c", script),
        )
        for command, script in scripts.items()
    }


GROUPS = {
    group.__name__: group
    for group in (
        methods,
        seedings,
        estimators,
        objectives,
        namesakes,
        indices,
        preparation,
        files,
        tables,
        figures,
        commands,
    )
}
