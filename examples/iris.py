"""Print scikit-learn's copy of the Iris measurements as CSV."""

from sklearn.datasets import load_iris

iris = load_iris()
for row in [iris.feature_names, *iris.data]:
    print(*row, sep=",")
