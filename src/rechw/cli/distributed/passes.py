"""The passes around a fit: column statistics before it, and the profile and output after it.

Each piece is condensed to a few stand-in rows with its weight, means and variances. The code that
scales and profiles a table in memory then gives exact results from those.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import dask
import numpy as np

from rechw.assign import Assigner
from rechw.blas import single_threaded_blas
from rechw.cli.distributed.pieces import Piece
from rechw.cli.distributed.recipe import Recipe, over_pieces
from rechw.distributed.blocks import FAN_IN, Weightless
from rechw.errors import InputError
from rechw.files.writing import NO_CLUSTER
from rechw.preprocessing import fit_scaling
from rechw.profiles import profile
from rechw.result import Array
from rechw.validation import as_matrix
from rechw.workers import Workers, row_blocks


class StandIns(NamedTuple):
    rows: Array
    weights: Array
    labels: Array


class Tally(NamedTuple):
    """The stand-ins have the original columns and then the scaled ones."""

    sizes: Array
    sse: float
    n_filled: int
    stand_ins: StandIns


def with_means(recipe: Recipe, pieces: list[Piece]) -> Recipe:
    sums, masses = _reduce(partial(_known_sums, recipe), sum, pieces)
    if not masses.all():
        name = recipe.names[np.argmin(masses)]
        raise InputError(f"column {name!r} has no numbers to take the mean of")
    return replace(recipe, fill=sums / masses)


def with_scaling(recipe: Recipe, pieces: list[Piece], method: str) -> Recipe:
    rows, weights = np.zeros((1, len(recipe.names))), np.ones(1)
    if method not in ("none", "unit"):
        shrink = _condensed if method == "standard" else _extremes
        rows, weights, _ = _reduce(
            partial(_column_stand_ins, recipe, shrink), lambda parts: shrink(_joined(parts)), pieces
        )
        if not len(rows):
            raise Weightless
    return replace(recipe, scaling=fit_scaling(rows, method, sample_weight=weights))


def assign(recipe: Recipe, pieces: list[Piece], centers: Array, folder: Path | None) -> Tally:
    """Give each row its cluster, and write it into `folder` if there is one."""
    return _reduce(partial(_assign, recipe, centers, folder), _total, pieces)


def _reduce(task: Callable[[Piece], Any], merge: Callable[..., Any], pieces: list[Piece]) -> Any:
    nodes, branch = over_pieces(task, pieces), dask.delayed(merge, pure=False)
    while len(nodes) > 1:
        nodes = [branch(nodes[group]) for group in row_blocks(len(nodes), FAN_IN)]
    return nodes[0].compute()


def _known_sums(recipe: Recipe, piece: Piece) -> Array:
    X, weights, *_ = recipe.read(piece)
    with single_threaded_blas():
        return np.array([weights @ np.nan_to_num(X), weights @ np.isfinite(X)])


def _column_stand_ins(recipe: Recipe, shrink: Callable[..., StandIns], piece: Piece) -> StandIns:
    X, weights, *_ = recipe.read(piece)
    return shrink(StandIns(X, weights, np.zeros(len(X), np.int32)))


def _assign(recipe: Recipe, centers: Array, folder: Path | None, piece: Piece) -> Tally:
    X, weights, kept, n_filled = recipe.read(piece)
    scaled = as_matrix(recipe.scaled(X))
    labels, squares = Assigner(centers).nearest(scaled, Workers(1))
    if folder:
        distances = np.where(kept, np.sqrt(squares), np.nan)
        piece.write(folder, np.where(kept, labels, NO_CLUSTER).astype(np.int32), distances)
    return Tally(
        np.bincount(labels[kept], minlength=len(centers)),
        float(np.sum(weights * squares)),
        n_filled,
        _condensed(StandIns(np.hstack([X, scaled]), weights, labels)),
    )


def _total(tallies: list[Tally]) -> Tally:
    sizes, sses, fills, stand_ins = zip(*tallies, strict=True)
    return Tally(np.sum(sizes, axis=0), sum(sses), sum(fills), _condensed(_joined(stand_ins)))


def _joined(parts: Any) -> StandIns:
    return StandIns(*map(np.concatenate, zip(*parts, strict=True)))


def _condensed(group: StandIns) -> StandIns:
    """Two rows a cluster, one standard deviation either side of its mean."""
    if not group.weights.any():
        return StandIns(*(field[:0] for field in group))
    found = profile(group.rows, group.labels, sample_weight=group.weights)
    held = np.flatnonzero(found.shares).astype(np.int32)
    means, spreads = found.centers[held], found.spreads[held]
    halves = found.shares[held] * group.weights.sum() / 2
    return StandIns(np.r_[means - spreads, means + spreads], np.tile(halves, 2), np.tile(held, 2))


def _extremes(group: StandIns) -> StandIns:
    """Two rows: each column's least and greatest."""
    rows = group.rows[group.weights > 0]
    if len(rows):
        rows = np.array([rows.min(axis=0), rows.max(axis=0)])
    return StandIns(rows, np.ones(len(rows)), np.zeros(len(rows), np.int32))
