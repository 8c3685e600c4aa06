"""What `rechw fit` and `rechw predict` print."""

import math
from typing import TYPE_CHECKING, Any

from rechw.cli.output import number, plain, print_json, print_table, say

if TYPE_CHECKING:
    from rechw.model import Clustering
    from rechw.profiles import Profile
    from rechw.result import Array

MOST_CLUSTERS = 100
MOST_COLUMNS = 8
_INDEX_NAMES = {"accuracy": "accuracy", "ari": "ARI", "nmi": "NMI"}


def print_summary(clustering: "Clustering", as_json: bool, **settings: Any) -> None:
    facts = {**_facts(clustering), **settings}
    if as_json:
        print_json(facts)
        return
    left_out = _apart(clustering.rows)
    scaled = "" if facts["scale"] == "none" else f" after {facts['scale']} scaling"
    n_columns = len(facts["columns"])
    say(f"Clusters: {facts['k']:,}   Rows: {facts['n_rows']:,}{left_out}   Columns: {n_columns:,}")
    say(
        f"{_cost_name(clustering.model)} {number(facts['sse'], 6)}{scaled}; "
        f"{facts['explained']:.1%} of the variance explained"
    )
    if facts["proven_optimal"]:
        say("This clustering is proven optimal: no other has a lower SSE.")
    elif facts["n_searches"] > 1:
        say(
            f"{facts['n_agreeing']} of {facts['n_searches']} separate starts came within 0.1% "
            "of the best start's SSE."
        )
    elif facts["method"] == "kmeans":
        say("The search made one start; --n-init asks for more.")
    if not facts["converged"]:
        say("The search stopped before it converged.")
    if facts["truth"]:
        scores = (f"{_INDEX_NAMES[name]} {value:.4f}" for name, value in facts["truth"].items())
        say(f"Against the true labels: {', '.join(scores)}")
    say()
    _print_clusters(clustering.profile)


def print_assigned(assignment: Any, as_json: bool, **details: Any) -> None:
    sizes, sse = assignment.sizes, assignment.sse
    n_rows = int(sizes.sum())
    if as_json:
        counts = {"n_rows": n_rows, "n_dropped": assignment.n_dropped, "k": len(sizes)}
        counts["n_trimmed"] = assignment.n_trimmed
        print_json({**counts, "sse": sse, "sizes": sizes, **details})
        return
    total = n_rows + assignment.n_dropped + assignment.n_trimmed
    cost = f"{_cost_name(assignment.model)} {number(sse, 6)}"
    say(f"Rows assigned: {n_rows:,} of {total:,}{_apart(assignment)}; {cost}\n")
    rows = [[j, f"{size:,}", f"{size / max(n_rows, 1):.1%}"] for j, size in enumerate(sizes)]
    print_table(["Cluster", "Rows", "Share"], rows)


def _apart(rows: Any) -> str:
    counts = {"left out": rows.n_dropped, "trimmed as outliers": rows.n_trimmed}
    told = ", ".join(f"{count:,} {how}" for how, count in counts.items() if count)
    return told and f" ({told})"


def _cost_name(model: Any) -> str:
    return "SSE" if model.metric == "euclidean" else "Sum of 1 - cos"


def _facts(clustering: "Clustering") -> dict[str, Any]:
    model, result, profile = clustering.model, clustering.result, clustering.profile
    k = len(result.centers)
    # Directions have no original units to return to, so their clusters' means stand for them.
    is_direction = model.scaling.method == "unit" or model.metric == "cosine"
    return {
        "n_rows": int(profile.sizes.sum()),
        "n_dropped": clustering.rows.n_dropped,
        "n_trimmed": clustering.rows.n_trimmed,
        "metric": model.metric,
        "cutoff": model.cutoff,
        "columns": model.columns,
        "skipped": clustering.features.skipped,
        "scale": model.scaling.method,
        "k": k,
        "sse": result.inertia,
        "explained": profile.explained,
        "sizes": profile.sizes,
        "centers": profile.centers if is_direction else model.original_centers,
        "cluster_sse": profile.sse,
        "traits": [[str(trait) for trait in profile.traits(j)] for j in range(k)],
        "converged": bool(result.converged),
        "proven_optimal": clustering.is_proven_optimal,
        "n_searches": result.n_searches,
        "n_agreeing": result.n_agreeing,
        "truth": clustering.agreement,
    }


def _print_clusters(profile: "Profile") -> None:
    k, n_columns = profile.centers.shape
    shown, digits = profile.telling_columns(MOST_COLUMNS), profile.digits

    def cells(center: "Array") -> list[str]:
        return [
            "" if math.isnan(center[d]) else number(center[d], digits[profile.columns[d]] + 1)
            for d in shown
        ]

    headers = ["Cluster", "Rows", "Share", "SSE", *(profile.columns[d] for d in shown)]
    rows = [
        [
            j,
            f"{profile.sizes[j]:,}",
            f"{profile.shares[j]:.1%}",
            profile.sse[j],
            *cells(profile.centers[j]),
            plain(", ".join(map(str, profile.traits(j)))),
        ]
        for j in range(min(k, MOST_CLUSTERS))
    ]
    overall = ["All", f"{profile.sizes.sum():,}", "100.0%", profile.sse.sum(), *cells(profile.mean)]
    print_table([*headers, "Stands out by"], [*rows, [*overall, ""]], left=[len(headers)])
    if k > MOST_CLUSTERS:
        say(f"These are the first {MOST_CLUSTERS} clusters; --json has all {k:,}.")
    if n_columns > MOST_COLUMNS:
        say(f"These are the {MOST_COLUMNS} most telling columns; --json has all {n_columns:,}.")
