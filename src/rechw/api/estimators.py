"""The scikit-learn estimators: one for each method of `kmeans`.

All take `n_clusters`, `n_jobs` (threads; None is every core), `random_state` and `verbose`. Their
`init` is the name of a seeding, a (K, D) array, or a function that returns one.
"""

from typing import Any

from rechw import distributed
from rechw.api.base import Clusterer
from rechw.api.streaming import StreamingClusterer
from rechw.result import Result
from rechw.validation import as_choice


class KMeans(StreamingClusterer):
    """Near-optimal k-means, in place of `sklearn.cluster.KMeans`.

    It recombines a population of solutions, each refined by Hartigan's rule. X may be a Dask
    array or data frame too. `Clusterer` lists the fitted attributes.

    Args:
        n_clusters: The number of clusters, K.
        metric: "euclidean", or "cosine" for spherical k-means, whose centres have unit length.
        trim: The share of the weight to leave out as outliers. Those rows get the label -1.
        min_size, max_size: Limits on a cluster's rows, or with `sample_weight` on its total
            weight: one number, or one for each cluster.
        balance: Keep every size within this share of the mean size. 0 is as equal as can be.
        effort: "fast", "normal" or "high": how much work the search does.
        time_limit: Search for this many seconds instead, and return the best solution so far.
        init: The name of a seeding, which makes one of the starts, or (K, D) centres that the
            search improves on and whose order it keeps. With None, it makes all starts itself.
        n_init: The least number of separate starts.
        max_iter: The most sweeps of the finishing local search. None runs it to convergence.
        tol: End that local search once a sweep lowers the SSE by less than this share.
        n_jobs: Threads. None is every core. The result does not depend on it.
        random_state: A seed, a NumPy `Generator` or `RandomState`, or None.
        verbose: Print the SSE as it falls.
        copy_x: Accepted for scikit-learn's sake. X is never changed.
        algorithm: Accepted for scikit-learn's sake. "lloyd" and "elkan" change nothing.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "euclidean",
        trim: float = 0.0,
        min_size: Any = None,
        max_size: Any = None,
        balance: float | None = None,
        effort: str = "normal",
        time_limit: float | None = None,
        init: Any = None,
        n_init: int | str = "auto",
        max_iter: int | None = None,
        tol: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        super().__init__(n_clusters, n_jobs, random_state, verbose)
        self.metric = metric
        self.trim = trim
        self.min_size = min_size
        self.max_size = max_size
        self.balance = balance
        self.effort = effort
        self.time_limit = time_limit
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.copy_x = copy_x
        self.algorithm = algorithm

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A model that an earlier release saved lacks the parameters added since.
        super().__setstate__({**vars(KMeans()), **state})

    def _search(self, X: Any, **arguments: Any) -> Result:
        as_choice(self.algorithm, "algorithm", ("lloyd", "elkan"))
        if distributed.is_dask(X):
            return distributed.fit(X, self.n_clusters, **arguments)
        return super()._search(X, **arguments)


class RecHW(Clusterer):
    """Recombinator Hartigan-Wong, as published. `runs_` has a record of each recombination.

    The centres of J solutions form a pool. Each recombination seeds K centres from the pool and
    refines them on the data. The result is the best solution seen.

    Args:
        population_size: J, the number of solutions that fill the pool.
        n_recombinations: R.
        init: The seeding of those J solutions.
        recombination_init: The seeding that draws from the pool.
        mutation: Whether an improved solution replaces the pool entries that seeded it.
        weighted_pool: Favour the centres of better solutions, as Recombinator-k-means does.
        local_search: "hartigan-wong", "voronoi-hartigan-wong", "lloyd" or "nie".
        max_iter: The most sweeps of a local search. None runs it to convergence.
        tol: End a local search once a sweep lowers the SSE by less than this share.
    """

    _method = "rec-hw"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        population_size: int = 10,
        n_recombinations: int = 30,
        init: Any = "refine",
        recombination_init: str = "k-means++",
        mutation: bool = True,
        weighted_pool: bool = False,
        local_search: str = "hartigan-wong",
        max_iter: int | None = None,
        tol: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(n_clusters, n_jobs, random_state, verbose)
        self.population_size = population_size
        self.n_recombinations = n_recombinations
        self.init = init
        self.recombination_init = recombination_init
        self.mutation = mutation
        self.weighted_pool = weighted_pool
        self.local_search = local_search
        self.max_iter = max_iter
        self.tol = tol


class _RepeatedLocalSearch(Clusterer):
    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_candidates: int | None = None,
        n_init: int = 1,
        max_iter: int | None = None,
        tol: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(n_clusters, n_jobs, random_state, verbose)
        self.init = init
        self.n_candidates = n_candidates
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol


class Lloyd(_RepeatedLocalSearch):
    """Lloyd's algorithm: give each row to its nearest centre, move the centres, and repeat.

    Args:
        init: The seeding of each start.
        n_candidates: Candidates for each centre of k-means++. None is 2 + ln K.
        n_init: The number of starts. The best is kept, and `runs_` has them all.
        max_iter: The most sweeps of a start. None runs it to convergence.
        tol: End a start once a sweep lowers the SSE by less than this share.
    """

    _method = "lloyd"


class NieKMeans(_RepeatedLocalSearch):
    """Nie's reformulation of k-means, by iterative re-weighting. It takes `Lloyd`'s parameters."""

    _method = "nie"


class HartiganWong(_RepeatedLocalSearch):
    """Hartigan's rule: move one row at a time, wherever that lowers the SSE.

    It takes `Lloyd`'s parameters, and two more.

    Args:
        quick_transfer: After each sweep, move rows between their two best clusters until none
            moves, as R does. False gives the plain sweeps of the Rec-HW paper.
        voronoi: Take a row out of its cluster and give it to the nearest centre, without
            counting how far that centre would then move.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_candidates: int | None = None,
        n_init: int = 1,
        max_iter: int | None = None,
        tol: float = 0.0,
        quick_transfer: bool = True,
        voronoi: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            n_clusters,
            init=init,
            n_candidates=n_candidates,
            n_init=n_init,
            max_iter=max_iter,
            tol=tol,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.quick_transfer = quick_transfer
        self.voronoi = voronoi

    @property
    def _method(self) -> str:
        return "voronoi-hartigan-wong" if self.voronoi else "hartigan-wong"


class RandomSwap(Clusterer):
    """Random Swap: move a random centre to a random row, and keep the change if the SSE falls.

    Args:
        init: The seeding of the first solution.
        n_swaps: The number of trials.
    """

    _method = "random-swap"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "random",
        n_swaps: int = 5000,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(n_clusters, n_jobs, random_state, verbose)
        self.init = init
        self.n_swaps = n_swaps


class GeneticPNN(Clusterer):
    """A genetic algorithm whose crossover merges two parents' 2K centres down to K.

    Args:
        population_size: The number of solutions in a generation.
        n_generations: The number of generations.
        init: The seeding of the first generation.
    """

    _method = "genetic-pnn"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        population_size: int = 10,
        n_generations: int = 20,
        init: Any = "k-means++",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(n_clusters, n_jobs, random_state, verbose)
        self.population_size = population_size
        self.n_generations = n_generations
        self.init = init
