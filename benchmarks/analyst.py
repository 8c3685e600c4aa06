"""What `rechw fit` gives an analyst with no options, against five targets.

Run as `python benchmarks/analyst.py ../shared/data [PART ...]`. The parts are tables, held-out, k,
exports, refit and speed. No rule was chosen on the tables of `held-out`, though `tables` has
versions of scikit-learn's four.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_table, verdict
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from rechw import choose_k, cluster_table, read_table

CUSTOMER_FILES = ("credit_cards", "mall_customers", "marketing_campaign", "rfm", "telco")
SCRIPT = """
import pandas as pd
from sklearn.cluster import KMeans

table = pd.read_csv("in.csv")
numbers = table.drop(columns="id").select_dtypes("number")
numbers = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
X = numbers.join(pd.get_dummies(table.select_dtypes(exclude="number"), dtype=float))
table["cluster"] = KMeans(5, n_init=10, random_state=0).fit_predict(X)
table.to_csv("out.csv", index=False)
"""


def usual_recipe(frame, k):
    """Standardised numbers, one-hot categories, means for blanks and ten starts."""
    numbers = frame.select_dtypes("number")
    X = ((numbers - numbers.mean()) / numbers.std().replace(0, 1)).fillna(0)
    if len(others := frame.columns.difference(numbers.columns)):
        X = X.join(pd.get_dummies(frame[others], dtype=float))
    return KMeans(k, n_init=10, random_state=0).fit_predict(X)


def mixed_table(rng, n_rows, n_columns, k, noise=0.3):
    """Groups that show in plain, skewed, count, yes/no and category columns, and their labels."""
    truth = rng.choice(k, n_rows, p=rng.dirichlet(np.full(k, 6)))
    columns = {}
    for d in range(n_columns):
        gap = 0 if rng.random() < noise else rng.uniform(0.7, 1.6)
        signal = gap * rng.normal(size=k)[truth] + rng.normal(size=n_rows)
        kind = ("size", "plan", "spend", "member", "visits", "score")[d % 6]
        if kind == "plan":
            odds = gap * 1.5 * rng.normal(size=(k, 5))[truth] + rng.gumbel(size=(n_rows, 5))
            values = np.array(["basic", "plus", "family", "student", "trial"])[odds.argmax(axis=1)]
        elif kind == "member":
            values = np.where(signal > np.quantile(signal, rng.uniform(0.5, 0.97)), "yes", "no")
        elif kind == "visits":
            values = rng.poisson(np.exp(0.6 * signal + 1))
        else:
            values = np.exp(0.7 * signal) if kind == "spend" else signal + 10
            values[rng.random(n_rows) < rng.choice([0, 0.002])] *= 30
            values[rng.random(n_rows) < 0.01] = np.nan
            values = (values * 10 ** rng.integers(4)).round(2)
        columns[f"{kind}_{chr(ord('a') + d)}"] = values
    return pd.DataFrame(columns), truth


def plain_table(rng, n_rows, n_columns, k):
    """Clean Gaussian groups in mixed units: the usual recipe's best case."""
    truth = rng.integers(k, size=n_rows)
    X = 1.3 * rng.normal(size=(k, n_columns))[truth] + rng.normal(size=(n_rows, n_columns))
    names = [f"m{chr(ord('a') + d)}" for d in range(n_columns)]
    return pd.DataFrame(X * 10.0 ** rng.integers(4, size=n_columns), columns=names), truth


def tables(data):
    listing = pd.read_csv(data / "tables.csv")
    scores = []
    for name, k in zip(listing["name"], listing["k"], strict=True):
        table = read_table(data / f"tables/{name}.csv")
        labels = cluster_table(table, k, exclude="truth").labels
        scores.append(adjusted_rand_score(table.column("truth").fill_null(""), labels))
    usual = listing["ari_usual"].mean()
    figure = f"{np.mean(scores):.3f} (usual recipe {usual:.3f})"
    yield f"Mean ARI, {len(scores)} tables", figure, "0.41", np.mean(scores) >= 0.41


def held_out(data):
    def bundled():
        for name in ("iris", "wine", "breast_cancer", "digits"):
            found = getattr(datasets, f"load_{name}")(as_frame=True)
            yield found.data, found.target

    def published():
        for name in ("letter", "pendigit", "shuttle", "liver", "skin", "eeg_eye_state"):
            with np.load(data / f"{name}.npz") as arrays:
                if "y" in arrays:
                    rows = np.random.default_rng(0).permutation(len(arrays["y"]))[:5000]
                    frame = pd.DataFrame(arrays["X"][rows].astype(float)).add_prefix("v")
                    yield frame, arrays["y"][rows]

    def generated(make):
        rng = np.random.default_rng(1)
        for _ in range(30):
            yield make(rng, 1000, rng.integers(4, 20), rng.integers(2, 7))

    kinds = {
        "scikit-learn's": bundled(),
        "other published": published(),
        "generated mixed": generated(mixed_table),
        "generated clean": generated(plain_table),
    }
    for kind, cases in kinds.items():
        scores = []
        for frame, truth in cases:
            k = len(np.unique(truth))
            found = cluster_table(frame, k).labels, usual_recipe(frame, k)
            scores.append([adjusted_rand_score(truth, labels) for labels in found])
        ours, usual = np.mean(scores, axis=0)
        figure = f"{ours:.3f} (usual recipe {usual:.3f})"
        yield f"Mean ARI, {len(scores)} {kind} tables", figure, "+0.02", ours >= usual + 0.02


def choosing(data):
    hits = []
    for path in sorted((data / "choose-k").glob("*.npz")):
        with np.load(path) as arrays:
            X, k = arrays["X"].astype(float), len(np.unique(arrays["y"]))
        hits.append(choose_k((X - X.mean(axis=0)) / X.std(axis=0), random_state=0).suggested == k)
    yield "The true K is suggested", f"{sum(hits)} of {len(hits)}", "60", sum(hits) >= 60
    rng = np.random.default_rng(0)
    draws = (rng.normal, rng.uniform, rng.exponential, rng.laplace)
    shapes = [(n, d) for n in (100, 400, 1500) for d in (1, 2, 3, 6, 15)]
    none = [choose_k(draw(size=s), random_state=0).k is None for draw in draws for s in shapes]
    yield "No clear K on one cloud", f"{sum(none)} of {len(none)}", "95%", np.mean(none) >= 0.95
    mall = choose_k(data / "exports/mall_customers.csv", columns="4-5", random_state=0).suggested
    yield "Mall customers on income and score", f"K = {mall}", "5", mall == 5


def exports(data):
    for path in sorted((data / "exports").glob("*.csv")):
        found = cluster_table(path)
        least, is_judged = found.profile.shares.min(), path.stem in CUSTOMER_FILES
        figure = f"K = {found.k}, least share {least:.1%}, stability {found.stability.min():.2f}"
        yield path.name, figure, "2%" if is_judged else "runs", least >= 0.02 or not is_judged


def refit(data):
    """Fits four fifths of the rows, refits on all, and follows the labels of the old rows."""
    kept = {}
    for name in CUSTOMER_FILES:
        frame = read_table(data / f"exports/{name}.csv").frame.sample(
            fraction=1, shuffle=True, seed=0
        )
        n_old = len(frame) * 4 // 5
        for k in range(4, 10):
            first = cluster_table(frame[:n_old], k)
            labels = cluster_table(frame, init=first.model).labels[:n_old]
            kept[f"{name}, K = {k}"] = np.mean(labels == first.labels)
    worst = min(kept, key=kept.get)
    figure = f"{kept[worst]:.1%} at worst ({worst}), {np.mean([*kept.values()]):.1%} on average"
    yield "Rows that keep their number in a refit", figure, "90%", kept[worst] >= 0.9


def speed(data):
    """Whole processes, the fastest of three."""
    command = ["-m", "rechw", "fit", "in.csv", "-o", "out.csv", "--report", "report.html"]
    with tempfile.TemporaryDirectory() as folder:
        frame = mixed_table(np.random.default_rng(0), 100_000, 20, 5)[0]
        frame.to_csv(Path(folder) / "in.csv", index_label="id")

        def seconds(arguments):
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, *arguments], cwd=folder, check=True, capture_output=True
            )
            return time.perf_counter() - start

        theirs, ours = np.min(
            [[seconds(["-c", SCRIPT]), seconds(command)] for _ in range(3)], axis=0
        )
    figure = f"{ours / theirs:.2f}x ({ours:.1f} s against {theirs:.1f} s)"
    yield "100,000 x 20, with K, stability and report", figure, "2x", ours <= 2 * theirs


PARTS = {
    "tables": tables,
    "held-out": held_out,
    "k": choosing,
    "exports": exports,
    "refit": refit,
    "speed": speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with tables, choose-k and exports")
    parser.add_argument("parts", nargs="*", metavar="PART")
    options = parser.parse_args()
    rows = (row for part in options.parts or PARTS for row in PARTS[part](options.data))
    print_table(
        "A table with no options",
        ["Case", "Measured", "Target", ""],
        ((*row[:3], verdict(row[3])) for row in rows),
    )
