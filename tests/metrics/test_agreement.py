from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from rechw import InputError, metrics

INDICES = [
    metrics.accuracy,
    metrics.purity_accuracy,
    metrics.nmi,
    metrics.ari,
    metrics.f_score,
    metrics.generalized_centroid_index,
    metrics.bad_cluster_percent,
]

label_pairs = st.lists(
    st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=30
).map(lambda pairs: np.array(pairs).T)


def clusters(labels):
    return [set(np.flatnonzero(labels == label)) for label in np.unique(labels)]


def test_a_case_worked_on_paper():
    # Rows a, b, c against columns 0, 1, 2: [[3, 2, 0], [2, 0, 0], [0, 0, 2]].
    truth, labels = list("aaaaabbcc"), [0, 0, 0, 1, 1, 0, 0, 2, 2]
    assert metrics.accuracy(truth, labels) == 6 / 9
    assert metrics.purity_accuracy(truth, labels) == 7 / 9
    assert metrics.f_score(truth, labels) == 2 * 6 / (12 + 12)
    assert metrics.generalized_centroid_index(truth, labels) == 1
    assert metrics.bad_cluster_percent(truth, labels) == pytest.approx(200 / 3)


@given(label_pairs)
def test_indices_match_scikit_learn(pair):
    (_, fp), (fn, tp) = sk.pair_confusion_matrix(*pair)
    assert metrics.f_score(*pair) == pytest.approx(2 * tp / (2 * tp + fp + fn) if fp + fn else 1)
    assert metrics.nmi(*pair) == pytest.approx(sk.normalized_mutual_info_score(*pair))
    assert metrics.ari(*pair) == pytest.approx(sk.adjusted_rand_score(*pair))


@given(label_pairs)
def test_accuracy_is_the_best_of_all_matchings(pair):
    truth, labels = pair
    best = max(np.mean(np.array(order)[labels] == truth) for order in permutations(range(5)))
    assert metrics.accuracy(truth, labels) == pytest.approx(best)
    assert metrics.purity_accuracy(truth, labels) >= best


@given(label_pairs)
def test_gci_and_bc_match_their_definitions_on_sets(pair):
    true, found = map(clusters, pair)
    jaccard = np.array([[len(a & b) / len(a | b) for b in found] for a in true])
    orphans = max(table.shape[1] - len(set(table.argmax(axis=1))) for table in (jaccard, jaccard.T))
    assert metrics.generalized_centroid_index(*pair) == orphans
    missed = np.mean([cluster not in found for cluster in true])
    assert metrics.bad_cluster_percent(*pair) == pytest.approx(100 * missed)


def test_bc_ignores_noise_only_when_it_is_named():
    truth, labels = [0, 0, 1, 1, -1, -1], [5, 5, 7, 7, 5, 7]
    assert metrics.bad_cluster_percent(truth, labels, noise=-1) == 0
    assert metrics.bad_cluster_percent(truth, labels) == 100
    with pytest.raises(InputError, match="noise"):
        metrics.bad_cluster_percent([-1], [0], noise=-1)


def test_centroid_index_takes_the_worse_direction():
    true = [[0], [10], [20], [30]]
    assert metrics.centroid_index(true, [[31], [19], [1], [9]]) == 0
    assert metrics.centroid_index(true, [[-1], [2], [10], [26]]) == 1
    assert metrics.centroid_index(true, [[0]]) == metrics.centroid_index([[0]], true) == 3
    with pytest.raises(InputError, match="1 columns"):
        metrics.centroid_index(true, [[0, 0]])


@pytest.mark.parametrize(
    "labels",
    [
        list("aabbbc"),
        [-7, -7, 3, 3, 3, 10**15],
        [0.5, 0.5, 1, 1, 1, 2],
        np.array([[1], [1], [3], [3], [3], [5]], np.uint64),
        np.array([1, 1, "x", "x", "x", "y"], object),
        pd.Series(list("aabbbc"), dtype="category"),
        pl.Series(list("aabbbc")),
    ],
)
def test_any_labels_work(labels):
    truth = [0, 1, 1, 1, 2, 2]
    for index in INDICES:
        assert index(truth, labels) == index(truth, [0, 0, 1, 1, 1, 2])


def test_a_cluster_for_each_row():
    labels = np.arange(2000)
    assert [index(labels, labels[::-1]) for index in INDICES] == pytest.approx([1] * 5 + [0] * 2)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1], "each of the 3 rows"),
        ([0, np.nan, 1], "no value at row 1"),
        (["a", "b", None], "no value at row 2"),
        (pd.array(["a", None, "b"], dtype="string"), "no value at row 1"),
    ],
)
def test_unusable_labels_are_named(labels, message):
    with pytest.raises(InputError, match=message):
        metrics.accuracy([0, 0, 1], labels)
