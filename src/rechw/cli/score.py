"""`rechw score`: the indices of any tool's labels."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rechw.cli.loading import load_table, tell
from rechw.cli.options import Columns, Data, Jobs, Json, Reading, Seed, option
from rechw.cli.output import notice, number, print_json, print_table, say
from rechw.cli.progress import compile_notice
from rechw.errors import InputError

if TYPE_CHECKING:
    from rechw.files.features import Features
    from rechw.result import Array

_TITLES = {
    "sse": "SSE",
    "distortion": "Distortion",
    "calinski_harabasz": "Calinski-Harabasz",
    "silhouette": "Silhouette",
    "ci": "Centroid index (CI)",
    "gci": "Generalised centroid index (GCI)",
    "acc": "Accuracy, one to one (ACC)",
    "purity_acc": "Accuracy, by purity",
    "nmi": "NMI",
    "f_score": "F-score",
    "ari": "ARI",
    "bc_percent": "True clusters not recovered (BC%)",
}


def score(
    data: Data,
    *,
    labels: Annotated[
        str, option("--labels", "COLUMN|FILE", "The clustering to score.")
    ] = "cluster",
    true_centers: Annotated[
        str | None, option("--true-centers", "FILE", "True centres, for the centroid index.")
    ] = None,
    noise: Annotated[
        str | None, option("--noise", "LABEL", "The true label of rows that match no cluster.")
    ] = None,
    sample: Annotated[
        int,
        typer.Option(
            "--sample", min=0, metavar="N", help="Rows to estimate the silhouette from; 0 for all."
        ),
    ] = 20_000,
    as_json: Json = False,
    columns: Columns,
    reading: Reading,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Measure a clustering from any tool, and check whether it can be improved."""
    from rechw import metrics
    from rechw.certificate import certify

    if noise is not None and columns.truth is None:
        raise InputError("--noise names one of the true labels; give those with --truth")
    features, found = _load(data, labels, reading, columns)
    X, weights = features.scaled, features.weights
    with compile_notice():
        scores = _agreement(features.truth, found, noise) if features.truth is not None else {}
        if true_centers:
            scores["ci"] = _centroid_index(true_centers, features, found)
        certificate = certify(X, found, sample_weight=weights)
        move = metrics.best_move(X, found, sample_weight=weights, n_jobs=jobs)
        silhouettes = metrics.silhouette_rows(
            X, found, sample_size=sample or None, random_state=seed, n_jobs=jobs
        )
        scores = {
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
            "best_move": None,
            "certificate": asdict(certificate),
        }
    if move:
        row = features.table.row_number(int(features.kept.nonzero()[0][move.row]))
        scores["best_move"] = move._replace(row=row)._asdict()
    (print_json if as_json else _describe)(scores)


def _load(data: str, labels: str, reading: Reading, columns: Columns) -> tuple["Features", "Array"]:
    """The features, and the label of each of their rows."""
    from rechw.files.features import select_features
    from rechw.files.labels import as_labels, read_labels

    table = load_table(data, reading)
    if table.named(labels) is None and Path(labels).is_file():
        found = read_labels(labels, len(table))
    else:
        try:
            name = table.resolve_one(labels)
        except InputError:
            raise InputError(
                f"{labels!r} is neither a file nor a column of {table.source}; "
                "name the clustering with --labels"
            ) from None
        if later := table.named(f"{name}_2"):
            tell([f"Scoring {name}; --labels {later} scores the result that was added later."])
        found = as_labels(table.column(name))
        columns = replace(columns, exclude=[*(columns.exclude or []), name])
    features = select_features(table, **asdict(columns))
    tell(features.notices)
    if (blank := features.kept & (found == "")).any():
        kept = features.kept & ~blank
        problem = f"row {table.row_number(int(blank.argmax()))} has no label in {labels!r}"
        if columns.missing != "drop" or not kept.any():
            raise InputError(f"{table.source}, {problem}; --missing drop leaves such rows out")
        notice(f"Left out the rows with no label ({blank.sum():,}). First: {problem}.")
        features = _narrowed(features, kept)
    return features, found[features.kept]


def _narrowed(features: "Features", kept: "Array") -> "Features":
    rows = kept[features.kept]
    weights, truth = (v if v is None else v[rows] for v in (features.weights, features.truth))
    return replace(features, X=features.X[rows], kept=kept, weights=weights, truth=truth)


def _agreement(truth: "Array", found: "Array", noise: str | None) -> dict[str, Any]:
    from rechw import metrics

    text = truth.astype(str)
    if noise is not None and noise not in text:
        notice(f"No row has the true label {noise!r}.")
    known = (text != "") & (text != (noise or ""))
    if not known.any():
        raise InputError("no row has a true label that is not blank or noise")
    if not known.all():
        notice(f"Compared with the truth on {known.sum():,} rows; the rest are blank or noise.")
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


def _centroid_index(source: str, features: "Features", found: "Array") -> int:
    from rechw.metrics import centroid_index
    from rechw.metrics.partition import Partition

    partition = Partition(features.scaled, found, features.weights)
    means = partition.means[partition.masses > 0]
    return centroid_index(features.centers_in(source), means)


def _describe(scores: dict[str, Any]) -> None:
    say(f"Rows: {scores['n_rows']:,}   Clusters: {scores['k']:,}   Scaling: {scores['scale']}\n")
    titles = dict(_TITLES)
    if scores["silhouette_rows"] < scores["n_rows"]:
        titles["silhouette"] += f" (from {scores['silhouette_rows']:,} rows)"
    figures = {name: number(scores[name], 5) for name in titles if name in scores}
    rows = [[titles[name], text.replace("nan", "undefined")] for name, text in figures.items()]
    print_table(["Index", "Value"], rows, left=[0])
    say()
    if move := scores["best_move"]:
        say(
            f"Not a Hartigan optimum: moving row {move['row']} from cluster {move['source']!r} "
            f"to {move['target']!r} lowers the SSE by {number(move['gain'])}."
        )
        say("This holds for these columns, --scale and --weights; the fit's may have differed.")
        return
    say("A Hartigan optimum: no move of a single row lowers the SSE.")
    if scores["certificate"]["proven"]:
        say("Proven globally optimal: no partition into as many clusters has a lower SSE.")
    else:
        say("Not proven globally optimal, though it may be: the proof needs wider gaps.")
