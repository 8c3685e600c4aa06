"""Tables I to XIX of "Are Easy Data Easy (for K-Means)", on freshly generated samples."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import permutations
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from rechw import metrics
from rechw.datasets import Grid, make_grid
from rechw.experiments import drawing, published
from rechw.experiments.builtin import Method
from rechw.experiments.dataset import Dataset
from rechw.experiments.starting_centers import TRUE_CENTERS
from rechw.experiments.statistics import margin
from rechw.limits import require_memory
from rechw.methods import LOCAL_SEARCHES
from rechw.result import Result
from rechw.validation import as_choice, as_count
from rechw.workers import Workers

PAPER_SAMPLES = 30
DEFAULT_KMEANS = "rechw.KMeans"
PAPER_SEEDINGS = {
    "k-means": "random",
    "tc-k-means": TRUE_CENTERS,
    "md-k-means": "maximin",
    "glob-k-means": "global",
    "k-means++": "k-means++1",
    "k-means++B": "k-means++B",
}


class SampleFit(NamedTuple):
    """One method on one sample. SS is the paper's name for the SSE without the noise points."""

    result: Result
    ss: float
    bc_percent: float


def reproduce_easy_data(
    tables: Iterable[str] | str | None = None,
    *,
    n_samples: int = PAPER_SAMPLES,
    local_search: str = "hartigan-wong",
    seed: int = 0,
    n_jobs: int | None = None,
    figures: str | PathLike[str] | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """The paper's tables beside ours, with default `KMeans` added, as plain values.

    Args:
        tables: Roman numerals. Default: all. A table's result does not depend on the others.
        n_samples: Samples for each table.
        local_search: What follows each seeding. The paper ran R's `kmeans`, a Hartigan-Wong.
        seed: Fixes the samples and the fits.
        n_jobs: Threads.
        figures: A folder for the worst case of each method that makes an error.
        progress: Called with the finished share of the work.
    """
    settings = {row["table"]: row for row in published.rows("easy_data_settings")}
    names = published.chosen_tables(tables, list(settings))
    require_memory(2**19 * as_count(n_samples, "the number of samples", least=2), "A table")
    as_count(seed, "seed", least=0)
    as_choice(local_search, "local search", LOCAL_SEARCHES)
    methods = {name: Method(local_search, {"init": init}) for name, init in PAPER_SEEDINGS.items()}
    methods[DEFAULT_KMEANS] = Method()
    folder = None if figures is None else drawing.figure_folder(figures)

    finished = []
    with Workers(n_jobs) as workers:
        for name in names:
            table_seed = np.random.SeedSequence([seed, list(settings).index(name)])
            task = partial(_solve_sample, settings[name], methods)
            samples = workers.map(task, table_seed.spawn(n_samples))
            finished.append(_table(settings[name], [outcomes for _, outcomes in samples]))
            if folder:
                _draw_worst_cases(folder, name, samples)
            if progress:
                progress(len(finished) / len(names))
    return {
        "paper": "easy-data",
        "seed": seed,
        "n_samples": n_samples,
        "local_search": local_search,
        "tables": finished,
        "ranking": _ranking(finished, n_samples),
        "default_bc_percent": {
            table["table"]: table["rows"][-1]["ours"]["bc_percent"] for table in finished
        },
    }


def _solve_sample(
    setting: dict[str, Any], methods: dict[str, Method], seed: np.random.SeedSequence
) -> tuple[Grid, dict[str, SampleFit]]:
    """Draw one sample of a table's setting, and fit every method to it."""
    rng = np.random.default_rng(seed)
    grid = make_grid(
        setting["side"],
        setting["cluster_size"],
        noise=setting["noise_percent"] / 100,
        motion=setting["motion"],
        random_state=rng,
    )
    regular, truth = grid.X[grid.regular], grid.labels[grid.regular]
    data = Dataset(grid.X, centers=Dataset(regular, labels=truth).true_centers())
    outcomes = {}
    for name, method in methods.items():
        result = method.fit(data, int(rng.integers(2**31)), n_jobs=1)
        labels = result.labels[grid.regular]
        ss = metrics.sse(regular, labels, result.centers)
        bc = metrics.bad_cluster_percent(truth, labels)
        outcomes[name] = SampleFit(result, ss, bc)
    return grid, outcomes


def _table(setting: dict[str, Any], samples: list[dict[str, SampleFit]]) -> dict[str, Any]:
    """One table: each method's means and deviations over the samples, beside the paper's."""
    reported = {
        row.pop("method"): row
        for row in published.rows("easy_data")
        if row.pop("table") == setting["table"]
    }
    ss = np.array([[outcome.ss for outcome in sample.values()] for sample in samples])
    bc = np.array([[outcome.bc_percent for outcome in sample.values()] for sample in samples])
    measures = {"ss": ss, "bc_percent": bc, "rel_ss": metrics.relative_sse(ss)}
    rows = []
    for column, name in enumerate(samples[0]):
        ours = {}
        for measure, values in measures.items():
            ours[measure] = float(values[:, column].mean())
            ours[f"{measure}_sd"] = float(values[:, column].std(ddof=1))
        rows.append({"method": name, "published": reported.get(name), "ours": ours})
    return {
        **setting,
        "k": setting["side"] ** 2,
        "rows": rows,
        "reversals": reversals(rows, len(samples)),
    }


def reversals(rows: list[dict[str, Any]], n_samples: int) -> list[tuple[str, str]]:
    """Pairs (a, b) where a's BC% is below b's in the paper and above it here.

    Both differences have to exceed their 95% sampling error.
    """

    def is_below(a: dict[str, float], b: dict[str, float], n: int) -> bool:
        error = margin(np.hypot(a["bc_percent_sd"], b["bc_percent_sd"]), n)
        return a["bc_percent"] + error < b["bc_percent"]

    return [
        (a["method"], b["method"])
        for a, b in permutations([row for row in rows if row["published"]], 2)
        if is_below(a["published"], b["published"], PAPER_SAMPLES)
        and is_below(b["ours"], a["ours"], n_samples)
    ]


def _ranking(tables: list[dict[str, Any]], n_samples: int) -> list[dict[str, Any]]:
    """Each seeding's BC% over all tables, best first, and whether the two sources agree."""
    ranking: list[dict[str, Any]] = []
    for name in PAPER_SEEDINGS:
        rows = [row for table in tables for row in table["rows"] if row["method"] == name]
        theirs = _pooled([row["published"] for row in rows], PAPER_SAMPLES)
        ours = _pooled([row["ours"] for row in rows], n_samples)
        agrees = abs(ours["bc_percent"] - theirs["bc_percent"]) <= np.hypot(
            ours["bc_percent_margin"], theirs["bc_percent_margin"]
        )
        ranking.append({"method": name, "published": theirs, "ours": ours, "agrees": bool(agrees)})
    for source in ("published", "ours"):
        ranks = rankdata([entry[source]["bc_percent"] for entry in ranking], method="min")
        for entry, rank in zip(ranking, ranks.tolist(), strict=True):
            entry[source]["rank"] = rank
    return sorted(ranking, key=lambda entry: entry["published"]["rank"])


def _pooled(cells: list[dict[str, float]], n_samples: int) -> dict[str, Any]:
    """The mean BC% over several tables. Its margin counts only the spread within each table."""
    deviation = np.sqrt(np.mean([cell["bc_percent_sd"] ** 2 for cell in cells]))
    return {
        "bc_percent": float(np.mean([cell["bc_percent"] for cell in cells])),
        "bc_percent_margin": margin(deviation, n_samples * len(cells)),
    }


def _draw_worst_cases(
    folder: Path, table: str, samples: list[tuple[Grid, dict[str, SampleFit]]]
) -> None:
    for name in samples[0][1]:
        grid, outcomes = max(samples, key=lambda sample: sample[1][name].bc_percent)
        if bc := outcomes[name].bc_percent:
            title = f"Table {table}: the worst case of {name}, BC {bc:.1f}%"
            path = folder / f"table-{table}-{name}.png"
            drawing.save_worst_case(path, title, grid, outcomes[name].result)
