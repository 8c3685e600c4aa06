"""`rechw compare`: methods on data sets over seeds, with intervals, rank tests and a plot."""

import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rechw.cli.loading import load_features
from rechw.cli.options import Columns, Jobs, Json, Reading, Scheduler, option
from rechw.cli.output import notice, plain, print_json, print_table, say
from rechw.cli.progress import progress_bar
from rechw.errors import InputError
from rechw.methods import METHODS

if TYPE_CHECKING:
    from rechw.experiments import Comparison, Dataset, RankTests

DEFAULT_METHODS = ("kmeans", "rec-hw", "hartigan-wong", "lloyd")


def compare(
    data: Annotated[
        list[str], typer.Argument(metavar="DATA...", help="Any files that `rechw fit` reads.")
    ],
    reading: Reading,
    columns: Columns,
    k: Annotated[
        list[str] | None,
        option(
            "-k",
            "K[,K...]",
            "The number of clusters, or several as in 5,10,20. Give it once for all files, or "
            "once for each file. Default: the number of true clusters.",
        ),
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            "-m",
            metavar="NAME[:OPTION=VALUE,...]",
            help=f"Repeat for each method: {', '.join(METHODS)}, or the import path of a "
            "function or an estimator, such as sklearn.cluster.BisectingKMeans. "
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
            help="The folder for the records, tables and plot. Runs stored there are not repeated.",
        ),
    ] = Path("rechw-compare"),
    code_version: Annotated[
        str | None,
        option(
            "--code-version",
            "LABEL",
            "Store and reuse the runs of imported methods too. Change it when their code changes.",
        ),
    ] = None,
    scheduler: Scheduler = None,
    jobs: Jobs = None,
    json: Json = False,
) -> None:
    """Compare methods over data sets and seeds. Run it again to resume."""
    from rechw import distributed, experiments, plots
    from rechw.experiments.comparison import MEASURES, SAVED_FILES
    from rechw.experiments.entrants import named_methods
    from rechw.experiments.runs import AGREEMENT_INDICES
    from rechw.io.atomic import check_destination
    from rechw.validation import as_choice

    as_choice(rank_by, "measure", MEASURES)
    with redirect_stdout(sys.stderr):  # What imported code prints must not get into --json.
        methods = named_methods(method or DEFAULT_METHODS)
    datasets = _load(data, k or [], reading, columns)
    has_truth = any(each.labels is not None for each in datasets.values())
    if rank_by in ("ci", *AGREEMENT_INDICES) and not has_truth:
        raise InputError(f"--rank-by {rank_by} needs true labels; name them with --truth")
    output.mkdir(parents=True, exist_ok=True)
    for name in (*SAVED_FILES, "plot.png"):
        check_destination(output / name, [*data, columns.truth])

    with (
        distributed.cluster(scheduler) if scheduler else nullcontext() as client,
        progress_bar("Comparing") as update,
        redirect_stdout(sys.stderr),
    ):
        comparison = experiments.compare(
            datasets,
            methods,
            seeds,
            folder=output,
            code_version=code_version,
            client=client,
            n_jobs=jobs,
            progress=update,
        )
    comparison.save(output)
    plots.save(comparison.plot(), output / "plot.png")
    if comparison.n_reused:
        notice(f"Reused {comparison.n_reused:,} of {len(comparison.records):,} runs.")
    notice(f"Wrote {', '.join(SAVED_FILES)} and plot.png to {output}.")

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
    files: list[str], k_options: list[str], reading: Reading, columns: Columns
) -> "dict[str, Dataset]":
    """Each file at each of its K, by name. A file is read only once, as a pipe requires."""
    from rechw.experiments.cases import load_cases
    from rechw.experiments.truth import dataset_of

    def load(file: str, k: int | None) -> "Dataset":
        notice(f"{plain(file)}:")
        return dataset_of(load_features(file, reading, columns), k)

    k_lists = [_cluster_counts(text) for text in k_options] or [[None]]
    if len(files) == 1:
        files = files * len(k_lists)
    if len(k_lists) == 1:
        k_lists = k_lists * len(files)
    if len(k_lists) != len(files):
        raise InputError(
            f"give -k once, or once for each of the {len(files)} files; "
            f"to try every K on every file, write -k {','.join(k_options)}"
        )
    pairs = zip(files, k_lists, strict=True)
    return load_cases([(file, k) for file, ks in pairs for k in ks], load)


def _cluster_counts(text: str) -> list[int | None]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"-k takes whole numbers, as in 8 or 5,10,20; got {text!r}") from None


def _print_summary(comparison: "Comparison") -> None:
    from rechw.experiments.summary_table import SummaryTable

    table = SummaryTable(comparison.summary())
    for block in table.blocks:
        say(f"{plain(block[0].dataset)}: K = {block[0].k}")
        headings = [name for name in table.headings if any(line.figures[name] for line in block)]
        rows = [[line.method, *(line.figures[name] for name in headings)] for line in block]
        print_table(["Method", *headings], rows, left=(0,))
        say()
    say(f"{table.note}\n")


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
