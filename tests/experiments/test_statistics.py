import math

import numpy as np
import pytest

from rechw.experiments import estimate, rank_tests


def test_interval_is_students():
    # The deviation of 1, 2, 3 is 1, and t(0.975, 2) is 4.3027.
    assert estimate([1, 2, 3]) == pytest.approx((2, 4.3027 / math.sqrt(3)), rel=1e-4)
    assert estimate([0.1] * 3) == (0.1, 0)
    assert estimate([5]) == (5, None)


def test_a_clean_sweep_worked_on_paper():
    costs = [[1, 2 + i, 20 + 3 * i] for i in range(6)]
    tests = rank_tests(costs, ["a", "b", "c"])
    assert tests.mean_ranks == {"a": 1, "b": 2, "c": 3}
    # Friedman's statistic is 12, on two degrees of freedom.
    assert tests.friedman_p_value == pytest.approx(math.exp(-6))
    for pair in tests.wilcoxon:
        assert (pair.wins, pair.losses) == (6, 0)
        assert (pair.p_value, pair.holm_p_value) == pytest.approx((2 / 2**6, 3 * 2 / 2**6))


def test_the_units_of_a_set_do_not_matter():
    costs = np.random.default_rng(0).uniform(1, 2, (8, 3))
    assert rank_tests(costs, "abc") == rank_tests(costs * 8.0 ** np.arange(8)[:, None], "abc")


def test_rounding_is_a_tie():
    tests = rank_tests([[1, 1 + 1e-15, 1], [0, 0, 0]], "abc")
    assert set(tests.mean_ranks.values()) == {2}
    assert tests.friedman_p_value == 1
    assert {(pair.wins, pair.losses, pair.p_value) for pair in tests.wilcoxon} == {(0, 0, 1)}


def test_tests_that_need_more_are_left_out():
    assert rank_tests([[1, 2, 3]], "abc")[1:] == (None, ())
    assert rank_tests([[1, 2], [1, 3]], "ab").friedman_p_value is None
