"""The options of `rechw fit` that choose the method and steer it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from rechw.cli.options import Metric, option
from rechw.errors import InputError
from rechw.methods import EFFORTS, LOCAL_SEARCHES, METHODS, SEEDINGS

Count = int | None


@dataclass(frozen=True)
class Search:
    """The method and its options, named as in `METHODS`. None leaves the method's default."""

    method: Annotated[str, option("--method", "NAME", f"One of {', '.join(METHODS)}.")] = "kmeans"
    metric: Metric = None
    trim: Annotated[
        float | None, option("--trim", "SHARE", "Leave this share of the rows out as outliers.")
    ] = None
    effort: Annotated[
        str | None, option("--effort", "LEVEL", "How hard to search: fast, normal or high.")
    ] = None
    time_limit: Annotated[
        float | None, option("--time-limit", "SECONDS", "Search this long, then take the best.")
    ] = None
    init: Annotated[
        str | None,
        option(
            "--init",
            "NAME|FILE",
            f"Start from a seeding ({', '.join(SEEDINGS)}), a table of centres, or a .rechw model, "
            "whose columns, scaling, cluster numbers and names are kept.",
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
            flag = ("--no-" if given[name] is False else "--") + name.replace("_", "-")
            raise InputError(
                f"{flag} is not an option of the method {self.method}, but of {owners}"
            )
        if self.effort is not None and self.effort not in EFFORTS:
            raise InputError(f"unknown effort {self.effort!r}; choose from {', '.join(EFFORTS)}")
        return given

    def start(self) -> Any:
        """What --init names: a seeding, a `Model`, or a table of centres."""
        from rechw.io.reading import read_table
        from rechw.model import Model
        from rechw.model.storage import is_model_file

        init = self.init
        if init is None or init in SEEDINGS:
            return init
        if not Path(init).is_file():
            raise InputError(f"--init {init} is neither a file nor one of {', '.join(SEEDINGS)}")
        is_model = init.lower().endswith(".rechw") or is_model_file(init)
        return Model.load(init) if is_model else read_table(init)
