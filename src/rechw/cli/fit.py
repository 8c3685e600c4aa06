"""`rechw fit`: cluster a table."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rechw.cli.distributed import check_partitioned, is_partitioned
from rechw.cli.loading import check_outputs, load_table, tell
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
from rechw.cli.progress import compile_notice, progress_bar
from rechw.cli.search import Search
from rechw.cli.summary import print_summary
from rechw.errors import InputError
from rechw.methods import SEEDINGS

if TYPE_CHECKING:
    from rechw.model import Clustering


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
    options = search.options()
    if k is None and search.init in (None, *SEEDINGS):
        raise InputError("give the number of clusters with -k; `rechw choose-k` suggests one")
    if k is not None and k < 1:
        raise InputError(f"K must be at least 1; got {k}")
    if is_partitioned(data) or scheduler:
        check_partitioned(data, reading, plot=plot, report=report, truth=columns.truth)
        from rechw.cli.distributed import commands

        commands.fit(
            Path(data),
            k,
            columns,
            search,
            output=output,
            save=save,
            as_json=as_json,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
        )
        return

    from rechw.files.writing import check_format, write_result
    from rechw.model.fitting import features_to_fit, fit_features

    check_outputs([output, save, plot, report], [data, columns.truth, search.init])
    if output:
        check_format(output)
    if plot:
        from rechw import plots

        plots.check_plot_path(plot)
    init = options["init"] = search.start()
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
