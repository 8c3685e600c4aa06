"""What `rechw fit` and `rechw predict` print."""

from typing import TYPE_CHECKING, Any

from rechw.cli.output import number, plain, print_json, print_table, say

if TYPE_CHECKING:
    from rechw.model import Clustering

MOST_CLUSTERS = 100
MOST_DESCRIBED = 20
MOST_COLUMNS, _ROOM = 8, 80
_INDEX_NAMES = {"accuracy": "accuracy", "ari": "ARI", "nmi": "NMI"}


def print_summary(clustering: "Clustering", as_json: bool, **settings: Any) -> None:
    facts = {**_facts(clustering), **settings}
    if as_json:
        print_json(facts)
        return
    model = clustering.model
    counts = f"Rows: {facts['n_rows']:,}{_apart(clustering.rows)}"
    say(f"Clusters: {facts['k']:,}   {counts}   Columns: {len(model.encoder.columns):,}")
    for remark in clustering.remarks:
        say(remark)
    if clustering.k <= MOST_DESCRIBED:
        _print_segments(clustering)
    say()
    _print_clusters(clustering)
    scaled = "" if facts["scale"] == "none" else f" after {facts['scale']} scaling"
    scaled = " km²" if model.is_on_sphere else scaled
    say(
        f"\n{cost_name(model.metric, model.is_on_sphere)} {number(facts['sse'], 6)}{scaled}; "
        f"{facts['explained']:.1%} of the variance lies between the clusters."
    )
    if facts["proven_optimal"]:
        say("This clustering is proven optimal: no other has a lower SSE.")
    if not facts["converged"]:
        say("The search stopped before it converged.")
    if facts["truth"]:
        scores = (f"{_INDEX_NAMES[name]} {value:.4f}" for name, value in facts["truth"].items())
        say(f"Against the true labels: {', '.join(scores)}")


def print_assigned(assignment: Any, as_json: bool, **details: Any) -> None:
    from rechw.analysis.workloads import Workloads

    sizes, sse = assignment.sizes, assignment.sse
    n_rows, model = int(sizes.sum()), assignment.model
    fitted = {"names": model.names or None, "fitted_shares": model.shares}
    totals = None if assignment.features.weights_column is None else assignment.totals
    if as_json:
        counts = {"n_rows": n_rows, "n_dropped": assignment.n_dropped, "k": len(sizes)}
        counts["n_trimmed"] = assignment.n_trimmed
        print_json({**counts, "sse": sse, "sizes": sizes, "weights": totals, **fitted, **details})
        return
    total = n_rows + assignment.n_dropped + assignment.n_trimmed
    cost = f"{cost_name(model.metric, model.is_on_sphere)} {number(sse, 6)}"
    say(f"Rows assigned: {n_rows:,} of {total:,}{_apart(assignment)}; {cost}\n")
    columns: dict[str, Any] = {
        "Cluster": range(len(sizes)),
        "Rows": [f"{size:,}" for size in sizes],
        "Share": [f"{size / max(n_rows, 1):.1%}" for size in sizes],
    }
    if model.shares is not None:
        columns["In the fit"] = [f"{share:.1%}" for share in model.shares]
    if totals is not None:
        columns["Weight"] = list(map(Workloads(totals).total, range(len(sizes))))
    left = [len(columns)]
    if model.names:
        columns["Name"] = model.names
    print_table([*columns], zip(*columns.values(), strict=True), left)


def _apart(rows: Any) -> str:
    counts = {"left out": rows.n_dropped, "trimmed as outliers": rows.n_trimmed}
    told = ", ".join(f"{count:,} {how}" for how, count in counts.items() if count)
    return told and f" ({told})"


def cost_name(metric: str, is_on_sphere: bool) -> str:
    return "SSE" if metric == "euclidean" or is_on_sphere else "Sum of 1 - cos"


def _facts(clustering: "Clustering") -> dict[str, Any]:
    from rechw.sphere import kilometres

    model, result, profile = clustering.model, clustering.result, clustering.profile
    k, segments, choice = clustering.k, clustering.segments, clustering.choice
    weights, min_size, max_size = clustering.workloads or (None, None, None)
    # Where a centre has no plain way back to original units, its cluster's mean stands for it.
    is_bent = model.scaling.method in ("unit", "auto") or model.metric == "cosine"
    return {
        "n_rows": int(profile.sizes.sum()),
        "n_dropped": clustering.rows.n_dropped,
        "n_trimmed": clustering.rows.n_trimmed,
        "metric": model.metric,
        "cutoff": kilometres(model.cutoff) if model.is_on_sphere and model.trim else model.cutoff,
        "columns": model.columns,
        "skipped": clustering.features.skipped,
        "scale": model.scaling.method,
        "k": k,
        "sse": result.inertia,
        "explained": profile.explained,
        "sizes": profile.sizes,
        "weights": weights,
        "min_size": min_size,
        "max_size": max_size,
        "prices": model.prices,
        "centers": profile.centers if is_bent else model.original_centers,
        "cluster_sse": profile.sse,
        "names": clustering.names,
        "traits": [[trait.subject for trait in each.traits[:3]] for each in segments],
        "differences": [list(map(str, each.traits)) for each in segments],
        "other_differences": [list(map(str, each.other_traits)) for each in segments],
        "positions": [each.position for each in segments] if model.is_on_sphere else None,
        "terms": [each.terms for each in segments],
        "typical_rows": [[row.number for row in each.typical_rows] for each in segments],
        "stability": clustering.stability,
        "natural_groups": choice and choice.k is not None,
        "kept": clustering.kept,
        "converged": bool(result.converged),
        "proven_optimal": clustering.is_proven_optimal,
        "n_searches": result.n_searches,
        "n_agreeing": result.n_agreeing,
        "truth": clustering.agreement,
    }


def _print_segments(clustering: "Clustering") -> None:
    for segment in clustering.segments:
        say(f"\n{segment.number}  {plain(segment.name)}: {segment.share:.0%}")
        lines = [segment.position] if segment.position else list(map(str, segment.traits))
        lines += [f"{trait} (not in the fit)" for trait in segment.other_traits]
        lines += [f"Words: {', '.join(segment.terms)}"] * bool(segment.terms)
        if any(row.text for row in segment.typical_rows):
            lines += map(str, segment.typical_rows)
        elif segment.typical_rows:
            lines.append(f"Typical: {', '.join(map(str, segment.typical_rows))}")
        for line in lines:
            say(f"     {plain(line)}")


def _print_clusters(clustering: "Clustering") -> None:
    from rechw.analysis.stability import EXPLANATION, in_words

    fitted, k = clustering.comparisons[0], clustering.k
    for limit in range(MOST_COLUMNS, 2, -1):  # As many as a line has room for.
        shown = fitted.telling(limit)
        if sum(2 + max(7, len(str(fitted.features[d]))) for d in shown) <= _ROOM:
            break

    model, loads, segments = clustering.model, clustering.workloads, clustering.segments
    clusters = range(min(k, MOST_CLUSTERS))
    # Each column has a header, a cell for each cluster, and one for all rows.
    columns: list[list[Any]] = [
        ["Cluster", *clusters, "All"],
        [
            "Rows",
            *(f"{segments[j].size:,}" for j in clusters),
            f"{clustering.profile.sizes.sum():,}",
        ],
    ]
    if loads and model.was_weighted:
        columns.append(["Weight", *map(loads.total, clusters), ""])
    columns.append(["Share", *(f"{segments[j].share:.1%}" for j in clusters), "100.0%"])
    left = [len(columns)]
    if loads and model.size_options:  # Stability is not measured under size limits.
        columns.append(
            ["" if loads.least is None else "Allowed", *map(loads.allowed, clusters), ""]
        )
    else:
        stability = clustering.stability[clusters]
        cells = (f"{each:.2f} {in_words(each)}".removeprefix("nan ") for each in stability)
        columns.append(["Stability", *cells, ""])
    for d in shown:
        feature, means = fitted.features[d], [*fitted.means[clusters, d], fitted.overall[d]]
        columns.append([str(feature), *(feature.shown(m, fitted.digits[d] + 1) for m in means)])
    if k > MOST_DESCRIBED or model.is_on_sphere:
        left.append(len(columns))
        columns.append(["Name", *(segments[j].name for j in clusters), ""])
    headers, *rows = zip(*columns, strict=True)
    print_table(headers, rows, left)
    if not model.size_options:
        say(EXPLANATION)
    if k > MOST_CLUSTERS:
        say(f"These are the first {MOST_CLUSTERS} clusters; --json has all {k:,}.")
    if 0 < len(shown) < max(len(model.encoder.columns), model.encoder.n_measures):
        say(f"These are the {len(shown)} most telling columns; --json has all.")
