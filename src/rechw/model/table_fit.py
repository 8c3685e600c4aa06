"""Clusters a table: what `rechw fit` does, for Python."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rechw import distributed
from rechw.analysis.workloads import require_same_unit, size_options
from rechw.api.function import kmeans
from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.io.atomic import Location
from rechw.io.reading import READING_OPTIONS, as_table, is_folder
from rechw.model.clustering import Clustering
from rechw.model.model import Model, NewNames, checked_names, open_pieces
from rechw.model.refitting import matched, refit_options
from rechw.model.table_assignment import Assignment
from rechw.result import Result
from rechw.sphere import KM2_PER_COST
from rechw.tables.encoder import TableEncoder
from rechw.tables.features import Features, scaled_centers, select_features
from rechw.tables.names import Names
from rechw.tables.planning import Preparations

if TYPE_CHECKING:
    from rechw.choosing import KChoice
    from rechw.tables.piecewise import FolderFeatures


def cluster_table(
    data: Any,
    k: int | None = None,
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    weights: str | None = None,
    truth: str | Location | None = None,
    text: str | None = None,
    coordinates: Names | None = None,
    missing: str | None = None,
    totals: str = "auto",
    scale: str | None = None,
    prepare: Preparations | None = None,
    names: NewNames | None = None,
    init: Any = None,
    random_state: Any = 0,
    before_fit: Callable[["Features | FolderFeatures"], None] | None = None,
    **options: Any,
) -> Clustering:
    """Cluster the rows of a table by its numbers, categories and dates, or by its text.

    Args:
        data: A pandas or polars frame, a matrix, a file, or what `read_table` returns. A folder of
            Parquet files or a Zarr array is read in pieces, on the current Dask client or threads.
        k: The number of clusters. By default that of `init`, or what `choose_k` suggests.
        columns: The features: names, positions from 1, ranges such as "age-spend", and patterns
            such as "Mnt*". By default all but identifiers, free text and mostly blank ones.
        exclude: Columns that are not features. They still describe the clusters.
        weights: The column of row weights. A refit takes the model's, unless it is excluded.
        truth: A column or file of true labels, which is then not a feature.
        text: A column of free text, which is clustered by TF-IDF and cosine. Beside `columns` or a
            column of vectors, it only describes the clusters.
        coordinates: The columns of latitude and longitude, which are then clustered on the sphere.
            Columns so named need no naming if they are the only features, or sizes are limited.
        missing: What a blank cell does: "auto" (the default) takes the column's median and leaves
            out what is mostly blank; "error", "drop" its row, or take the column's "mean".
        totals: Rows that sum others: "drop" them, "keep" them, or with "auto" drop those that are
            labelled as totals and refuse the rest.
        scale: "auto" (the default) prepares each column by its kind. "none", "standard", "minmax",
            "max" and "unit" take only the numbers, and treat them alike.
        prepare: Overrides "auto" for some columns, as in {"zip": "category"}: "number", "log",
            "raw", "category", "date", "day-first" or "month-first".
        names: Of the clusters: all in order, or some as {0: "Regulars"}.
        init: A seeding's name, a table of centres in original units, or a `Model`. A model
            also gives the columns, the scaling and the objective. The fit stays near it, and its
            clusters keep their numbers and names.
        random_state: Fixed by default, as the command's is.
        before_fit: Called with the features once the columns are chosen, before the long work.
        **options: Those of `read_table`, and those of `rechw.kmeans`, such as `metric`, `trim`,
            `max_size`, `balance` and `effort`.
    """
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    earlier = init if isinstance(init, Model) else None
    options["random_state"] = random_state
    has_own_limits = bool(size_options(options))
    if earlier:
        options = refit_options(earlier, options, is_in_memory=not is_folder(data))
    choices: dict[str, Any] = {"columns": columns, "exclude": exclude, "weights": weights}
    choices |= {"truth": truth, "text": text, "missing": missing, "totals": totals}
    choices |= {"scale": scale, "prepare": prepare, "metric": options.get("metric")}
    choices |= {"encoder": earlier and earlier.encoder, "coordinates": coordinates}
    choices["earlier_weights"] = earlier and earlier.weights_column
    for name in size_options(options):
        if is_folder(data):
            raise InputError(f"{name} needs the rows in memory, and cannot be used on a folder")
        if k is None and isinstance(init, str | None):
            raise InputError(f"{name} needs the number of clusters; give K too")
        choices["finds_places"] = "always"

    features: Features | FolderFeatures
    if is_folder(data):
        features = open_pieces(data, reading, **choices)
    elif earlier:
        features = earlier.read(data, reading, lambda table: select_features(table, **choices))
    else:
        features = select_features(as_table(data, **reading), **choices)
    is_weighted = features.weights_column is not None
    if earlier and not has_own_limits:
        require_same_unit(earlier.size_options, earlier.was_weighted, is_weighted)
    if isinstance(features, Features):
        options.setdefault("metric", features.usual_metric)
    k, _ = _with_start(features.encoder, k, init, options)
    if k and isinstance(features, Features) and k > features.X.shape[0]:
        raise InputError(f"K is {k:,}, but there are only {features.X.shape[0]:,} rows to cluster")
    if k and names is not None:
        checked_names(names, k)
    if before_fit:
        before_fit(features)

    if not isinstance(features, Features):
        features = _with_statistics(features, options)
    k, options = _with_start(features.encoder, k, init, options)
    running = {"random_state": random_state, "n_jobs": options.get("n_jobs")}
    choice = None
    if k is None:
        choice = _choose(_in_memory(features), options.get("metric"), running)
        k = choice.suggested
    result = _fit(features, k, options)

    model, kept = Model.of_fit(features.encoder, result, options), None
    model = replace(model, was_weighted=is_weighted, weights_column=features.weights_column)
    if model.is_on_sphere:
        result = _in_square_km(result)
    given = {name: value for name, value in reading.items() if value is not None}
    model = replace(model, reading=given)
    if earlier:
        X = _in_memory(features).scaled
        result, kept = matched(result, earlier, model, X, running["n_jobs"])
        model = replace(model, centers=result.centers, prices=result.prices)
        model = replace(model, reading={**earlier.reading, **given})
        # A compass name would be wrong for a territory that has moved.
        if earlier.has_own_names or not model.is_on_sphere:
            model = replace(model, names=earlier.names, has_own_names=earlier.has_own_names)
    clustering = Clustering(
        _rows(data, features, model, result, options), result, choice, kept, running
    )
    return clustering if names is None else clustering.renamed(names)


def _in_square_km(result: Result) -> Result:
    history = tuple(step._replace(inertia=KM2_PER_COST * step.inertia) for step in result.history)
    return replace(result, inertia=KM2_PER_COST * result.inertia, history=history)


def _in_memory(features: "Features | FolderFeatures") -> Features:
    return features if isinstance(features, Features) else features.sampled


def _choose(features: Features, metric: str | None, running: dict[str, Any]) -> "KChoice":
    with delaying_forks():
        from rechw.choosing.choice import choose_for

    return choose_for(features, metric=metric, **running)


def _with_statistics(features: "FolderFeatures", options: dict[str, Any]) -> "FolderFeatures":
    """The passes that a folder needs before its fit, after the refusals that need none."""
    with delaying_forks():
        from rechw.tables.piecewise import learn_statistics

    if (method := options.pop("method", "kmeans")) != "kmeans":
        raise InputError(
            f"the method {method} needs its rows in memory; a folder takes only kmeans"
        )
    if options.get("trim"):
        raise InputError("trim needs the rows in memory, and cannot be used on a folder")
    return learn_statistics(features)


def _fit(features: "Features | FolderFeatures", k: int, options: dict[str, Any]) -> Result:
    """The one place where a table's rows and options go to the engine."""
    if isinstance(features, Features):
        return kmeans(features.scaled, k, sample_weight=features.weights, **options)
    with delaying_forks():
        from rechw.distributed.blocks import Weightless

    X, weights = features.lazy()
    try:
        return distributed.fit(X, k, sample_weight=weights, **options)
    except Weightless:
        raise InputError("every row has a blank cell or a weight of zero") from None


def _rows(
    data: Any,
    features: "Features | FolderFeatures",
    model: Model,
    result: Result,
    options: dict[str, Any],
) -> Any:
    if isinstance(features, Features):
        return Assignment(data, features, model, options.get("n_jobs"), result.labels)
    with delaying_forks():
        from rechw.model.folder_assignment import FolderAssignment

    return FolderAssignment(features, model)


def _with_start(
    encoder: TableEncoder, k: int | None, init: Any, options: dict[str, Any]
) -> tuple[int | None, dict[str, Any]]:
    """K, and the options with `init` as `kmeans` takes it: a model or a table as scaled centres."""
    if isinstance(init, str | None):
        return k, options if init is None else {**options, "init": init}
    centers = init.centers if isinstance(init, Model) else scaled_centers(encoder, init)
    if k not in (None, len(centers)):
        raise InputError(f"the start has {len(centers)} centres, but K is {k}")
    return len(centers), {**options, "init": centers}
