"""Compare methods over data sets and seeds, and rerun the two papers' tables."""

from rechw.experiments.benchmark_sets import load_dataset
from rechw.experiments.comparing import compare
from rechw.experiments.comparison import Comparison
from rechw.experiments.easy_data import reproduce_easy_data
from rechw.experiments.rec_hw import reproduce_rec_hw
from rechw.experiments.runs import Dataset, Method
from rechw.experiments.statistics import Estimate, RankTests, estimate, rank_tests

__all__ = [
    "Comparison",
    "Dataset",
    "Estimate",
    "Method",
    "RankTests",
    "compare",
    "estimate",
    "load_dataset",
    "rank_tests",
    "reproduce_easy_data",
    "reproduce_rec_hw",
]
