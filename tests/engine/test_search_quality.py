"""The default search on generated data, against plain Hartigan-Wong and against planted answers.

Budgets count work, so these results do not depend on the speed of the machine.
"""

import naive
import numpy as np
import pytest
from contract import blobs
from scipy import sparse

from rechw import KMeans, kmeans
from rechw.search import rules


def one_hot(rng, n_rows, n_questions):
    answers = [rng.choice(5, n_rows, p=rng.dirichlet(np.ones(5))) for _ in range(n_questions)]
    return np.hstack(np.eye(5)[answers])


def short_texts(rng, n_rows, n_terms, n_words):
    words = rng.zipf(1.2, n_rows * n_words) % n_terms
    rows = np.arange(n_rows).repeat(n_words)
    return sparse.csr_array((np.ones(len(words)), (rows, words))).sign()


# The data, K, and the least mean gain in percent over the best of ten Hartigan-Wong runs.
KINDS = {
    "flat": (lambda rng: rng.random((2000, 2)), 80, 3.0),
    "overlapping": (lambda rng: blobs(rng, 3000, 12, 60), 40, 0.75),
    "heavy tails": (lambda rng: rng.pareto(2, (4000, 8)), 30, 0.3),
    "noise": (lambda rng: rng.random((1500, 12)), 30, 0.7),
    "one-hot": (lambda rng: one_hot(rng, 3000, 8), 25, 0.65),
    "few wide rows": (lambda rng: blobs(rng, 400, 300, 60), 40, 0.6),
    "short texts": (lambda rng: short_texts(rng, 3000, 2000, 6), 20, 1.45),
}


def mean_gain(kind, **options):
    make, k, _ = KINDS[kind]
    gains = []
    for seed in range(3):
        X = make(np.random.default_rng(seed))
        plain = kmeans(X, k, method="hartigan-wong", n_init=10, random_state=seed).inertia
        gains.append(100 * (1 - kmeans(X, k, random_state=seed, **options).inertia / plain))
    return np.mean(gains)


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_is_well_below_ten_plain_runs(kind):
    assert mean_gain(kind) > KINDS[kind][2]


@pytest.mark.parametrize("rule", sorted(rules.RULES))
def test_the_search_works_without_each_rule(rule, monkeypatch):
    monkeypatch.setattr(rules, "RULES", rules.RULES - {rule})
    assert mean_gain("few wide rows") > 0


@pytest.mark.parametrize("seed", range(3))
def test_yes_no_columns_are_parted_as_well_as_by_cuts_along_the_axes(seed):
    rng, n_cuts = np.random.default_rng(seed), 5
    odds = np.r_[np.linspace(0.5, 0.4, n_cuts), np.linspace(0.25, 0.05, 35)]
    X = (rng.random((4000, len(odds))) < odds).astype(float)
    k, weights = 2**n_cuts, np.ones(len(X))
    cells = X[:, :n_cuts].astype(int) @ 2 ** np.arange(n_cuts)
    cut_sse = naive.sse(X, weights, cells, naive.means(X, weights, cells, k))
    assert KMeans(k, random_state=seed).fit(X).inertia_ <= cut_sse * (1 + 1e-9)


def test_a_long_search_of_counts_is_not_misled_by_its_summary():
    X = np.random.default_rng(0).poisson(np.linspace(2, 8, 9), (15_000, 9))
    high = kmeans(X, 9, effort="high", random_state=0)
    restarts = kmeans(X, 9, method="hartigan-wong", n_init=3, random_state=0)
    assert high.inertia <= restarts.inertia * 1.001
