"""Plain NumPy versions of the algorithms, written from their definitions. Slow, and the oracle."""

import itertools

import numpy as np
from scipy.spatial.distance import cdist


def squared_distances(X, centers):
    return cdist(X, centers, "sqeuclidean")


def assign(X, centers):
    return squared_distances(X, centers).argmin(axis=1)


def means(X, weights, labels, k):
    order = np.argsort(labels, kind="stable")
    bounds = labels[order].searchsorted(np.arange(k + 1))
    groups = (order[start:stop] for start, stop in itertools.pairwise(bounds))
    # About a row of the cluster, so that rows far from zero keep their digits.
    return np.array([X[g[0]] + np.average(X[g] - X[g[0]], 0, weights[g]) for g in groups])


def unit_rows(X):
    X = X / np.abs(X).max(axis=1, keepdims=True)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def sse(X, weights, labels, centers):
    return float(weights @ ((X - centers[labels]) ** 2).sum(axis=1))


def lloyd(X, weights, centers):
    """The labels that Lloyd's algorithm ends with, if no cluster empties on the way."""
    labels, previous = assign(X, centers), None
    while not np.array_equal(labels, previous):
        labels, previous = assign(X, means(X, weights, labels, len(centers))), labels
    return labels


def hartigan(X, weights, centers, voronoi=False):
    """The labels after sweeping the rows in order, with every mean computed afresh."""
    k = len(centers)
    labels, previous = assign(X, centers), None
    while not np.array_equal(labels, previous):
        previous = labels.copy()
        for row, weight in enumerate(weights):
            if (labels == labels[row]).sum() == 1:
                continue
            labels[row] = -1
            costs = squared_distances(X[[row]], means(X, weights, labels, k))[0]
            if not voronoi:
                masses = np.array([weights[labels == j].sum() for j in range(k)])
                costs *= masses / (masses + weight)
            labels[row] = costs.argmin()
    return labels


def _best_move(X, weights, labels, k, row, allowed):
    """Where among `allowed` a row is cheapest once it has left its cluster, best first."""
    others = np.arange(len(X)) != row
    masses = np.bincount(labels[others], weights[others], k)
    if not masses.all():
        return [labels[row]]
    costs = squared_distances(X[[row]], means(X[others], weights[others], labels[others], k))[0]
    costs *= masses / (masses + weights[row])
    return sorted(allowed, key=costs.__getitem__)


def quick_transfer(X, weights, centers):
    """AS 136: a sweep over all clusters, then sweeps between each row's two best until stable."""
    k, labels = len(centers), assign(X, centers)
    while True:
        before, pairs = labels.copy(), []
        for row in range(len(X)):
            own, ranked = labels[row], _best_move(X, weights, labels, k, row, range(k))
            labels[row] = ranked[0]
            pairs.append(ranked[:2] if ranked[0] == own else [ranked[0], own])
        if np.array_equal(labels, before):
            return labels
        while not np.array_equal(labels, before):
            before = labels.copy()
            for row, pair in enumerate(pairs):
                labels[row] = _best_move(X, weights, labels, k, row, pair)[0]


def hartigan_costs(X, weights, labels, k, may_grow=True):
    """For each row of positive weight: what leaving saves, and the least that joining costs."""
    X, labels, weights = X[weights > 0], labels[weights > 0], weights[weights > 0]
    rows = np.arange(len(X))
    masses = np.bincount(labels, weights, k)
    distances = squared_distances(X, means(X, weights, labels, k))
    rest = masses[labels] - weights
    savings = masses[labels] * distances[rows, labels] / np.where(rest > 0, rest, np.inf)
    costs = distances * masses / (masses + weights[:, None])
    costs[rows, labels] = np.inf
    return weights * savings, weights * costs.min(axis=1, where=may_grow, initial=np.inf)


def spherical_costs(X, weights, labels, k, may_grow=True):
    """As `hartigan_costs`, for unit rows. A cluster costs its mass less its sum's length."""
    X, labels, weights = X[weights > 0], labels[weights > 0], weights[weights > 0]
    masses = np.bincount(labels, weights, k)
    sums = means(X, weights, labels, k) * masses[:, None]
    lengths, rows, weights = np.linalg.norm(sums, axis=1), np.arange(len(X)), weights[:, None]
    # |S + wx|^2 = (|S| + w)^2 - |S| w |x - S / |S||^2, for a weight w of either sign.
    turns = lengths * weights * squared_distances(X, sums / np.where(lengths, lengths, 1)[:, None])
    joined = np.sqrt(((lengths + weights) ** 2 - turns).clip(0))
    costs = turns / (lengths + weights + joined)
    costs[rows, labels] = np.inf
    aligned, turns = lengths[labels] - weights[:, 0], turns[rows, labels]
    rest = np.sqrt(aligned**2 + turns)
    savings = np.where(aligned > 0, turns / (aligned + rest + (aligned <= 0)), rest - aligned)
    # Those formulas cancel for a row that is nearly all of its cluster, so sum the others afresh.
    for row in np.flatnonzero(weights[:, 0] > 0.9 * masses[labels]):
        others = (labels == labels[row]) & (rows != row)
        without, weight = weights[others, 0] @ X[others], weights[row, 0]
        length = np.linalg.norm(without)
        turn = length * weight * np.square(X[row] - without / (length or 1)).sum()
        savings[row] = turn / (length + weight + lengths[labels[row]])
    cheapest = costs.min(axis=1, where=may_grow, initial=np.inf)
    return savings * (masses[labels] > weights[:, 0]), cheapest


def spherical_cost(X, weights, labels):
    sums = [weights[labels == j] @ X[labels == j] for j in np.unique(labels)]
    return weights.sum() - np.linalg.norm(sums, axis=1).sum()


def nie(X, weights, centers):
    k = len(centers)
    labels, outer = assign(X, centers), None
    while not np.array_equal(labels, outer):
        outer, inner = labels, None
        lengths = np.linalg.norm(means(X, weights, labels, k), axis=1)
        while not np.array_equal(labels, inner):
            directions = means(X, weights, labels, k)
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
            labels, inner = (lengths**2 - 2 * lengths * (X @ directions.T)).argmin(axis=1), labels
    return labels


def pnn(centers, weights, k):
    clusters = list(zip(centers, weights, strict=True))

    def cost(pair):
        (a, mass_a), (b, mass_b) = (clusters[index] for index in pair)
        return mass_a * mass_b / (mass_a + mass_b) * ((a - b) ** 2).sum()

    while len(clusters) > k:
        first, second = min(itertools.combinations(range(len(clusters)), 2), key=cost)
        (b, mass_b), (a, mass_a) = clusters.pop(second), clusters.pop(first)
        clusters.append(((mass_a * a + mass_b * b) / (mass_a + mass_b), mass_a + mass_b))
    return tuple(map(np.array, zip(*clusters, strict=True)))


def crossover(X, weights, mother, father, k):
    """Fränti's, between two labellings: the centres and masses that PNN leaves of their union."""
    gaps = [((X - means(X, weights, own, k)[own]) ** 2).sum(axis=1) for own in (mother, father)]
    found, labels = np.unique(np.where(gaps[1] < gaps[0], father + k, mother), return_inverse=True)
    return pnn(means(X, weights, labels, len(found)), np.bincount(labels, weights), k)


def maximin(X, k, first_row):
    centers = [X[first_row]]
    while len(centers) < k:
        centers.append(X[squared_distances(X, centers).min(axis=1).argmax()])
    return np.array(centers)


def global_seeding(X, weights, k):
    centers = [np.average(X, 0, weights)]
    while len(centers) < k:
        nearest = squared_distances(X, centers).min(axis=1)
        centers.append(X[(np.minimum(squared_distances(X, X), nearest) @ weights).argmin()])
    return np.array(centers)


def lowest_sse(X, weights, k):
    """By trying every labelling."""
    labellings = np.array(list(itertools.product(range(k), repeat=len(X))))
    members = (labellings[:, None, :] == np.arange(k)[:, None]) * weights
    X = X - np.average(X, 0, weights)
    explained = ((members @ X) ** 2).sum(axis=2) / np.maximum(members.sum(axis=2), 1e-300)
    return weights @ (X**2).sum(axis=1) - explained.sum(axis=1).max()


def lowest_sse_on_a_line(values, k):
    """By dynamic programming: on a line, optimal clusters are runs of the sorted values."""
    values = np.sort(values) - values.mean()
    sums = np.r_[0, values.cumsum()]
    lengths = np.arange(len(sums)) - np.arange(len(sums))[:, None]
    explained = np.where(lengths > 0, (sums - sums[:, None]) ** 2 / lengths.clip(1), -np.inf)
    best = explained[0]
    for _ in range(k - 1):
        best = (best[:, None] + explained).max(axis=0)
    return (values**2).sum() - best[-1]


def lowest_cost_within(X, weights, least, most, metric):
    """By trying every labelling that leaves no cluster empty. Infinity if none meets the limits."""
    k = len(least)
    labellings = np.array(list(itertools.product(range(k), repeat=len(X))))
    members = (labellings[:, None, :] == np.arange(k)[:, None]) * weights
    masses = members.sum(axis=2)
    fits = ((masses > 0) & (masses >= least) & (masses <= most)).all(axis=1)
    if metric == "cosine":
        costs = weights.sum() - np.linalg.norm(members[fits] @ unit_rows(X), axis=2).sum(axis=1)
    else:
        explained = ((members[fits] @ X) ** 2).sum(axis=2) / masses[fits]
        costs = weights @ (X**2).sum(axis=1) - explained.sum(axis=1)
    return costs.min(initial=np.inf)


def tiny_limited_case(seed):
    """X, weights, k, the least and the most sizes, and a metric. Some cannot be met."""
    rng = np.random.default_rng(seed)
    k = int(rng.integers(2, 5))
    n_rows = int(rng.integers(k + 1, (13, 10, 9)[k - 2]))
    X = rng.normal(size=(n_rows, rng.integers(2, 4))) * rng.lognormal(0, 0.7, (n_rows, 1))
    X = X.round() + 0.5 if rng.random() < 0.2 else X
    weights = rng.integers(1, 10, n_rows) * 1.0 if seed % 2 else np.ones(n_rows)
    shares = rng.dirichlet([6] * k) if rng.random() < 0.4 else np.full(k, 1 / k)
    least = np.floor(weights.sum() * shares * rng.choice([0, 0.7, 0.95]))
    most = np.ceil(weights.sum() * shares * rng.choice([1, 1.1, 1.4]))
    return X, weights, k, least, most, "cosine" if rng.random() < 0.25 else "euclidean"


def best_swap_gain(X, labels, k, metric):
    """The most that swapping two rows of weight 1 would save. For cosine, they have unit length."""
    sums, best = np.array([X[labels == j].sum(axis=0) for j in range(k)]), 0.0
    for a, b in itertools.combinations(range(k), 2):
        ours, theirs = X[labels == a], X[labels == b]
        apart = squared_distances(ours, theirs)
        gain = 0
        for own, rows, sign in ((a, ours, 1), (b, theirs, -1)):
            if metric == "cosine":
                growth = 2 * sign * (theirs @ sums[own] - (ours @ sums[own])[:, None]) + apart
                length = np.linalg.norm(sums[own])
                gain = gain + np.sqrt((length**2 + growth).clip(0)) - length
            else:
                mean = means(rows, np.ones(len(rows)), np.zeros(len(rows), int), 1)
                nearer = squared_distances(ours, mean) - squared_distances(mean, theirs)
                gain = gain + sign * nearer + apart / len(rows)
        best = max(best, gain.max())
    return best


def sse_of_values(values, weights):
    """From the differences of all pairs, in which nothing cancels."""
    values = np.asarray(values, float)
    return weights @ (values[:, None] - values) ** 2 @ weights / (2 * weights.sum())


def lowest_sses_on_a_line(values, weights):
    """As `lowest_sse_on_a_line`, for any weights and for each k from 1 on."""
    values, weights = np.asarray(values, float)[weights > 0], weights[weights > 0]
    order, n = np.argsort(values), len(values)
    values, weights = values[order], weights[order]
    pairs = np.triu(weights[:, None] * weights * (values[:, None] - values) ** 2)
    within = pairs[::-1].cumsum(axis=0)[::-1].cumsum(axis=1)
    costs = np.full((n + 1, n + 1), np.inf)
    for start in range(n):
        costs[start, start + 1 :] = within[start, start:] / weights[start:].cumsum()
    best = [costs[0]]
    while len(best) < n:
        best.append((best[-1][:, None] + costs).min(axis=0))
    return np.array(best)[:, -1]
