"""The records of a comparison, and what can be read from them."""

import json
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from rechw.errors import InputError
from rechw.experiments.statistics import RankTests, estimate, rank_tests
from rechw.io.atomic import atomic_write
from rechw.io.writing import write_csv
from rechw.validation import as_choice

COSTS = ("sse", "n_iter", "seconds", "ci")
SCORES = ("acc", "nmi", "f_score", "ari")
SAVED = ("records.csv", "records.json", "summary.csv")


@dataclass(frozen=True)
class Comparison:
    """What `compare` returns.

    Attributes:
        records: One for each run: dataset, method, seed, k, sse, n_iter, converged, seconds, and
            ci, acc, nmi, f_score and ari, which are None where the true clusters are unknown.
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
        """For each data set and method: SR, the lowest SSE, and each measure's mean and margin."""
        return [_summarize(runs) for methods in self.groups().values() for runs in methods.values()]

    def rank_tests(self, measure: str = "sse") -> RankTests:
        """Rank the methods by their mean `measure` on each data set that has it."""
        sign = -1 if as_choice(measure, "measure", COSTS + SCORES) in SCORES else 1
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
        """Write records.csv, records.json and summary.csv."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        records_csv, records_json, summary_csv = (Path(folder) / name for name in SAVED)
        for path, rows in {records_csv: self.records, summary_csv: self.summary()}.items():
            frame = pl.DataFrame(rows, infer_schema_length=None)
            write_csv(path, frame, frame.columns, ",", has_bom=False)
        with atomic_write(records_json) as scratch:
            scratch.write_text(json.dumps(self.records, indent=1), encoding="utf-8")


def _summarize(runs: list[dict[str, Any]]) -> dict[str, Any]:
    first = runs[0]
    row = {name: first[name] for name in ("dataset", "method", "k")}
    row["n_runs"] = len(runs)
    row["best_sse"] = min(run["sse"] for run in runs)
    successes = sum(run["ci"] == 0 for run in runs)
    row["success_percent"] = None if first["ci"] is None else 100 * successes / len(runs)
    for name in COSTS + SCORES:
        values = [run[name] for run in runs]
        row[name], row[f"{name}_margin"] = (None, None) if None in values else estimate(values)
    return row
