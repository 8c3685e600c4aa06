"""The data of the benchmarks: public sets from a folder, and data that needs no download."""

import csv
import sysconfig
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

DATA_FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data"
RACE_TABLE = Path(__file__).with_name("race_instances.csv")

# Names and K of further instances, to check that results carry over from those of the race.
HELD_OUT_SETS = [
    ("a2", 35),
    ("s3", 40),
    ("unbalance", 20),
    ("birch2", 60),
    ("pla85900", 25),
    ("fl3795", 80),
    ("rl5934", 10),
    ("gr666", 30),
    ("bavaria2", 7),
    ("balance", 12),
    ("ecoli7", 25),
    ("eeg_eye_state", 15),
    ("letter", 5),
    ("shuttle", 3),
    ("dermatology", 10),
    ("msra25", 12),
    ("uspsdata_20", 40),
    ("mnistdata_05_standin", 30),
    ("olivetti", 10),
]


class Instance(NamedTuple):
    """A data set with a K. `load()` returns its rows.

    `lowest_sse` is the lowest SSE known, and `recorded_gaps` gives by how many percent some rivals
    were above it on average. Both come from earlier, longer runs.
    """

    name: str
    k: int
    load: Callable
    lowest_sse: float | None
    recorded_gaps: dict


def set_file(folder, name):
    return folder / f"{name}.npz"


def load_set(folder, name):
    """The rows of NAME.npz in `folder`, as float64."""
    with np.load(set_file(folder, name)) as arrays:
        return np.ascontiguousarray(arrays["X"], np.float64)


def race_instances(folder):
    """The instances of race_instances.csv. Each loads its rows from `folder`."""
    with RACE_TABLE.open() as file:
        return [_race_instance(folder, row) for row in csv.DictReader(file)]


def _race_instance(folder, row):
    gaps = {row["best_rival"]: row["best_rival_gap_percent"], "hgmeans": row["hgmeans_gap_percent"]}
    return Instance(
        row["name"],
        int(row["k"]),
        partial(load_set, folder, row["name"]),
        float(row["lowest_sse"]),
        {tool: float(gap) for tool, gap in gaps.items() if gap},
    )


def held_out_instances(folder):
    return [
        Instance(name, k, partial(load_set, folder, name), None, {}) for name, k in HELD_OUT_SETS
    ]


def drawn_instances(seed):
    """Two generated instances of random size for each of the KINDS, which the public sets lack."""
    instances = []
    for number, kind in enumerate([*KINDS] * 2):
        rng = np.random.default_rng([seed, number])
        n_rows, n_columns, k = (int(10 ** rng.uniform(*span)) for span in _LOG_SPANS)
        if kind == "few_a_cluster":
            n_rows, k = 20 * k, 4 * k
        X = np.asarray(KINDS[kind](rng, n_rows, n_columns), np.float64)
        instances.append(Instance(f"{kind}_{1 + number // len(KINDS)}", k, X.copy, None, {}))
    return instances


def _one_hot(rng, n_rows, n_questions):
    answers = [rng.choice(5, n_rows, p=rng.dirichlet(np.ones(5))) for _ in range(n_questions)]
    return np.hstack(np.eye(5)[answers])


# The ranges of log10 of the numbers of rows, columns and clusters.
_LOG_SPANS = (3.2, 4.7), (0.35, 1.8), (0.8, 1.9)
KINDS = {
    "pareto": lambda rng, n, d: rng.pareto(rng.uniform(1.5, 3), (n, d)),
    "student": lambda rng, n, d: blobs(rng, n, d, 30, 0) + rng.standard_t(2.5, (n, d)),
    "lognormal": lambda rng, n, d: rng.lognormal(0, rng.uniform(0.7, 1.6), (n, d)),
    "duplicates": lambda rng, n, d: blobs(rng, 2000, d, 30)[rng.zipf(1.25, n) % 2000],
    "rounded": lambda rng, n, d: blobs(rng, n, 2 + d // 8, 30).round(),
    "counts": lambda rng, n, d: rng.poisson(rng.uniform(1, 8, 3 + d // 8), (n, 3 + d // 8)),
    "binary_groups": lambda rng, n, d: blobs(rng, n, 12 + d, 30, 3) > 1,
    "binary_noise": lambda rng, n, d: rng.random((n, 12 + d)) < rng.uniform(0.05, 0.5, 12 + d),
    "one_hot": lambda rng, n, d: _one_hot(rng, n, 5 + d // 4),
    "few_a_cluster": lambda rng, n, d: blobs(rng, n, d, 30),
    "stretched": lambda rng, n, d: blobs(rng, n, d, 30, 2) * rng.lognormal(0, 1, d),
    "uniform": lambda rng, n, d: rng.random((n, d)),
}


def blobs(rng, n_rows, n_columns, k, spread=1.0):
    centers = rng.normal(0, 3, (k, n_columns))
    return centers[rng.integers(k, size=n_rows)] + rng.normal(0, spread, (n_rows, n_columns))


def _sample_images():
    from sklearn.datasets import load_sample_images

    return np.stack(load_sample_images().images)


def pixels():
    """The 546,560 colours of scikit-learn's two photographs."""
    return _sample_images().reshape(-1, 3).astype(np.float32) / 255


def patches(n_rows, height=8, width=8, out=None):
    """Contrast-normalised colour patches of those photographs, as float32 rows."""
    windows = np.lib.stride_tricks.sliding_window_view(_sample_images(), (height, width), (1, 2))
    places = windows.shape[:3]
    rng = np.random.default_rng(0)
    chosen = np.resize(rng.permutation(np.prod(places)), n_rows)
    X = np.empty((n_rows, 3 * height * width), np.float32) if out is None else out
    for start in range(0, n_rows, 20_000):
        block = windows[np.unravel_index(chosen[start : start + 20_000], places)]
        block = block.reshape(len(block), -1).astype(np.float32)
        if n_rows > np.prod(places):
            # Patches repeat. Noise keeps them distinct, as duplicates would make the fit easier.
            block += rng.random(block.shape, np.float32)
        block -= block.mean(axis=1, keepdims=True)
        X[start : start + 20_000] = block / np.sqrt(block.var(axis=1, keepdims=True) + 10)
    return X


def tfidf(n_rows):
    """Passages of the installed Python sources, by their 30,000 commonest words."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    def passages():
        for folder in dict.fromkeys(sysconfig.get_path(name) for name in ("purelib", "stdlib")):
            for path in sorted(Path(folder).rglob("*.py")):
                text = path.read_text("utf-8", errors="ignore")[:20_000]
                yield from (text[start : start + 2000] for start in range(0, len(text) - 500, 2000))

    words = TfidfVectorizer(max_features=30_000, token_pattern="[a-z]{3,}", sublinear_tf=True)
    return words.fit_transform(islice(passages(), n_rows))


def topic_texts(folder):
    """Each public collection as (name, unit TF-IDF rows, topics)."""
    from scipy.io import loadmat
    from sklearn.feature_extraction.text import TfidfTransformer

    for path in sorted((folder / "text").glob("*.mat")):
        arrays = loadmat(path)
        yield path.stem, TfidfTransformer().fit_transform(arrays["X"]), arrays["y"].ravel()


def short_texts(X, n_words, seed=0):
    """Unit rows of a few random words from each text."""
    from sklearn.preprocessing import normalize

    rng, short = np.random.default_rng(seed), X.tocsr(copy=True)
    for start, stop in zip(short.indptr[:-1], short.indptr[1:], strict=True):
        short.data[start + rng.permutation(stop - start)[n_words:]] = 0
    short.eliminate_zeros()
    return normalize(short)
