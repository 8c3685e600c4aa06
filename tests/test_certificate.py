from itertools import product

import numpy as np
import pytest
from scipy import sparse

from rechw import certify
from rechw.datasets import make_grid

T = np.array([[0.0], [1], [10], [11]])


def all_partitions(X, weights, k):
    """Every partition into k clusters, the first row in cluster 0, and the SSE of each."""
    labels = np.array([(0, *rest) for rest in product(range(k), repeat=len(X) - 1)])
    labels = labels[[len(set(each)) == k for each in labels]]
    members = (labels[:, None, :] == np.arange(k)[:, None]) * weights
    pair_costs = ((X[:, None] - X) ** 2).sum(axis=2) / 2
    within = np.einsum("pki,ij,pkj->pk", members, pair_costs, members)
    return labels, (within / members.sum(axis=2).clip(1e-300)).sum(axis=1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_never_wrong_against_exhaustive_search(form):
    rng = np.random.default_rng(0)
    n_proven = n_tempting = 0
    for _ in range(150):
        k, n_columns = rng.integers(2, 4), rng.integers(1, 4)
        planted = np.sort(np.r_[:k, rng.integers(k, size=6 - k)])
        X = rng.normal(size=(k, n_columns))[planted] * 10 ** rng.uniform(0.5, 2.5)
        X += rng.normal(size=X.shape) + rng.choice([0, 1e12])
        weights = 10 ** rng.uniform(-3, 3, 6) * (rng.random(6) > 0.1) + 1e-3 * np.eye(6)[0]
        partitions, costs = all_partitions(X, weights, k)
        tried = [*np.argsort(costs)[:5], (partitions == planted).all(axis=1).argmax()]
        for index in tried:
            certificate = certify(form(X), partitions[index], sample_weight=weights)
            is_optimal = costs[index] <= costs.min() * (1 + 1e-12)
            assert is_optimal or not certificate
            n_proven += certificate.proven
            n_tempting += certificate.theorem_1.gap_met and not is_optimal
    assert n_proven > 50
    assert n_tempting > 5


def test_margin_on_paper():
    # Q = 1, R = 1/2 and t = sqrt(1/2), so a gap of 9 stands against 1 + sqrt(2).
    certificate = certify(T, list("aabb"))
    assert certificate.proven
    assert certificate.margin == pytest.approx(9 / (1 + 2**0.5))
    assert (certificate.sse, certificate.radius, certificate.gap) == pytest.approx((1, 0.5, 9))
    assert certificate.theorem_1.required_gap == 2
    assert certificate.theorem_1.assumptions_met
    assert not certificate.theorem_2.assumptions_met


def test_theorem_1_fails_on_unequal_sizes_and_the_proof_does_not():
    X = np.r_[np.tile([-1, 1], 500), 10, 20][:, None]
    certificate = certify(X, [0] * 1000 + [1, 2])
    assert certificate.sse == 1000
    assert certificate.theorem_1.gap_met
    assert not certificate.theorem_1.assumptions_met
    assert not certificate


def test_a_wide_grid_is_proven_and_the_papers_may_not_be():
    wide, papers = (make_grid(10, gap=gap, random_state=0) for gap in (20, 7))
    assert certify(wide.X, wide.labels)
    certificate = certify(papers.X, papers.labels)
    assert certificate.theorem_2.gap_met
    assert certificate.theorem_2.assumptions_met
    assert not certificate.theorem_1.gap_met
    assert not certificate


def test_trivial_partitions_are_proven():
    assert certify(T, ["all"] * 4)
    assert certify(T, range(4))
    assert certify(np.r_[T, [[5]]], [0, 0, 1, 1, 1], sample_weight=[1, 1, 1, 1, 0])


def test_a_cluster_without_weight_is_not_proven():
    assert not certify(np.r_[T, [[500]]], [0, 0, 1, 1, 2], sample_weight=[1, 1, 1, 1, 0])


@pytest.mark.parametrize("unit", [1e-170, 1e-161, 1e-150, 1, 1e150, 1e154, 1e200])
@pytest.mark.parametrize("weight", [1e-320, 1, 1e300])
def test_underflow_and_overflow_prove_nothing_false(unit, weight):
    X = np.r_[np.tile([-1, 1], 500), 10, 20][:, None] * unit
    assert not certify(X, [0] * 1000 + [1, 2], sample_weight=weight)


def test_float32_far_from_the_origin():
    X = np.r_[T - 1e6, T + 1e6].astype(np.float32)
    assert certify(X, np.arange(8) // 2)
    assert not certify(X, [0, 1, 1, 1, 2, 2, 3, 3])
