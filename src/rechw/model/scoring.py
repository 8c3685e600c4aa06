"""The indices of any tool's labels for a table: what `rechw score` does."""

from dataclasses import asdict, replace
from typing import Any

from rechw import metrics
from rechw.certificate import certify
from rechw.errors import InputError
from rechw.io.table import Table
from rechw.metrics.labelled_rows import LabelledRows
from rechw.result import Array
from rechw.tables.features import Features, scaled_centers, select_features
from rechw.tables.label_columns import find_labels
from rechw.tables.names import Lookup


def score_table(
    table: Table,
    labels: str,
    *,
    true_centers: str | None,
    noise: str | None,
    sample_size: int | None,
    random_state: int,
    n_jobs: int | None,
    **options: Any,
) -> dict[str, Any]:
    """The indices by name, and `notices`. `options` are those of `select_features`."""
    if noise is not None and options.get("truth") is None:
        raise InputError("noise=... names one of the true labels; give those with truth=...")
    features, found = _labelled_features(table, labels, options)
    X, weights, notices = features.scaled, features.weights, features.notices
    scores = {} if features.truth is None else _agreement(features.truth, found, noise, notices)
    if true_centers:
        labelled = LabelledRows(X, found, weights)
        means = labelled.means[labelled.masses > 0]
        scores["ci"] = metrics.centroid_index(scaled_centers(features.encoder, true_centers), means)
    certificate = certify(X, found, sample_weight=weights)
    if move := metrics.best_move(X, found, sample_weight=weights, n_jobs=n_jobs):
        move = move._replace(row=table.row_number(int(features.kept.nonzero()[0][move.row])))
    silhouettes = metrics.silhouette_rows(
        X, found, sample_size=sample_size, random_state=random_state, n_jobs=n_jobs
    )
    return {
        "n_rows": len(found),
        "columns": features.names,
        "scale": features.scaling.method,
        "k": len(set(found.tolist())),
        "sse": certificate.sse,
        "distortion": metrics.distortion(X, found, sample_weight=weights),
        "calinski_harabasz": metrics.calinski_harabasz(X, found, sample_weight=weights),
        "silhouette": silhouettes.mean,
        "silhouette_rows": len(silhouettes.rows),
        **scores,
        "hartigan_optimum": move is None,
        "best_move": move._asdict() if move else None,
        "certificate": asdict(certificate),
        "notices": notices,
    }


def _labelled_features(
    table: Table, labels: str, options: dict[str, Any]
) -> tuple[Features, Array]:
    """The features, and the label of each of their rows."""
    name, found = find_labels(table, labels, "labels")
    exclude = [*(options.get("exclude") or []), *filter(None, [name])]
    features = select_features(table, **{**options, "exclude": exclude})
    notices = features.notices
    if name and (later := Lookup(table).named(f"{name}_2")):
        notices.append(f'Scoring {name}; labels="{later}" scores the result that was added later.')
    if (blank := features.kept & (found == "")).any():
        kept = features.kept & ~blank
        problem = f"row {table.row_number(int(blank.argmax()))} has no label in {labels!r}"
        if options.get("missing") != "drop" or not kept.any():
            raise InputError(f'{table.source}, {problem}; missing="drop" leaves such rows out')
        notices.append(f"Left out the rows with no label ({blank.sum():,}). First: {problem}.")
        rows = kept[features.kept]
        weights, truth = (v if v is None else v[rows] for v in (features.weights, features.truth))
        features = replace(features, X=features.X[rows], kept=kept, weights=weights, truth=truth)
    return features, found[features.kept]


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
