"""Functions, estimators and seedings from outside rechw in a comparison."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster.vq import kmeans2
from sklearn import cluster
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info

from rechw import InputError, kmeans
from rechw.experiments import Dataset, Method, compare

X = np.random.default_rng(0).normal(size=(120, 3))
K = 5
SETS = {"noise": Dataset(X, K)}
WEIGHTS = np.arange(120) % 4


def sse_of(labels, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    total = 0
    for label in set(labels):
        rows, own = X[labels == label], weights[labels == label]
        total += own @ ((rows - np.average(rows, axis=0, weights=own)) ** 2).sum(axis=1)
    return pytest.approx(total)


def nearest(centers):
    return ((X[:, None] - centers) ** 2).sum(axis=2).argmin(axis=1)


def run(method, data=SETS["noise"], seed=7, **options):
    (record,) = compare({"noise": data}, [method], [seed], **options).records
    return record


def random_rows(X, k, seed):
    return X[np.random.default_rng(seed).choice(len(X), k, replace=False)]


class Subclass(cluster.KMeans):
    """Its signature and get_params show neither n_clusters nor random_state."""

    def __init__(self, depth=1, **options):
        super().__init__(**options)
        self.depth = depth


def stripes(X, k):
    return np.arange(X.shape[0]) % k


class Boastful:
    """No get_params, no labels and no predict, and an inertia that is untrue."""

    def __init__(self, k=2, seed=None):
        self.k, self.seed = k, seed

    def fit(self, X):
        self.cluster_centers_, self.inertia_ = random_rows(X, self.k, self.seed), 0.0


@pytest.mark.parametrize(
    ("method", "labels"),
    [
        (stripes, stripes(X, K)),
        (lambda X, k: [f"c{label}" for label in stripes(X, k)], stripes(X, K)),
        (lambda X, k: (X[:k], 10 + stripes(X, k), 0.0), stripes(X, K)),
        (random_rows, nearest(random_rows(X, K, 7))),
        (lambda X, k, rng: random_rows(X, k, rng), nearest(random_rows(X, K, 7))),
        (Boastful, nearest(random_rows(X, K, 7))),
        (Boastful(), nearest(random_rows(X, K, 7))),
        (
            partial(kmeans, method="lloyd"),
            lambda: kmeans(X, K, method="lloyd", random_state=7).labels,
        ),
        (kmeans2, lambda: kmeans2(X, K, rng=np.random.default_rng(7))[1]),
        ("sklearn.cluster.k_means", lambda: cluster.k_means(X, K, random_state=7)[1]),
    ],
)
def test_the_sse_is_measured_from_the_partition(method, labels):
    assert run(method)["sse"] == sse_of(labels() if callable(labels) else labels)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (cluster.KMeans(2, max_iter=1), cluster.KMeans(K, max_iter=1, random_state=7)),
        (cluster.BisectingKMeans, cluster.BisectingKMeans(K, random_state=7)),
        (Subclass, cluster.KMeans(K, random_state=7)),
        (Subclass(max_iter=1), cluster.KMeans(K, max_iter=1, random_state=7)),
        (GaussianMixture(), GaussianMixture(K, random_state=7)),
        (
            "sklearn.cluster.AgglomerativeClustering:linkage=average",
            cluster.AgglomerativeClustering(K, linkage="average"),
        ),
        (
            "sklearn.cluster.SpectralClustering:n_components=3",
            cluster.SpectralClustering(K, n_components=3, random_state=7),
        ),
        (
            make_pipeline(PCA(2), cluster.KMeans()),
            make_pipeline(PCA(2), cluster.KMeans(K, random_state=7)),
        ),
    ],
)
def test_estimators_get_k_and_the_seed(method, expected):
    before = repr(method)
    assert run(method)["sse"] == sse_of(expected.fit_predict(X))
    assert repr(method) == before


def test_one_partition_has_one_sse_whoever_found_it():
    labels = kmeans(X, K, metric="cosine", random_state=7).labels
    assert run("kmeans:metric=cosine")["sse"] == run(lambda X, k: labels)["sse"] == sse_of(labels)


def test_outliers_still_count():
    labels = np.where(np.arange(len(X)) < 20, -1, stripes(X, K))
    means = np.array([X[labels == label].mean(axis=0) for label in range(K)])
    assert run(lambda X, k: labels)["sse"] == sse_of(np.where(labels < 0, nearest(means), labels))


def test_weights_reach_the_method_and_the_sse():
    data = Dataset(X, K, sample_weight=WEIGHTS)
    labels = cluster.KMeans(K, random_state=7).fit(X, sample_weight=WEIGHTS).labels_
    for method in (cluster.KMeans, cluster.k_means, make_pipeline(cluster.KMeans())):
        assert run(method, data)["sse"] == sse_of(labels, WEIGHTS)
    for method in (stripes, GaussianMixture):
        with pytest.raises(InputError, match="no sample_weight parameter"):
            run(method, data)


def test_sparse_rows():
    data = Dataset(sparse.csr_array(X), K)
    assert run(lambda X, k: X[:k], data)["sse"] == sse_of(nearest(X[:K]))


def test_code_that_changes_its_rows_harms_no_other_run():
    def vandal(X, k):
        X[:] = 0
        return stripes(X, k)

    assert run(vandal)["sse"] == sse_of(stripes(X, K))


def test_external_code_gets_the_same_number_of_threads():
    def count_threads(X, k):
        seen.update(library["num_threads"] for library in threadpool_info())
        return stripes(X, k)

    seen = set()
    run(count_threads, n_jobs=1)
    assert seen == {1}


def test_custom_seedings():
    own = kmeans(X, K, method="lloyd", init=random_rows(X, K, 7))
    record = run(Method("lloyd", {"init": random_rows}))
    assert (record["method"], record["sse"]) == ("lloyd:init=random_rows", sse_of(own.labels))
    start = cluster.kmeans_plusplus(X, K, random_state=7)[0]
    expected = sse_of(kmeans(X, K, method="lloyd", init=start).labels)
    assert run("lloyd:init=sklearn.cluster.kmeans_plusplus")["sse"] == expected
    assert (
        run("sklearn.cluster.KMeans:tol=0,init=sklearn.cluster.kmeans_plusplus")["sse"] == expected
    )


def test_fewer_clusters_are_recorded_and_marked():
    comparison = compare(SETS, {"few": lambda X, k: stripes(X, 2), "all": stripes}, 1)
    assert [record["n_clusters"] for record in comparison.records] == [2, K]
    few, every = comparison.to_markdown().splitlines()[2:4]
    assert "†" in few
    assert "†" not in every
    with pytest.raises(InputError, match="few does not report it"):
        comparison.rank_tests("n_iter")


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (lambda X, k: stripes(X, k + 1), "gave 6 clusters with seed 7, but K is 5"),
        (lambda X, k: X[: k - 1], r"centres of shape \(5, 3\); got shape \(4, 3\)"),
        (lambda X, k: stripes(X, k)[1:], r"labels of shape \(120,\)"),
        (lambda X, k: None, "got NoneType"),
        (lambda X, k: X[:k] * np.nan, "centres contains NaN"),
        (lambda X, k: stripes(X, k) * np.nan, "no value at row 0"),
        (lambda X, k: [[1], [1, 2]], "not an array"),
        (lambda X, k, s: None, "missing 1 required positional argument: 's'"),
        (lambda X, k: sys.exit(3), "SystemExit: 3"),
        ("sklearn.cluster.DBSCAN:eps=0.001", "every row as an outlier"),
        ("sklearn.cluster.KMeans:n_int=3", "n_int"),
        ("sklearn.cluster.KMeans:n_init=-1", "the fit failed with seed 7.*n_init"),
        ("sklearn.cluster.KMeans:n_clusters=3", "leave n_clusters out"),
        ("sklearn.cluster.KMeans:random_state=3", "leave random_state out"),
        ("sklearn.cluster.Kmeans", "nothing called 'Kmeans'"),
        ("no_such_module.method", "No module named 'no_such_module'"),
        ("math.pi", "neither a function nor an estimator"),
        ("mine:method", "give an import path"),
        ("lloyd:init=math.pi", "not a function"),
        ("lloyd:init=sklearn.cluster.kmeans_plusplus,n_init=3", "leave out n_init"),
        (Method("lloyd", {"init": lambda X, k: X[:2]}), r"init has shape \(2, 3\)"),
        (Method("lloyd", {"init": lambda X, k: None}), "returned None"),
    ],
)
def test_faulty_methods_are_named(method, cause):
    with pytest.raises(InputError, match=cause):
        run(method)


def test_a_failure_keeps_its_traceback_and_the_finished_runs(tmp_path):
    def fragile(X, k, seed):
        return stripes(X, k) + 1 // (seed - 1)

    message = r"fragile on noise: .* seed 1: ZeroDivisionError.*test_external_methods.py, line"
    with pytest.raises(InputError, match=message) as raised:
        compare(SETS, ["lloyd", fragile], 3, folder=tmp_path)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    assert compare(SETS, "lloyd", 3, folder=tmp_path).n_reused == 2


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: Method("lloyd", {"init": f})])
def test_user_code_is_reused_only_under_its_version(tmp_path, wrap):
    def again(code_version):
        methods = {"a": wrap(lambda X, k: X[:k]), "b": wrap(lambda X, k: X[-k:])}
        comparison = compare(SETS, methods, 1, folder=tmp_path, code_version=code_version)
        assert len({record["sse"] for record in comparison.records}) == 2
        return comparison.n_reused

    assert [again(version) for version in (None, None, "1", "1", "2")] == [0, 0, 0, 2, 0]


def test_the_command_imports_from_the_current_folder(tmp_path):
    np.save(tmp_path / "noise.npy", X)
    (tmp_path / "mine.py").write_text(
        "print('loading')\ndef rows(X, k, skip=0):\n    print('fitting')\n    return X[skip:][:k]\n"
    )
    command = "compare noise.npy -k 5 --scale none --seeds 1 --json -m mine.rows:skip=4"
    command += " -m lloyd:init=mine.rows"
    # -P leaves the current folder off the path, as the installed script does.
    arguments = [sys.executable, "-P", "-m", "rechw", *command.split()]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True)
    own, seeded = json.loads(done.stdout)["records"]
    assert (own["method"], own["sse"]) == ("mine.rows:skip=4", sse_of(nearest(X[4:9])))
    assert seeded["sse"] == sse_of(kmeans(X, K, method="lloyd", init=X[:K]).labels)
    assert "mine.rows:skip=4" in (tmp_path / "rechw-compare/summary.tex").read_text("utf-8")
