"""The records of a comparison, and what can be read from them."""

import json
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from rechw.errors import InputError
from rechw.experiments.runs import AGREEMENT_INDICES
from rechw.experiments.statistics import RankTests, estimate, rank_tests
from rechw.experiments.summary_table import SummaryTable
from rechw.io.atomic import atomic_write
from rechw.io.writing import write_csv
from rechw.validation import as_choice

MEASURES = ("sse", "n_iter", "seconds", "ci", *AGREEMENT_INDICES)
SAVED_FILES = ("records.csv", "records.json", "summary.csv", "summary.md", "summary.tex")


@dataclass(frozen=True)
class Comparison:
    """What `compare` returns.

    Attributes:
        records: One for each run: dataset, method, seed, k, n_clusters, sse, seconds; n_iter and
            converged, which are None if the method does not report them; and ci, acc, nmi,
            f_score and ari, which are None where the true clusters are unknown.
        n_reused: How many of the runs an earlier call had finished.
    """

    records: list[dict[str, Any]] = field(repr=False)
    n_reused: int = 0

    def groups(self) -> dict[str, dict[str, list[dict[str, Any]]]]:
        """The records by data set, then by method."""
        groups: dict[str, dict[str, list[dict[str, Any]]]] = {}
        for record in self.records:
            groups.setdefault(record["dataset"], {}).setdefault(record["method"], []).append(record)
        return groups

    def summary(self) -> list[dict[str, Any]]:
        """One row for each data set and method, with each measure's mean and `_margin`.

        A row also has n_runs, fewest_clusters, best_sse, success_percent (the share of runs with
        ci = 0) and gap_percent (the mean SSE above the lowest of any run on that data set).
        """
        rows = []
        for methods in self.groups().values():
            lowest_sse = min(run["sse"] for runs in methods.values() for run in runs)
            rows += [_summary_row(runs, lowest_sse) for runs in methods.values()]
        return rows

    def to_markdown(self) -> str:
        """The summary as a Markdown table."""
        return SummaryTable(self.summary()).markdown()

    def to_latex(self) -> str:
        """The summary as a LaTeX `tabular`."""
        return SummaryTable(self.summary()).latex()

    def rank_tests(self, measure: str = "sse") -> RankTests:
        """Rank the methods by their mean `measure` on each data set that has it."""
        sign = -1 if as_choice(measure, "measure", MEASURES) in AGREEMENT_INDICES else 1
        for record in self.records:
            if measure == "n_iter" and record["n_iter"] is None:
                raise InputError(f"cannot rank by n_iter: {record['method']} does not report it")
        methods = list(dict.fromkeys(record["method"] for record in self.records))
        costs = [
            [sign * estimate([run[measure] for run in group[name]]).mean for name in methods]
            for group in self.groups().values()
            if group[methods[0]][0][measure] is not None
        ]
        if not costs:
            raise InputError(f"ranking by {measure} needs a data set with true labels or centres")
        return rank_tests(costs, methods)

    def plot(self) -> Any:
        """Axes, one pair for each data set: every run's SSE and time, with means and intervals."""
        from rechw.experiments.drawing import comparison_axes

        return comparison_axes(self.groups())

    def save(self, folder: str | PathLike[str]) -> None:
        """Write records.csv, records.json, summary.csv, summary.md and summary.tex."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        records_csv, records_json, summary_csv, summary_md, summary_tex = (
            Path(folder) / name for name in SAVED_FILES
        )
        for path, rows in {records_csv: self.records, summary_csv: self.summary()}.items():
            frame = pl.DataFrame(rows, infer_schema_length=None)
            write_csv(path, frame, frame.columns, ",", has_bom=False)
        texts = {
            records_json: json.dumps(self.records, indent=1),
            summary_md: self.to_markdown(),
            summary_tex: self.to_latex(),
        }
        for path, text in texts.items():
            with atomic_write(path) as scratch:
                scratch.write_text(text, encoding="utf-8")


def _summary_row(runs: list[dict[str, Any]], lowest_sse: float) -> dict[str, Any]:
    first = runs[0]
    row = {name: first[name] for name in ("dataset", "method", "k")}
    row["n_runs"] = len(runs)
    row["fewest_clusters"] = min(run["n_clusters"] for run in runs)
    row["best_sse"] = min(run["sse"] for run in runs)
    successes = sum(run["ci"] == 0 for run in runs)
    row["success_percent"] = None if first["ci"] is None else 100 * successes / len(runs)
    for name in MEASURES:
        values = [run[name] for run in runs]
        row[name], row[f"{name}_margin"] = (None, None) if None in values else estimate(values)
    row["gap_percent"] = 100 * (row["sse"] / lowest_sse - 1) if lowest_sse else None
    return row
