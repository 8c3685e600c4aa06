"""Many wide centres in 8 bits, which propose the nearest several times faster than float32."""

from functools import cache
from typing import Any

import numpy as np

from rechw._numba.byte_products import PANEL, TILE_ROWS, usable_instruction_sets
from rechw.kernels.quantized import Codes, Panels, list_lowest_scores, multiply_tile, quantize
from rechw.result import Array

# Beyond this many columns, a sum of products could overflow 32 bits.
MAX_COLUMNS = 2**15


@cache
def checked_instruction_set() -> Any:
    """The fastest instruction set whose sums equal NumPy's, or None if there is none."""
    return next(filter(gives_exact_sums, usable_instruction_sets()), None)


def gives_exact_sums(instructions: Any) -> bool:
    rng, limit = np.random.default_rng(0), instructions.row_limit
    rows = rng.integers(-limit, limit + 1, (TILE_ROWS, 36))
    centers = rng.integers(-127, 128, (PANEL, 36))
    # Where sums would saturate.
    rows[0], rows[1], centers[0], centers[1] = limit, -limit, 127, -127
    codes = (rows + instructions.row_offset).astype(np.uint8)
    out = np.empty((TILE_ROWS, PANEL), np.float32)
    multiply_tile(
        instructions, codes, _in_panels(centers.astype(np.int8), instructions.row_offset), out
    )
    return np.array_equal(out, rows @ centers.T)


def _in_panels(codes: Array, row_offset: int) -> Array:
    """(C, W) int8 centres, laid out for `tile_products`. The sums start by undoing the offset."""
    n_panels, width = len(codes) // PANEL, codes.shape[1]
    size = n_panels * (4 + width) * PANEL
    block = np.empty(size + 64, np.uint8)
    start = -block.ctypes.data % 64
    words = block[start : start + size].view(np.int32).reshape(n_panels, -1, PANEL)
    words[:, 0] = -row_offset * codes.sum(axis=1, dtype=np.int32).reshape(n_panels, PANEL)
    words[:, 1:] = codes.view(np.int32).reshape(n_panels, PANEL, -1).transpose(0, 2, 1)
    return words.view(np.uint8).reshape(n_panels, 4 + width, PANEL)


def _encoded(rows: Array, squares: Array, limit: int, offset: int, multiple: int) -> Codes:
    shape = -(-len(rows) // multiple) * multiple, -(-rows.shape[1] // 4) * 4
    codes = Codes(np.zeros(shape, np.uint8), np.zeros(shape[0]), np.zeros(shape[0]), squares)
    quantize(rows, limit, offset, codes)
    return codes


class QuantizedCenters:
    """Float32 centres with their squared lengths, and those plus any bias."""

    def __init__(self, instructions: Any, centers: Array, squares: Array, biased: Array) -> None:
        self._instructions, k = instructions, len(centers)
        codes, scales, losses, _ = _encoded(centers, squares, 127, 0, PANEL)
        factors, lengths = np.zeros((2, len(codes)), np.float32)
        padded_squares = np.full(len(codes), np.inf, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            factors[:k], lengths[:k], padded_squares[:k] = (
                -2 * scales[:k],
                np.sqrt(squares) + losses[:k],
                biased[:k],
            )
            # The most that rounding has moved any centre, over its length.
            self._loss = float((losses[:k] / lengths[:k]).max())
        self.is_usable = bool(np.isfinite(padded_squares[:k]).all())
        panels = _in_panels(codes.view(np.int8), instructions.row_offset)
        self._panels = Panels(panels, factors, padded_squares, lengths)
        self._product_work = centers.size / 55
        self._candidate_work = 40 + centers.shape[1] / 4
        self._n_rows = self._added_work = 0.0

    @property
    def saves_time(self) -> bool:
        """False once the rows so far have left so many candidates that float32 would be quicker.

        That is so where a few directions hold most of the rows' lengths, as in photographs.
        """
        return self._n_rows < PANEL or self._added_work < 0.7 * self._n_rows * self._product_work

    def record(self, limits: Array, best: Array, n_unsettled: int) -> None:
        """Note what bounded `candidates` gave, and how many of those rows went on to float32."""
        some = slice(None, None, 8)
        n_rivals = (best[some, 1:] <= limits[some, None]).sum(axis=1).mean() * len(best)
        self._added_work += n_rivals * self._candidate_work + n_unsettled * self._product_work
        self._n_rows += len(best)

    def candidates(
        self, rows: Array, squares: Array, count: int, is_bounded: bool
    ) -> tuple[Array, Array, Array]:
        """`limits`, `best` and `lists` of `list_lowest_scores`, for rows in the centres' units."""
        instructions = self._instructions
        codes = _encoded(rows, squares, instructions.row_limit, instructions.row_offset, TILE_ROWS)
        limits, best = np.full(len(rows), np.inf), np.full((len(rows), count), np.inf)
        lists, tile = np.zeros(best.shape, np.int32), np.empty((TILE_ROWS, PANEL), np.float32)
        errors, losses = np.zeros(len(rows)), codes.losses[: len(rows)]
        if is_bounded:
            errors = 2 * (losses + self._loss * (np.sqrt(squares) + losses))
        list_lowest_scores(instructions, codes, self._panels, errors, tile, limits, best, lists)
        return limits, best, lists
