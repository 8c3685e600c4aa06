"""The indices of any tool's labels for a table: what `rechw score` does."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from rechw import metrics
from rechw.certificate import certify
from rechw.errors import InputError
from rechw.io.table import Table
from rechw.methods import METRICS
from rechw.metrics.labelled_rows import LabelledRows
from rechw.model.scored_rows import ScoredRows
from rechw.model.tally import NO_CLUSTER
from rechw.result import Array
from rechw.tables.features import Features, scaled_centers, select_features
from rechw.tables.label_columns import find_labels
from rechw.tables.names import Lookup
from rechw.tables.numbers import read_numbers
from rechw.tables.roles import CLUSTER_AND_DISTANCE
from rechw.validation import as_choice


def score_table(
    table: Table,
    labels: str,
    *,
    true_centers: str | None,
    noise: str | None,
    metric: str | None,
    sample_size: int | None,
    random_state: int,
    n_jobs: int | None,
    **options: Any,
) -> dict[str, Any]:
    """The indices by name, and `notices`. `options` are those of `select_features`."""
    if noise is not None and options.get("truth") is None:
        raise InputError("noise=... names one of the true labels; give those with truth=...")
    if metric is not None:
        as_choice(metric, "metric", METRICS)
    rows, matches_distances = _as_fitted(table, labels, metric, options)
    features, found, X = rows.features, rows.labels, rows.clustered
    weights, notices = features.weights, features.notices
    scores = {} if features.truth is None else _agreement(features.truth, found, noise, notices)
    if true_centers:
        labelled = LabelledRows(X, found, weights)
        means = labelled.means[labelled.masses > 0]
        true = scaled_centers(features.encoder, true_centers)
        scores["ci"] = metrics.centroid_index(*map(rows.objective.centers, (true, means)))
    certificate = certify(X, found, sample_weight=weights) if rows.metric == "euclidean" else None
    if move := rows.best_move(n_jobs):
        move = move._replace(row=table.row_number(int(features.kept.nonzero()[0][move.row])))
    silhouettes = metrics.silhouette_rows(
        X, found, sample_size=sample_size, random_state=random_state, n_jobs=n_jobs
    )
    return {
        "n_rows": len(found),
        "columns": features.names,
        "scale": features.scaling.method,
        "k": len(set(found.tolist())),
        "metric": rows.metric,
        "matches_distances": matches_distances,
        "sse": rows.cost if certificate is None else certificate.sse,
        "distortion": metrics.distortion(X, found, sample_weight=weights),
        "calinski_harabasz": metrics.calinski_harabasz(X, found, sample_weight=weights),
        "silhouette": silhouettes.mean,
        "silhouette_rows": len(silhouettes.rows),
        **scores,
        "hartigan_optimum": move is None,
        "best_move": move._asdict() if move else None,
        "certificate": None if certificate is None else asdict(certificate),
        "notices": notices,
    }


def _as_fitted(
    table: Table, labels: str, metric: str | None, options: dict[str, Any]
) -> tuple[ScoredRows, bool | None]:
    """The rows to score, and whether they have the distances that a fit wrote, if it wrote any."""
    name, found = find_labels(table, labels, "labels")
    options = {**options, "exclude": [*(options.get("exclude") or []), *filter(None, [name])]}

    def scored(metric: str | None) -> ScoredRows:
        features = select_features(table, metric=metric, **options)
        if name and (later := Lookup(table).named(f"{name}_2")):
            features.notices.append(
                f'Scoring {name}; labels="{later}" scores the result that was added later.'
            )
        features = _with_clusters(features, found, labels, options.get("missing"))
        return ScoredRows(features, found[features.kept], metric or features.usual_metric)

    rows = scored(metric)
    if name is None or (written := _written_distances(table, name)) is None:
        return rows, None
    if rows.has_distances(written):
        return rows, True
    if metric is None and rows.metric == "euclidean":
        with suppress(InputError):  # Some tables and options rule cosine out.
            if (by_cosine := scored("cosine")).has_distances(written):
                by_cosine.features.notices.append("Scored by cosine, as the file's distances are.")
                return by_cosine, True
    rows.features.notices.append(
        "The file's distances are not those measured here. If a fit wrote them, repeat its "
        "options, such as weights=..., scale=..., columns=... and missing=..."
    )
    return rows, False


def _written_distances(table: Table, labels: str) -> Array | None:
    """The column of distances that `-o` puts after the column of clusters."""
    names = table.names[table.positions[labels] :][:2]
    if not CLUSTER_AND_DISTANCE.fullmatch(" ".join(names)):
        return None
    with suppress(InputError):
        return read_numbers(table, names[1:], table.decimal, {})[0][names[1]].values
    return None


def _with_clusters(features: Features, found: Array, source: str, missing: str | None) -> Features:
    """Without the rows that are in no cluster, such as trimmed ones."""
    table, is_apart = features.table, found == ""
    if found.dtype != object and found.min() == NO_CLUSTER and (found == 0).any():
        is_apart, problem = found == NO_CLUSTER, f"has the label {NO_CLUSTER} in {source!r}"
    else:
        problem = f"has no label in {source!r}"
    if not (is_apart := is_apart & features.kept).any():
        return features
    kept = features.kept & ~is_apart
    problem = f"row {table.row_number(int(is_apart.argmax()))} {problem}"
    if not kept.any():
        raise InputError(f"no usable row of {table.source} has a label in {source!r}")
    if missing == "error":
        raise InputError(f'{table.source}, {problem}; missing="drop" leaves such rows out')
    notice = f"Left out the rows that are in no cluster ({is_apart.sum():,}). First: {problem}."
    rows = kept[features.kept]
    weights, truth = (v if v is None else v[rows] for v in (features.weights, features.truth))
    features = replace(features, X=features.X[rows], kept=kept, weights=weights, truth=truth)
    return replace(features, notices=[*features.notices, notice])


def _agreement(truth: Array, found: Array, noise: str | None, notices: list[str]) -> dict[str, Any]:
    text = truth.astype(str)
    if noise is not None and noise not in text:
        notices.append(f"No row has the true label {noise!r}.")
    known = (text != "") & (text != (noise or ""))
    if not known.any():
        raise InputError("no row has a true label that is not blank or noise")
    if not known.all():
        notices.append(
            f"Compared with the truth on {known.sum():,} rows; the rest are blank or noise."
        )
    indices = {
        "gci": metrics.generalized_centroid_index,
        "acc": metrics.accuracy,
        "purity_acc": metrics.purity_accuracy,
        "nmi": metrics.nmi,
        "f_score": metrics.f_score,
        "ari": metrics.ari,
        "bc_percent": metrics.bad_cluster_percent,
    }
    return {name: index(truth[known], found[known]) for name, index in indices.items()}
