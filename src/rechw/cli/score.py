"""`rechw score`: the indices of any tool's labels."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from rechw.cli.loading import tell
from rechw.cli.options import Columns, Data, Jobs, Json, Metric, Reading, Seed, option
from rechw.cli.output import number, print_json, print_table, say
from rechw.cli.progress import compile_notice
from rechw.cli.summary import cost_name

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
    metric: Metric = None,
    as_json: Json = False,
    columns: Columns,
    reading: Reading,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Measure a clustering from any tool, and check whether it can be improved."""
    from rechw.io.reading import read_table
    from rechw.model.scoring import score_table

    table = read_table(data, **asdict(reading))
    with compile_notice():
        scores = score_table(
            table,
            labels,
            true_centers=true_centers,
            noise=noise,
            metric=metric,
            sample_size=sample or None,
            random_state=seed,
            n_jobs=jobs,
            **asdict(columns),
        )
    scores["notices"] = tell(scores["notices"])
    (print_json if as_json else _describe)(scores)


def _describe(scores: dict[str, Any]) -> None:
    say(f"Rows: {scores['n_rows']:,}   Clusters: {scores['k']:,}   Scaling: {scores['scale']}\n")
    is_on_sphere = scores["scale"] == "sphere"
    cost = cost_name(scores["metric"], is_on_sphere)
    titles = {**_TITLES, "sse": f"{cost} (km²)" if is_on_sphere else cost}
    cost = cost.replace("Sum", "sum")
    if scores["silhouette_rows"] < scores["n_rows"]:
        titles["silhouette"] += f" (from {scores['silhouette_rows']:,} rows)"
    figures = {name: number(scores[name], 5) for name in titles if name in scores}
    rows = [[titles[name], text.replace("nan", "undefined")] for name, text in figures.items()]
    print_table(["Index", "Value"], rows, left=[0])
    say()
    if move := scores["best_move"]:
        say(
            f"Without limits on the sizes, moving row {move['row']} from cluster "
            f"{move['source']!r} to {move['target']!r} lowers the {cost} by "
            f"{number(move['gain'])}, so this is not a Hartigan optimum of the plain {cost}."
        )
        say("A fit with --balance, --min-size or --max-size may be right to leave that row.")
        if not scores["matches_distances"]:
            say(
                "This holds for these columns, --scale, --weights and --metric; a fit's may differ."
            )
        return
    say(f"A Hartigan optimum: no move of a single row lowers the {cost}.")
    if scores["certificate"] is None:
        return
    if scores["certificate"]["proven"]:
        say("Proven globally optimal: no partition into as many clusters has a lower SSE.")
    else:
        say("Not proven globally optimal, though it may be: the proof needs wider gaps.")
