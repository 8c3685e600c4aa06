"""What `rechw fit` prints."""

from typing import TYPE_CHECKING, Any

from rechw.cli.output import number, plain, print_json, print_table, say

if TYPE_CHECKING:
    from rechw.model import Clustering
    from rechw.profiles import Profile

MOST_CLUSTERS = 100
MOST_COLUMNS = 8
_INDEX_NAMES = {"accuracy": "accuracy", "ari": "ARI", "nmi": "NMI"}


def print_summary(clustering: "Clustering", as_json: bool, **settings: Any) -> None:
    facts = {**_facts(clustering), **settings}
    if as_json:
        print_json(facts)
        return
    left_out = f" ({facts['n_dropped']:,} left out)" if facts["n_dropped"] else ""
    scaled = "" if facts["scale"] == "none" else f" after {facts['scale']} scaling"
    n_columns = len(facts["columns"])
    say(f"Clusters: {facts['k']:,}   Rows: {facts['n_rows']:,}{left_out}   Columns: {n_columns:,}")
    say(
        f"SSE {number(facts['sse'], 6)}{scaled}; {facts['explained']:.1%} of the variance explained"
    )
    if facts["proven_optimal"]:
        say("This clustering is proven optimal: no other has a lower SSE.")
    elif facts["n_searches"] > 1:
        say(f"{facts['n_agreeing']} of {facts['n_searches']} independent searches agreed.")
    elif facts["method"] == "kmeans":
        say("No independent search checked this result; --time-limit searches on.")
    if not facts["converged"]:
        say("The search stopped before it converged.")
    if facts["truth"]:
        scores = (f"{_INDEX_NAMES[name]} {value:.4f}" for name, value in facts["truth"].items())
        say(f"Against the true labels: {', '.join(scores)}")
    say()
    _print_clusters(clustering.profile)


def _facts(clustering: "Clustering") -> dict[str, Any]:
    features, result, profile = clustering.features, clustering.result, clustering.profile
    k = len(result.centers)
    # Directions have no original units to return to, so their clusters' means stand for them.
    is_direction = features.scaling.method == "unit"
    return {
        "n_rows": features.X.shape[0],
        "n_dropped": int((~features.kept).sum()),
        "columns": features.names,
        "skipped": features.skipped,
        "scale": features.scaling.method,
        "k": k,
        "sse": result.inertia,
        "explained": profile.explained,
        "sizes": result.sizes,
        "centers": profile.centers if is_direction else clustering.model.original_centers,
        "cluster_sse": profile.sse,
        "traits": [[str(trait) for trait in profile.traits(j)] for j in range(k)],
        "converged": bool(result.converged),
        "proven_optimal": _is_proven(clustering),
        "n_searches": result.n_searches,
        "n_agreeing": result.n_agreeing,
        "truth": _agreement(clustering),
    }


def _is_proven(clustering: "Clustering") -> bool:
    from rechw.certificate import certify

    features, result = clustering.features, clustering.result
    return bool(
        result.converged and certify(features.scaled, result.labels, sample_weight=features.weights)
    )


def _agreement(clustering: "Clustering") -> dict[str, float] | None:
    truth, labels = clustering.features.truth, clustering.result.labels
    if truth is None:
        return None
    from rechw import metrics

    if truth.dtype == object:  # A blank is no label.
        truth, labels = truth[truth != ""], labels[truth != ""]
    indices = {"accuracy": metrics.accuracy, "ari": metrics.ari, "nmi": metrics.nmi}
    return {name: index(truth, labels) for name, index in indices.items()}


def _print_clusters(profile: "Profile") -> None:
    import numpy as np

    k, n_columns = profile.centers.shape
    shown = np.sort(np.argsort(-profile.explained_by_column, kind="stable")[:MOST_COLUMNS])
    headers = ["Cluster", "Rows", "Share", "SSE", *(profile.columns[d] for d in shown)]
    rows = [
        [
            j,
            f"{profile.sizes[j]:,}",
            f"{profile.shares[j]:.1%}",
            profile.sse[j],
            *(None if np.isnan(value) else value for value in profile.centers[j, shown]),
            plain(", ".join(map(str, profile.traits(j)))),
        ]
        for j in range(min(k, MOST_CLUSTERS))
    ]
    overall = ["All", f"{profile.sizes.sum():,}", "100.0%", profile.sse.sum(), *profile.mean[shown]]
    print_table([*headers, "Stands out by"], [*rows, [*overall, ""]], left=[len(headers)])
    if k > MOST_CLUSTERS:
        say(f"These are the first {MOST_CLUSTERS} clusters; --json has all {k:,}.")
    if n_columns > MOST_COLUMNS:
        say(f"These are the {MOST_COLUMNS} most telling columns; --json has all {n_columns:,}.")
