"""`rechw fit`: cluster a table."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rechw.cli.distributed import fit_partitioned, is_partitioned
from rechw.cli.loading import check_outputs, load_table, tell
from rechw.cli.options import (
    Columns,
    Data,
    Effort,
    Jobs,
    Json,
    Output,
    Plot,
    Reading,
    Scheduler,
    Seed,
    option,
)
from rechw.cli.progress import compile_notice, progress_bar
from rechw.cli.summary import print_summary
from rechw.errors import InputError
from rechw.methods import LOCAL_SEARCHES, METHODS, SEEDINGS

if TYPE_CHECKING:
    from rechw.model import Clustering

Count = int | None


@dataclass(frozen=True)
class Search:
    """The method and its options, named as in `METHODS`. None leaves the method's default."""

    method: Annotated[str, option("--method", "NAME", f"One of {', '.join(METHODS)}.")] = "kmeans"
    effort: Effort = None
    time_limit: Annotated[
        float | None, option("--time-limit", "SECONDS", "Search this long, then take the best.")
    ] = None
    init: Annotated[
        str | None,
        option(
            "--init",
            "NAME|FILE",
            f"Start from a seeding ({', '.join(SEEDINGS)}), a table of centres, or a .rechw model, "
            "whose columns, scaling and cluster numbers are kept.",
        ),
    ] = None
    n_init: Annotated[Count, option("--n-init", "N", "The least number of separate starts.")] = None
    max_iter: Annotated[Count, option("--max-iter", "N", "Most sweeps of a local search.")] = None
    tol: Annotated[
        float | None, option("--tol", "X", "Stop when a sweep gains less than this share.")
    ] = None
    n_candidates: Annotated[
        Count,
        option("--n-candidates", "N", "Local searches: candidates for each k-means++ centre."),
    ] = None
    population_size: Annotated[
        Count, option("--population-size", "J", "rec-hw, genetic-pnn: solutions kept.")
    ] = None
    n_recombinations: Annotated[
        Count, option("--n-recombinations", "R", "rec-hw: recombinations.")
    ] = None
    recombination_init: Annotated[
        str | None, option("--recombination-init", "NAME", "rec-hw: the seeding that recombines.")
    ] = None
    local_search: Annotated[
        str | None, option("--local-search", "NAME", f"rec-hw: {', '.join(LOCAL_SEARCHES)}.")
    ] = None
    mutation: Annotated[
        bool | None,
        typer.Option("--mutation/--no-mutation", help="rec-hw: feed results back into the pool."),
    ] = None
    weighted_pool: Annotated[
        bool | None,
        typer.Option("--weighted-pool", help="rec-hw: favour better solutions' centres."),
    ] = None
    quick_transfer: Annotated[
        bool | None,
        typer.Option(
            "--quick-transfer/--no-quick-transfer", help="hartigan-wong: R's order of moves."
        ),
    ] = None
    n_swaps: Annotated[Count, option("--n-swaps", "N", "random-swap: swaps to try.")] = None
    n_generations: Annotated[Count, option("--n-generations", "N", "genetic-pnn: generations.")] = (
        None
    )

    def options(self) -> dict[str, Any]:
        """The keywords for `kmeans`, if the method takes them all."""
        if self.method not in METHODS:
            raise InputError(f"unknown method {self.method!r}; choose from {', '.join(METHODS)}")
        given = {name: value for name, value in asdict(self).items() if value is not None}
        for name in sorted(given.keys() - {"method", *METHODS[self.method]}):
            owners = ", ".join(method for method in METHODS if name in METHODS[method])
            raise InputError(
                f"--{name.replace('_', '-')} is not an option of the method {self.method}, "
                f"but of {owners}"
            )
        return given


def fit(
    data: Data,
    *,
    k: Annotated[
        int | None, typer.Option("-k", "--clusters", metavar="K", help="The number of clusters.")
    ] = None,
    output: Output = None,
    save: Annotated[
        Path | None, option("--save", "FILE", "Save the model (.rechw) for `rechw predict`.")
    ] = None,
    plot: Plot = None,
    report: Annotated[
        Path | None, option("--report", "FILE", "Write a self-contained HTML report.")
    ] = None,
    as_json: Json = False,
    columns: Columns,
    reading: Reading,
    search: Search,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Cluster the rows of a table, and summarise the clusters.

    DATA may also be a folder of Parquet files or a Zarr array, which are read in blocks.
    """
    given = dict(locals())
    options = search.options()
    if k is None and search.init in (None, *SEEDINGS):
        raise InputError("give the number of clusters with -k; `rechw choose-k` suggests one")
    if k is not None and k < 1:
        raise InputError(f"K must be at least 1; got {k}")
    if is_partitioned(data) or scheduler:
        fit_partitioned(**{**given, "data": Path(data)})
        return

    from rechw.files.writing import check_format, write_result
    from rechw.model.fitting import features_to_fit, fit_features

    check_outputs([output, save, plot, report], [data, columns.truth, search.init])
    if output:
        check_format(output)
    if plot:
        from rechw import plots

        plots.check_plot_path(plot)
    init = options["init"] = _start(search.init)
    features = features_to_fit(load_table(data, reading), init, **asdict(columns))
    tell(features.notices)
    if output:
        check_format(output, features.table)
    with progress_bar("Clustering") as update:
        clustering = fit_features(
            data, features, k, **options, random_state=seed, n_jobs=jobs, progress=update
        )
    with compile_notice():
        # Files first: a reader that closes the pipe early must not cost the user their results.
        if save:
            clustering.model.save(save)
        if output:
            tell(write_result(output, features, clustering.labels, clustering.distances))
        _draw(clustering, plot, report)
        tell(f"Wrote {path}" for path in (output, save, plot, report) if path)
        print_summary(clustering, as_json, method=search.method, seed=seed)


def _start(init: str | None) -> Any:
    """A seeding's name, a `Model`, or a table of centres."""
    from rechw.files.reading import read_table
    from rechw.model import Model

    if init is None or init in SEEDINGS:
        return init
    if not Path(init).is_file():
        raise InputError(f"--init {init} is neither a file nor one of {', '.join(SEEDINGS)}")
    return Model.load(init) if init.lower().endswith(".rechw") else read_table(init)


def _draw(clustering: "Clustering", plot: Path | None, report: Path | None) -> None:
    features, result = clustering.features, clustering.result
    about: dict[str, Any] = {
        "columns": features.names,
        "sample_weight": features.weights,
        "clustered": None if features.scaled is features.X else features.scaled,
    }
    if plot:
        from rechw import plots

        plots.save(plots.cluster_map(features.X, result.labels, **about, ax=plots.new_axes()), plot)
    if report:
        from rechw.report import write_report

        skipped = ", ".join(f"{name} ({why})" for name, why in features.skipped.items())
        details = {
            "Scaling": features.scaling.method,
            "Columns skipped": skipped or "none",
            "Rows left out": f"{(~features.kept).sum():,}",
        }
        title = f"Clusters in {Path(features.table.source).name}"
        write_report(report, features.X, result, **about, title=title, details=details)
