"""`rechw choose-k`: how many clusters a table has."""

from typing import TYPE_CHECKING, Annotated

import typer

from rechw.cli.loading import check_outputs, load_features, with_flags
from rechw.cli.options import Columns, Data, Jobs, Json, Metric, Plot, Reading, Seed, option
from rechw.cli.output import number, print_json, print_table, say
from rechw.cli.progress import progress_bar
from rechw.errors import InputError

if TYPE_CHECKING:
    from rechw.choosing import KChoice

_INDEX_NAMES = {
    "silhouette": "silhouette",
    "calinski_harabasz": "Calinski-Harabasz",
    "elbow": "elbow",
}
_CURVES = ("ks", "sse", "explained", "silhouette", "calinski_harabasz", "bend")


def choose_k(
    data: Data,
    *,
    min_k: Annotated[int, option("--min-k", "K", "The smallest K to try.")] = 1,
    max_k: Annotated[
        int | None, option("--max-k", "K", "The largest K to try. Default: by size and groups.")
    ] = None,
    every_k: Annotated[bool, typer.Option("--all", help="List every K that was tried.")] = False,
    metric: Metric = None,
    plot: Plot = None,
    as_json: Json = False,
    columns: Columns,
    reading: Reading,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Find the number of natural groups, or else suggest a useful number of clusters."""
    from rechw.choosing.choice import choose_for

    if max_k is not None and min_k > max_k:
        raise InputError(f"--min-k {min_k} is above --max-k {max_k}")
    check_outputs([plot], [data, columns.truth])
    if plot:
        from rechw import plots

        plots.check_plot_path(plot)
    features = load_features(data, reading, columns, metric)
    with progress_bar("Trying each K") as update:
        choice = choose_for(
            features,
            max_k,
            min_k=min_k,
            metric=metric,
            n_jobs=jobs,
            random_state=seed,
            progress=update,
        )
    if plot:
        plots.save(plots.choose_k_curves(choice, axes=plots.new_axes(8, 8, rows=3)), plot)
    if as_json:
        print_json(
            {
                "n_rows": features.X.shape[0],
                "columns": features.names,
                "notices": list(map(with_flags, features.notices)),
                "k": choice.k,
                "suggested": choice.suggested,
                "overlapping": choice.overlapping,
                "stability": choice.stability,
                "reason": choice.reason,
                "alternatives": choice.alternatives,
                "favourites": choice.favourites,
                **{name: getattr(choice, name) for name in _CURVES},
            }
        )
    else:
        _describe(choice, every_k, n_rows=features.X.shape[0])


def _describe(choice: "KChoice", every_k: bool, n_rows: int) -> None:
    from rechw.choosing.curves import SILHOUETTE_ROWS

    ks, favourites = choice.ks.tolist(), choice.favourites
    notable = {choice.k, choice.suggested, *choice.alternatives, *favourites.values()}
    shown = [
        every_k or len(ks) <= 20 or i < 10 or k == ks[-1] or bool(notable & {k - 1, k, k + 1})
        for i, k in enumerate(ks)
    ]
    rows = []
    for i, k in enumerate(ks):
        if shown[i]:
            figures = (
                number(choice.sse[i], 5),
                f"{choice.explained[i]:.1%}",
                f"{choice.silhouette[i]:.3f}",
                number(choice.calinski_harabasz[i]),
            )
            best = ", ".join(_INDEX_NAMES[name] for name in favourites if favourites[name] == k)
            rows.append([k, *("" if figure == "nan" else figure for figure in figures), best])
        elif shown[i - 1]:
            rows.append(["...", *[""] * 5])
    headers = ["K", "SSE", "Explained", "Silhouette", "Calinski-Harabasz", "Best by"]
    print_table(headers, rows, left=[5])
    if n_rows > SILHOUETTE_ROWS:
        say(f"The silhouette is estimated from {SILHOUETTE_ROWS:,} rows.")
    say(f"\n{choice.verdict}.\n{choice.reason}")
    if not choice.k:
        say(choice.advice)
    if choice.alternatives:
        say(f"Also separated: K = {', '.join(map(str, choice.alternatives))}.")
