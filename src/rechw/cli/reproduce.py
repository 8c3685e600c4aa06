"""`rechw reproduce`: the two papers' tables, with the published values beside ours."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rechw.cli.options import Jobs, Json, Seed, option
from rechw.cli.output import print_json, print_table, say
from rechw.cli.progress import progress_bar
from rechw.errors import InputError

PAPERS = ("rec-hw", "easy-data")

# Each measure's heading and format.
_COLUMNS = {
    "sse": ("SSE", ",.2f"),
    "acc": ("ACC", ".4f"),
    "nmi": ("NMI", ".4f"),
    "f_score": ("F-score", ".4f"),
    "ari": ("ARI", ".4f"),
    "ci": ("CI", "d"),
    "silhouette": ("SI", ".2f"),
    "success_percent": ("SR%", ".0f"),
    "mean_n_iter": ("avIT", ".2f"),
    "seconds": ("seconds", ",.3f"),
    "n_columns": ("columns", "d"),
    "ss": ("SS", ",.0f"),
    "ss_sd": ("sd", ",.0f"),
    "bc_percent": ("BC%", ".2f"),
    "bc_percent_sd": ("sd", ".2f"),
    "rel_ss": ("relSS", ".2f"),
    "rel_ss_sd": ("sd", ".2f"),
}


def reproduce(
    paper: Annotated[str, typer.Argument(metavar="PAPER", help="rec-hw or easy-data.")],
    data: Annotated[
        Path | None, option("--data", "DIR", "For rec-hw: the folder that `rechw fetch` filled.")
    ] = None,
    table: Annotated[
        list[str] | None,
        option("--table", "NAME", "Such as 3 or XIV. Repeat it, or use commas. Default: all."),
    ] = None,
    figures: Annotated[
        Path | None, option("--figures", "DIR", "Draw the paper's figures into this folder.")
    ] = None,
    samples: Annotated[
        int | None, option("--samples", "N", "For easy-data: samples for each table. Default: 30.")
    ] = None,
    local_search: Annotated[
        str | None,
        option("--local-search", "NAME", "For easy-data: hartigan-wong (default), lloyd or nie."),
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    json: Json = False,
) -> None:
    """Rerun a paper's tables and print the published values beside ours."""
    from rechw.validation import as_choice

    is_rec_hw = as_choice(paper, "paper", PAPERS) == "rec-hw"
    easy_options: dict[str, Any] = {"n_samples": samples, "local_search": local_search}
    easy_options = {name: value for name, value in easy_options.items() if value is not None}
    if is_rec_hw and data is None:
        raise InputError("rec-hw needs --data DIR, a folder with some of the paper's data sets")
    if is_rec_hw and easy_options:
        raise InputError("--samples and --local-search apply to easy-data only")
    if not is_rec_hw and data is not None:
        raise InputError("easy-data generates its data; leave out --data")

    from rechw.experiments import reproduce_easy_data, reproduce_rec_hw

    tables = [name.strip() for names in table or [] for name in names.split(",")]
    with progress_bar(f"Reproducing {paper}") as update:
        shared: dict[str, Any] = {"seed": seed, "n_jobs": jobs, "figures": figures}
        if data is not None:
            outcome = reproduce_rec_hw(data, tables, progress=update, **shared)
        else:
            outcome = reproduce_easy_data(tables, progress=update, **shared, **easy_options)
    (print_json if json else _print_rec_hw if is_rec_hw else _print_easy_data)(outcome)


def _cell(values: dict[str, Any], measure: str) -> str:
    if values.get(measure) is None:
        return "no data"
    style, margin = _COLUMNS[measure][1], values.get(f"{measure}_margin")
    return format(values[measure], style) + ("" if margin is None else f" ± {margin:{style}}")


def _print_beside(rows: list[dict[str, Any]], label: str) -> None:
    """Print each published row with ours below it. `label` is the key of a row's name."""
    measures = [measure for measure in _COLUMNS if measure in rows[0]["published"]]
    lines = []
    for row in rows:
        name = row[label] + ("*" if row.get("status") == "not comparable" else "")
        if row["published"]:
            lines.append([name, "paper", *(_cell(row["published"], m) for m in measures)])
        cells = [_cell(row["ours"], m) for m in measures] if row["ours"] else ["no data"]
        cells += [""] * (len(measures) - len(cells))
        lines.append(["" if row["published"] else name, "ours", *cells])
    print_table(["", "", *(_COLUMNS[measure][0] for measure in measures)], lines, left=(0, 1))
    say()


def _print_rec_hw(outcome: dict[str, Any]) -> None:
    for table in outcome["tables"]:
        say(f"Table {table['table']}: {table['title']}")
        _print_beside(table["rows"], "row")
    rows = [(table["table"], row) for table in outcome["tables"] for row in table["rows"]]
    _print_gaps([(table, row) for table, row in rows if "high" in row])
    noted = {row["dataset"]: row for _, row in rows if row.get("note")}
    for name, row in noted.items():
        verdict = "* is not comparable" if row["status"] == "not comparable" else ""
        say(f"{name}{verdict}: {row['note']}.")
    _print_verdict(outcome["summary"], outcome["published_hardware"])


def _print_gaps(rows: list[tuple[str, dict[str, Any]]]) -> None:
    if not rows:
        return
    say("Gaps to the published SSE, at its two decimals (below 0 is better)")
    lines = [
        [
            table,
            row["dataset"] + ("*" if row["status"] == "not comparable" else ""),
            _cell(row["published"], "sse"),
            _gap(row),
            _gap(row["high"]),
            _cell(row["high"], "sse"),
            f"{row['time_ratio']:,.1f}",
        ]
        for table, row in rows
    ]
    headers = ["table", "set", "published", "RecHW", "KMeans high", "its SSE", "time ratio"]
    print_table(headers, lines, left=(1,))
    say()


def _gap(fit: dict[str, Any]) -> str:
    return f"{fit['gap_percent']:+.2g}%" if fit["gap_percent"] else "0"


def _print_verdict(summary: dict[str, Any], hardware: str) -> None:
    from rechw.experiments.rec_hw import TOLERANCE_PERCENT

    claims = {
        f"RecHW is at most {TOLERANCE_PERCENT}% above": summary["rec_hw_beyond_tolerance"],
        'KMeans(effort="high") is not above': summary["high_above_published"],
    }
    if count := summary["n_sse_rows"]:
        for claim, misses in claims.items():
            say(
                f"{claim} the published SSE in {count - len(misses)} of {count} comparable rows."
                + (f" Not in: {'; '.join(misses)}." if misses else "")
            )
    if summary["time_ratio"]:
        say(
            f"Published time / RecHW's time: {summary['time_ratio']:,.1f} "
            f"(geometric mean of {summary['n_timed_rows']} comparable rows)."
        )
    say(f"The published times are from other hardware: {hardware}.")


def _print_easy_data(outcome: dict[str, Any]) -> None:
    tables = outcome["tables"]
    for table in tables:
        say(
            f"Table {table['table']}: K = {table['k']}, {table['cluster_size']} points a cluster, "
            f"noise {table['noise_percent']}%, motion {table['motion']}"
        )
        _print_beside(table["rows"], "method")
    say("Seedings by mean BC% over the tables above, with 95% intervals")
    print_table(
        ["", "paper", "rank", "ours", "rank", "same BC% within error"],
        [
            [
                entry["method"],
                _cell(entry["published"], "bc_percent"),
                entry["published"]["rank"],
                _cell(entry["ours"], "bc_percent"),
                entry["ours"]["rank"],
                "yes" if entry["agrees"] else "no",
            ]
            for entry in outcome["ranking"]
        ],
        left=(0,),
    )
    reversals = [
        f"Table {table['table']}, {better} and {worse}"
        for table in tables
        for better, worse in table["reversals"]
    ]
    say(f"\nPairs in the opposite order beyond sampling error: {'; '.join(reversals) or 'none'}.")
    missed = [name for name, bc in outcome["default_bc_percent"].items() if bc]
    say(
        f"Default KMeans has BC% = 0 in {len(tables) - len(missed)} of {len(tables)} settings, "
        f"{outcome['n_samples']} samples each."
        + (f" Not in: {', '.join(missed)}." if missed else "")
    )
