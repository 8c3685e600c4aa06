"""`rechw compare`: methods on data sets over seeds, with intervals, rank tests and a plot."""

from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rechw.cli.loading import load_features
from rechw.cli.options import Columns, Jobs, Json, Reading, Scheduler, option
from rechw.cli.output import notice, number, plain, print_json, print_table, say
from rechw.cli.progress import progress_bar
from rechw.errors import InputError
from rechw.methods import METHODS

if TYPE_CHECKING:
    from rechw.experiments import Comparison, Dataset, RankTests
    from rechw.tables.features import Features

DEFAULT_METHODS = ("kmeans", "rec-hw", "hartigan-wong", "lloyd")


def compare(
    data: Annotated[
        list[str], typer.Argument(metavar="DATA...", help="Any files that `rechw fit` reads.")
    ],
    reading: Reading,
    columns: Columns,
    k: Annotated[
        list[int] | None,
        option("-k", "K", "Clusters: one value, or one for each file. Default: the true number."),
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            "-m",
            metavar="NAME[:OPTION=VALUE,...]",
            help=f"Repeat for each method: {', '.join(METHODS)}. "
            f"Default: {', '.join(DEFAULT_METHODS)}.",
        ),
    ] = None,
    seeds: Annotated[int, option("--seeds", "N", "Run with the seeds 0 to N - 1.")] = 10,
    rank_by: Annotated[
        str,
        option("--rank-by", "MEASURE", "sse, seconds, n_iter, ci, acc, nmi, f_score or ari."),
    ] = "sse",
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="Gets the records, the summary and the plot. Runs kept there are not repeated.",
        ),
    ] = Path("rechw-compare"),
    scheduler: Scheduler = None,
    jobs: Jobs = None,
    json: Json = False,
) -> None:
    """Compare methods over data sets and seeds. Run it again to resume."""
    from rechw import distributed, experiments, plots
    from rechw.experiments.comparison import COSTS, SAVED, SCORES
    from rechw.io.atomic import check_destination
    from rechw.validation import as_choice

    as_choice(rank_by, "measure", COSTS + SCORES)
    methods = [experiments.Method.parse(text) for text in method or DEFAULT_METHODS]
    datasets = _load(data, k or [], reading, columns)
    if rank_by in ("ci", *SCORES) and all(each.labels is None for each in datasets.values()):
        raise InputError(f"--rank-by {rank_by} needs true labels; name them with --truth")
    output.mkdir(parents=True, exist_ok=True)
    for name in (*SAVED, "plot.png"):
        check_destination(output / name, [*data, columns.truth])

    with (
        distributed.cluster(scheduler) if scheduler else nullcontext() as client,
        progress_bar("Comparing") as update,
    ):
        comparison = experiments.compare(
            datasets, methods, seeds, folder=output, client=client, n_jobs=jobs, progress=update
        )
    comparison.save(output)
    plots.save(comparison.plot(), output / "plot.png")
    if comparison.n_reused:
        notice(f"Reused {comparison.n_reused:,} of {len(comparison.records):,} runs.")
    notice(f"Wrote {', '.join(SAVED)} and plot.png to {output}.")

    tests = comparison.rank_tests(rank_by)
    if json:
        ranks = tests._asdict() | {"wilcoxon": [pair._asdict() for pair in tests.wilcoxon]}
        print_json(
            {
                "records": comparison.records,
                "summary": comparison.summary(),
                "rank_tests": {"measure": rank_by, **ranks},
                "n_reused": comparison.n_reused,
            }
        )
    else:
        _print_summary(comparison)
        _print_ranks(tests, rank_by)


def _load(
    files: list[str], counts: list[int], reading: Reading, columns: Columns
) -> "dict[str, Dataset]":
    """Each set under the shortest kind of name that tells them all apart."""
    from rechw.experiments.truth import dataset_of

    if len(files) == 1:
        files = files * (len(counts) or 1)
    if len(counts) not in (0, 1, len(files)):
        raise InputError(f"give -k once, or once for each of the {len(files)} files")
    ks = [counts[i % len(counts)] if counts else None for i in range(len(files))]
    stems = [Path(file).stem for file in files]
    namings = [stems, files]
    namings += [[f"{name} -k {k}" for name, k in zip(each, ks, strict=True)] for each in namings]
    names = next((names for names in namings if len(set(names)) == len(files)), None)
    if names is None:
        raise InputError("a file is given twice with the same K")

    @lru_cache(maxsize=1)  # One file with several K is read once, which a pipe requires.
    def load(file: str) -> "Features":
        notice(f"{plain(file)}:")
        return load_features(file, reading, columns)

    return {name: dataset_of(load(file), k) for name, file, k in zip(names, files, ks, strict=True)}


def _print_summary(comparison: "Comparison") -> None:
    summary = comparison.summary()
    for dataset in comparison.groups():
        rows = [row for row in summary if row["dataset"] == dataset]
        n_runs = rows[0]["n_runs"]
        runs = f"means of {n_runs} runs ± 95%" if n_runs > 1 else "one run"
        say(f"{plain(dataset)}: K = {rows[0]['k']}, {runs}")
        headers = ["method", "lowest SSE", "SSE", "avIT", "seconds"]
        lines = [
            [
                row["method"],
                number(row["best_sse"], 6),
                _mean(row, "sse", 6),
                number(row["n_iter"], 3),
                _mean(row, "seconds", 3),
            ]
            for row in rows
        ]
        if rows[0]["ci"] is not None:
            headers += ["SR%", "ARI"]
            for line, row in zip(lines, rows, strict=True):
                line += [f"{row['success_percent']:.0f}", _mean(row, "ari", 3)]
        print_table(headers, lines, left=(0,))
        say()


def _mean(row: dict[str, Any], measure: str, digits: int) -> str:
    mean, margin = row[measure], row[f"{measure}_margin"]
    if margin is None:
        return number(mean, digits)
    is_rounding = margin < 1e-12 * abs(mean)
    return f"{number(mean, digits)} ± {0 if is_rounding else number(margin, 2)}"


def _print_ranks(tests: "RankTests", measure: str) -> None:
    if not tests.wilcoxon:
        say("Rank tests need at least two methods and two data sets.")
        return
    ranked = sorted(tests.mean_ranks.items(), key=lambda item: item[1])
    print_table(["method", f"mean rank by {measure}"], ranked, left=(0,))
    if tests.friedman_p_value is not None:
        say(f"Friedman's test: p = {tests.friedman_p_value:.3g}")
    say()
    headers = ["Wilcoxon's test", "against", "wins", "losses", "p", "Holm's p"]
    print_table(headers, tests.wilcoxon, left=(0, 1))
