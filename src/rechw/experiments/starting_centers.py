"""The two kinds of `init` that a comparison adds: the true centres, and the caller's seeding."""

from collections.abc import Mapping
from typing import Any

from rechw.errors import InputError
from rechw.experiments.dataset import Dataset
from rechw.experiments.user_code import call, imported, is_import_path, name_of
from rechw.validation import as_matrix

TRUE_CENTERS = "truth"


def custom_seeding(options: Mapping[str, Any]) -> Any:
    """The function that the option `init` is, or names by its import path. Otherwise None."""
    init: Any = options.get("init")
    if is_import_path(init) and not callable(init := imported(init)):
        raise InputError(f"init={options['init']} is not a function")
    return init if callable(init) else None


def with_starting_centers(options: Mapping[str, Any], data: Dataset, seed: int) -> dict[str, Any]:
    """`options`, with `init="truth"` or a custom seeding replaced by its (K, D) centres."""
    if isinstance(options.get("init"), str) and options["init"] == TRUE_CENTERS:
        return {**options, "init": data.true_centers()}
    if (seeding := custom_seeding(options)) is None:
        return dict(options)
    returned = call(seeding, data.X.copy(), data.k, seed, data.weights)
    # scikit-learn's kmeans_plusplus returns the centres and their row numbers.
    centers = returned[0] if isinstance(returned, tuple) and returned else returned
    if centers is None:
        raise InputError(f"the seeding {name_of(seeding)} returned None instead of centres")
    return {**options, "init": as_matrix(centers, f"what the seeding {name_of(seeding)} returned")}
