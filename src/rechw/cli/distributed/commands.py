"""The two commands, from the folder to the printed result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from distributed import KilledWorker

from rechw import distributed
from rechw.cli.distributed import passes
from rechw.cli.distributed.outputs import atomic_folder, check_folder_outputs
from rechw.cli.distributed.pieces import Piece, find_pieces
from rechw.cli.distributed.recipe import Recipe, choose_columns, first_rows, recipe_for
from rechw.cli.loading import tell
from rechw.cli.options import Columns
from rechw.cli.progress import progress_bar
from rechw.cli.search import Search
from rechw.cli.summary import print_assigned, print_summary
from rechw.distributed.blocks import Weightless
from rechw.errors import InputError
from rechw.files.blanks import MISSING
from rechw.files.features import Features, dominance_notices
from rechw.files.table import Table
from rechw.model import Clustering, Model
from rechw.model.assigning import check_none_skipped
from rechw.model.fitting import start_of_fit
from rechw.preprocessing import SCALINGS
from rechw.profiles import Profile, profile
from rechw.result import Array
from rechw.validation import as_choice


@dataclass(frozen=True, eq=False)
class _Condensed(Clustering):
    """A clustering whose rows are stand-ins, and whose profile is that of all the data."""

    tally: passes.Tally = field(kw_only=True)

    @cached_property
    def profile(self) -> Profile:
        rows, weights, labels = self.tally.stand_ins
        original, scaled = np.hsplit(rows, 2)
        found = profile(
            original,
            labels,
            len(self.result.centers),
            columns=self.features.names,
            sample_weight=weights,
            clustered=scaled,
            centers=self.result.centers,
        )
        return replace(found, sizes=self.tally.sizes)


def fit(
    data: Path,
    k: int | None,
    columns: Columns,
    search: Search,
    *,
    output: Path | None,
    save: Path | None,
    as_json: bool,
    seed: int,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    if search.method != "kmeans":
        raise InputError(
            f"--method {search.method} needs its rows in memory; a folder takes only kmeans"
        )
    as_choice(columns.missing, "way to treat missing cells", MISSING)
    scale = as_choice(columns.scale or "none", "scaling", SCALINGS)
    check_folder_outputs(data, output, save, search.init)
    init, pieces = search.start(), find_pieces(data)
    sample, notices = first_rows(pieces), list[str]()
    if isinstance(init, Model):
        init.check_refit(columns.columns, columns.scale)
        columns = replace(columns, columns=_model_columns(init, sample))
    recipe, skipped = choose_columns(sample, pieces, columns, notices)
    if isinstance(init, Model):
        check_none_skipped(columns.columns or [], skipped)
    tell(notices)

    with atomic_folder(output, pieces) as folder:
        with progress_bar("Clustering") as update, _cluster(scheduler, jobs):
            update(0.0)
            if columns.missing == "mean":
                recipe = passes.with_means(recipe, pieces)
            if isinstance(init, Model):
                recipe = replace(recipe, scaling=init.scaling)
            else:
                recipe = passes.with_scaling(recipe, pieces, scale)
            features = _described(sample, recipe, skipped)
            k, init = start_of_fit(features, k, init)
            X, weights = recipe.lazy(pieces)
            options = {**search.options(), "init": init}
            del options["method"]
            result = distributed.fit(
                X,
                k,
                sample_weight=weights,
                random_state=seed,
                n_jobs=jobs,
                progress=update,
                **options,
            )
            tally = passes.assign(recipe, pieces, result.centers, folder)
        # Unconverged, so that nothing tries to prove the stand-ins optimal.
        condensed = replace(result, labels=tally.stand_ins.labels, converged=False)
        clustering = _Condensed(data, features, condensed, tally=tally)
        if save:
            clustering.model.save(save)

    counts = _counts(tally, pieces)
    if columns.scale is None and features.scaling.method == "none":
        tell(dominance_notices(np.outer([-1, 1], clustering.profile.spread), recipe.names))
    tell(f"Wrote {path}" for path in (output, save) if path)
    facts = {**counts, "converged": result.converged, "method": search.method, "seed": seed}
    print_summary(clustering, as_json, **facts)


def predict(
    model: Path,
    data: Path,
    *,
    output: Path | None,
    as_json: bool,
    missing: str,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    as_choice(missing, "way to treat missing cells", MISSING)
    check_folder_outputs(data, output)
    fitted, pieces = Model.load(model), find_pieces(data)
    sample = first_rows(pieces)
    recipe = recipe_for(sample, _model_columns(fitted, sample), None, missing)
    recipe = replace(recipe, fill=fitted.means, scaling=fitted.scaling)
    with atomic_folder(output, pieces) as folder, _cluster(scheduler, jobs):
        tally = passes.assign(recipe, pieces, fitted.centers, folder)
        if not tally.sizes.any():
            raise InputError(f"every row of {data} has a blank cell")
    counts = _counts(tally, pieces)
    tell([f"Wrote {output}"] if output else [])
    n_read = counts["n_rows"] + counts["n_dropped"]
    print_assigned(tally.sizes, n_read, tally.sse, as_json, columns=recipe.names)


def _model_columns(model: Model, sample: Table) -> list[str]:
    names = model.matching_columns(sample)
    tell(model.matching_notices(sample))
    return names


def _described(sample: Table, recipe: Recipe, skipped: dict[str, str]) -> Features:
    """What the columns are, with none of the rows."""
    assert recipe.scaling is not None
    X: Array = np.empty((0, len(recipe.names)))
    return Features(
        sample, recipe.names, X, np.empty(0, bool), recipe.scaling, None, None, skipped, []
    )


def _counts(tally: passes.Tally, pieces: list[Piece]) -> dict[str, Any]:
    n_rows = int(tally.sizes.sum())
    n_dropped = sum(piece.n_rows for piece in pieces) - n_rows
    if n_dropped:
        tell([f"Rows left out for a blank cell: {n_dropped:,}"])
    if tally.n_filled:
        tell([f"Cells filled in with the column's mean: {tally.n_filled:,}"])
    return {"n_rows": n_rows, "n_dropped": n_dropped, "sizes": tally.sizes}


@contextmanager
def _cluster(scheduler: str | None, jobs: int | None) -> Iterator[None]:
    try:
        with distributed.cluster(scheduler, n_workers=jobs):
            yield
    except Weightless:
        raise InputError("every row has a blank cell or a weight of zero") from None
    except KilledWorker:
        raise InputError(
            "several workers died on the same piece, most likely for lack of memory; "
            "fewer workers (--jobs) have more memory each"
        ) from None
