"""Compare methods over data sets and seeds, and rerun the two papers' tables."""

from rechw.experiments.builtin import Method
from rechw.experiments.comparing import compare
from rechw.experiments.comparison import Comparison
from rechw.experiments.dataset import Dataset
from rechw.experiments.easy_data import reproduce_easy_data
from rechw.experiments.rec_hw import reproduce_rec_hw
from rechw.experiments.statistics import Estimate, RankTests, estimate, rank_tests
from rechw.experiments.truth import load_dataset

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
