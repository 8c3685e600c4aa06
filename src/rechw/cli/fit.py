"""`rechw fit`: cluster a table."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rechw.cli.loading import check_outputs, check_row_output, tell, workers_for
from rechw.cli.options import (
    Columns,
    Data,
    Jobs,
    Json,
    Output,
    Plot,
    Reading,
    Scheduler,
    Seed,
    option,
)
from rechw.cli.output import notice
from rechw.cli.progress import compile_notice, progress_bar
from rechw.cli.search import Search
from rechw.cli.summary import print_summary
from rechw.errors import InputError

if TYPE_CHECKING:
    from rechw.model import Clustering


def fit(
    data: Data,
    *,
    k: Annotated[
        int | None,
        typer.Option(
            "-k",
            "--clusters",
            metavar="K",
            help="The number of clusters. Default: what choose-k suggests.",
        ),
    ] = None,
    output: Output = None,
    save: Annotated[
        Path | None, option("--save", "FILE", "Save the model (.rechw) for `rechw predict`.")
    ] = None,
    plot: Plot = None,
    report: Annotated[
        Path | None, option("--report", "FILE", "Write a self-contained HTML report.")
    ] = None,
    name: Annotated[
        list[str] | None, option("--name", "N=NAME", "Name cluster N. Repeat it for more.")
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
    options = search.options()
    options["names"] = _names(name)
    if k is not None and k < 1:
        raise InputError(f"K must be at least 1; got {k}")

    from rechw.io.atomic import check_suffix
    from rechw.io.reading import is_folder, refuse_options
    from rechw.model import cluster_table
    from rechw.model.table_assignment import check_output

    if is_folder(data):
        refuse_options("a single file, not on a folder", plot=plot, report=report)
    check_row_output(output, data)
    check_outputs([output, save, plot, report], [data, columns.truth, search.init])
    for path, suffix in ((save, ".rechw"), (report, ".html")):
        if path:
            check_suffix(path, suffix)
    if plot:
        from rechw import plots

        plots.check_plot_path(plot)
    options |= {**asdict(columns), **asdict(reading), "init": search.start()}
    notices: list[str] = []

    def announce(features: Any) -> None:
        notices.extend(tell(features.notices))
        if output and not is_folder(data):
            check_output(output, features)

    with workers_for(data, scheduler, jobs):
        with progress_bar("Clustering") as update:
            options |= {"random_state": seed, "n_jobs": jobs, "progress": update}
            clustering = cluster_table(data, k, before_fit=announce, **options)
        with compile_notice():
            # Files first: a reader that closes the pipe early must not cost the user their results.
            written = clustering.write(output) if output else []
            notices += tell([*clustering.notices[len(notices) :], *written])
            if save:
                clustering.model.save(save)
    with compile_notice():
        if plot:
            _draw(clustering, plot)
        if report:
            clustering.report(report, notices=notices)
        for path in filter(None, (output, save, plot, report)):
            notice(f"Wrote {path}")
        print_summary(clustering, as_json, method=search.method, seed=seed, notices=notices)


def _names(items: list[str] | None) -> dict[int, str] | None:
    pairs = [item.partition("=") for item in items or ()]
    for number, _, _ in pairs:
        if not number.strip().isdecimal():
            raise InputError(f"--name takes N=NAME, such as 0=Regulars; got {number!r} for N")
    return {int(number): name for number, _, name in pairs} or None


def _draw(clustering: "Clustering", plot: Path) -> None:
    from rechw import plots

    rows: Any = clustering.rows
    ax = plots.cluster_map(rows.features.X, rows.kept_labels, **rows.for_plots, ax=plots.new_axes())
    plots.save(ax, plot)
