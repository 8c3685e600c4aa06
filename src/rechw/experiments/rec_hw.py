"""Tables 1, 3, 5 and 7 to 11 of Nigro and Cicirelli's paper on Rec-HW."""

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np

from rechw import metrics
from rechw.experiments import drawing, published
from rechw.experiments.builtin import Method
from rechw.experiments.dataset import Dataset
from rechw.experiments.rec_hw_sets import PaperSet, load_paper_set, locate_paper_sets
from rechw.experiments.runs import AGREEMENT_INDICES, timed_fit
from rechw.experiments.statistics import estimate
from rechw.result import Result
from rechw.validation import as_count

HARDWARE = "Intel i7-10700 (8 cores, 16 threads), Java 25"
TOLERANCE_PERCENT = 0.5
HIGH_EFFORT = Method("kmeans", {"effort": "high"})

TITLES = {
    "1": "A3, four methods (J = 10, R = 30)",
    "3": "Synthetic sets (J = 10, R = 30)",
    "5": "Difficult sets (J = 20, R = 100)",
    "7": "Real sets, random recombination (J = 20, R = 50)",
    "8": "Real sets, greedy k-means++ recombination (J = 20, R = 50)",
    "9": "Indices of the runs of Table 7, with 95% intervals",
    "10": "Indices of the runs of Table 8, with 95% intervals",
    "11": "Binalpha by population size J (R = 100)",
}

# The paper's ACC is not the one-to-one accuracy that `compare` reports.
_PAPER_INDICES = AGREEMENT_INDICES | {"acc": metrics.purity_accuracy}

_BASELINES = {
    "R-LKM": Method("lloyd", {"init": "random", "n_init": 30}),
    "R-V-HW": Method("voronoi-hartigan-wong", {"n_init": 30}),
    "R-nV-HW": Method("hartigan-wong", {"n_init": 30, "quick_transfer": False}),
}
# For each table: the population size (J), the number of recombinations (R) and their seeding.
# Table 11 takes J from each row.
_SETTINGS = {
    **dict.fromkeys(["1", "3"], (10, 30, "k-means++")),
    **dict.fromkeys(["5", "11"], (20, 100, "k-means++")),
    **dict.fromkeys(["7", "9"], (20, 50, "random")),
    **dict.fromkeys(["8", "10"], (20, 50, "k-means++")),
}


class _PaperRow(NamedTuple):
    table: str
    name: str
    dataset: str
    method: Method
    published: dict[str, Any]


def reproduce_rec_hw(
    data: str | PathLike[str],
    tables: Iterable[str | int] | str | int | None = None,
    *,
    seed: int = 0,
    n_jobs: int | None = None,
    figures: str | PathLike[str] | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """The paper's tables beside ours, with `KMeans(effort="high")` added, as plain values.

    Args:
        data: A folder of the paper's data sets. A set that it lacks gets the status "no data".
        tables: Their numbers. Default: all. A table's result does not depend on the others.
        seed: The seed of every fit.
        n_jobs: Threads.
        figures: A folder for the partitions of the 2-D sets, and the SSE by run of Table 5.
        progress: Called with the finished share of the rows.
    """
    names = published.chosen_tables(tables, list(TITLES))
    rows = [row for row in _published_rows() if row.table in names]
    as_count(seed, "seed", least=0)
    paths = locate_paper_sets(Path(data))
    # Everything is read first, so that a damaged file stops the work before it starts.
    sets = {
        name: load_paper_set(name, paths[name])
        for name in dict.fromkeys(row.dataset for row in rows)
        if name in paths
    }
    folder = None if figures is None else drawing.figure_folder(figures)
    fits: dict[tuple[str, str], tuple[Result, float]] = {}

    def fit(dataset: str, method: Method) -> tuple[Result, float]:
        key = dataset, method.fingerprint
        if key not in fits:
            fits[key] = timed_fit(method, sets[dataset].data, seed, n_jobs)
        return fits[key]

    finished: dict[str, list[dict[str, Any]]] = {name: [] for name in names}
    for count, row in enumerate(rows, 1):
        entry = {"row": row.name, "dataset": row.dataset, "method": row.method.name}
        entry |= _row_beside_paper(row, sets.get(row.dataset), fit, n_jobs)
        finished[row.table].append(entry)
        if folder and row.dataset in sets:
            _draw(folder, row, sets[row.dataset], fit(row.dataset, row.method)[0])
        if progress:
            progress(count / len(rows))
    return {
        "paper": "rec-hw",
        "seed": seed,
        "published_hardware": HARDWARE,
        "tables": [{"table": n, "title": TITLES[n], "rows": finished[n]} for n in names],
        "summary": verdicts(finished),
    }


def _published_rows() -> list[_PaperRow]:
    rows = []
    for file in ("rec_hw_results", "rec_hw_indices", "rec_hw_sensitivity"):
        for values in published.rows(file):
            table, name = str(values.pop("table")), str(values.pop("row"))
            size, count, seeding = _SETTINGS[table]
            options = {
                "population_size": int(name) if table == "11" else size,
                "n_recombinations": count,
                "recombination_init": seeding,
            }
            method = _BASELINES.get(name, Method("rec-hw", options))
            dataset = {"1": "A3", "11": "Binalpha"}.get(table, name)
            rows.append(_PaperRow(table, name, dataset, method, values))
    return rows


def _row_beside_paper(
    row: _PaperRow,
    found: PaperSet | None,
    fit: Callable[[str, Method], tuple[Result, float]],
    n_jobs: int | None,
) -> dict[str, Any]:
    """Our values for the columns that the paper's row has, and how the two compare."""
    if found is None:
        return {"status": "no data", "published": row.published, "ours": None}
    result, seconds = fit(row.dataset, row.method)
    ours = _scores(found.data, result, row.published, n_jobs)
    entry: dict[str, Any] = {
        "status": "comparable" if found.comparable else "not comparable",
        "note": found.note,
        "published": row.published,
        "ours": ours,
    }
    if "seconds" in row.published:
        ours["seconds"] = seconds
        entry["time_ratio"] = row.published["seconds"] / seconds
    if "sse" in row.published:
        entry["gap_percent"] = gap_percent(result.inertia, row.published["sse"])
        if row.method.name == "rec-hw":
            high, seconds = fit(row.dataset, HIGH_EFFORT)
            gap = gap_percent(high.inertia, row.published["sse"])
            entry["high"] = {"sse": high.inertia, "gap_percent": gap, "seconds": seconds}
    return entry


def _scores(
    data: Dataset, result: Result, wanted: dict[str, Any], n_jobs: int | None
) -> dict[str, Any]:
    """Our value for each of the `wanted` columns.

    SSE, CI and the silhouette are those of the best solution. The rest are over the R runs.
    """
    partitions = [data.assign(run.centers) for run in result.runs if data.labels is not None]
    errors = [
        data.centroid_index(run.centers, labels)
        for run, labels in zip(result.runs, partitions, strict=False)
    ]
    scores: dict[str, Any] = {
        "sse": result.inertia,
        "ci": data.centroid_index(result.centers, result.labels),
        "success_percent": 100 * errors.count(0) / len(errors) if errors else None,
        "mean_n_iter": float(np.mean([run.n_iter for run in result.runs])),
        "n_columns": data.X.shape[1],
    }
    if "silhouette" in wanted:
        scores["silhouette"] = metrics.silhouette(data.X, result.labels, n_jobs=n_jobs)
    for name, index in _PAPER_INDICES.items():
        if name in wanted and partitions:
            values = [data.agreement(index, labels) for labels in partitions]
            scores[name], scores[f"{name}_margin"] = estimate(values)
    return {name: scores.get(name) for name in wanted}


def gap_percent(sse: float, reported: float) -> float:
    """By how many percent `sse`, rounded to the paper's two decimals, is above `reported`."""
    return 100 * (round(sse, 2) / reported - 1)


def verdicts(tables: dict[str, list[dict[str, Any]]]) -> dict[str, Any]:
    """Over the comparable rows of Rec-HW: which miss the published SSE, and the mean speed-up."""
    rows = {
        f"Table {table}, {row['row']}": row
        for table, entries in tables.items()
        for row in entries
        if row["status"] == "comparable" and row["method"] == "rec-hw"
    }
    gaps = {name: row["gap_percent"] for name, row in rows.items() if "high" in row}
    ratios = [row["time_ratio"] for row in rows.values() if "time_ratio" in row]
    return {
        "n_sse_rows": len(gaps),
        "worst_gap_percent": max(gaps.values(), default=None),
        "rec_hw_beyond_tolerance": [name for name in gaps if gaps[name] > TOLERANCE_PERCENT],
        "high_above_published": [name for name in gaps if rows[name]["high"]["gap_percent"] > 0],
        "n_timed_rows": len(ratios),
        "time_ratio": geometric_mean(ratios) if ratios else None,
    }


def _draw(folder: Path, row: _PaperRow, found: PaperSet, result: Result) -> None:
    if row.table not in ("1", "3", "5") or row.method.name != "rec-hw":
        return
    name = row.dataset.lower()
    if found.whole.X.shape[1] == 2:
        drawing.save_partition(folder / f"{name}-partition.png", row.dataset, found.whole, result)
    if row.table == "5":
        drawing.save_sse_by_run(folder / f"{name}-sse-by-run.png", row.dataset, result)
