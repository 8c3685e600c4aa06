"""Turns what callers pass into the few array forms that the kernels accept, or says why not."""

import sys
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from rechw.errors import InputError, NotNumericError
from rechw.limits import require_memory
from rechw.result import Array
from rechw.workers import Workers, row_blocks

# A C-ordered float32 or float64 array, or a SciPy CSR array without duplicate entries. Where a
# function says so, also a compact array.
Matrix = Any

MAX_ROWS = 2**31 - 1

# Vectors are often stored in these types, all of whose values float32 holds exactly.
_COMPACT_DTYPES = np.dtype(np.uint8), np.dtype(np.int8), np.dtype(np.float16)
# With fewer columns, the search needs more memory for each row than a copy would.
_LEAST_COMPACT_COLUMNS = 33


def is_compact(X: Matrix) -> bool:
    """Whether X is an array of many columns of uint8, int8 or float16."""
    return X.dtype in _COMPACT_DTYPES and X.shape[1] >= _LEAST_COMPACT_COLUMNS and not is_sparse(X)


def as_floats(rows: Matrix) -> Matrix:
    """Compact rows as a float32 copy, and others as they are."""
    return read_only(rows.astype(np.float32)) if is_compact(rows) else rows


def result_dtype(X: Matrix) -> np.dtype:
    """Of the centres and distances for X: float32 for float32, and otherwise float64."""
    return np.dtype(np.float32 if X.dtype.kind == "f" and X.dtype.itemsize == 4 else np.float64)


def is_sparse(X: Any) -> bool:
    # Importing SciPy takes longer than most fits, and sparse input has already loaded it.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(X)


def as_matrix(X: Any, name: str = "X", n_jobs: int | None = 1, compact: bool = False) -> Matrix:
    """X as a finite `Matrix`. One already is not copied, nor, if asked, is a compact array."""
    if "numpy.ma" in sys.modules and np.ma.is_masked(X):
        raise InputError(f"{name} has masked values; fill or drop them first")
    matrix = X if is_sparse(X) else _numbers(X, name)
    if matrix.ndim != 2:
        raise InputError(
            f"{name} must be a 2-D table with one row for each point; got shape {matrix.shape}. "
            "Reshape your data with .reshape(-1, 1) if it is a single column"
        )
    if 0 in matrix.shape:
        missing, unit = ("rows", "sample") if matrix.shape[0] == 0 else ("columns", "feature")
        raise InputError(
            f"{name} has no {missing}: 0 {unit}(s) (shape={matrix.shape}) "
            "while a minimum of 1 is required."
        )
    if matrix.shape[0] > MAX_ROWS:
        raise InputError(f"{name} has {matrix.shape[0]:,} rows; the limit is {MAX_ROWS:,}")
    if matrix.dtype.kind == "c":
        raise InputError(f"Complex data not supported in {name}")
    dtype = matrix.dtype if compact and is_compact(matrix) else result_dtype(matrix)
    if is_sparse(matrix):
        return _finite_csr(matrix, dtype, name)
    if matrix.dtype != dtype or not (matrix.flags.c_contiguous and matrix.flags.aligned):
        require_memory(matrix.size * dtype.itemsize, f"A {dtype} copy of {name}")
        matrix = np.array(matrix, dtype, order="C")

    blocks = row_blocks(len(matrix), 2**19 // matrix.shape[1])
    with Workers(n_jobs, work=matrix.nbytes / 10) as workers:
        are_finite = workers.map(lambda block: np.isfinite(matrix[block]).all(), blocks)
    if not all(are_finite):
        block = blocks[np.argmin(are_finite)]
        row, column = np.argwhere(~np.isfinite(matrix[block]))[0] + (block.start, 0)
        raise _not_finite(name, matrix[row, column], row, column)
    return read_only(matrix)


def read_only(array: Array) -> Array:
    """A view that protects the caller's data, and gives Numba one array type to compile for."""
    view = array.view()
    view.flags.writeable = False
    return view


def _numbers(values: Any, name: str) -> Array:
    try:
        array = np.asarray(values)
        if array.dtype.kind in "mM":
            raise ValueError("dates and durations need converting first")
        return array if array.dtype.kind in "biufc" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise NotNumericError(f"{name} must hold only numbers: {error}") from None


def _finite_csr(X: Any, dtype: np.dtype, name: str) -> Matrix:
    matrix = sys.modules["scipy.sparse"].csr_array(X, dtype=dtype)
    try:
        matrix.check_format()
    except ValueError as error:
        raise InputError(f"{name} is a damaged sparse matrix: {error}") from None
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    if not np.isfinite(matrix.data).all():
        entry = np.argmin(np.isfinite(matrix.data))
        row = np.searchsorted(matrix.indptr, entry, side="right") - 1
        raise _not_finite(name, matrix.data[entry], row, matrix.indices[entry])
    return matrix


def _not_finite(name: str, value: float, row: Any, column: Any) -> InputError:
    kind = "NaN" if np.isnan(value) else "infinity"
    return InputError(f"{name} contains {kind} at row {row}, column {column} (counting from 0)")


def as_weights(sample_weight: Any, n_rows: int) -> Array:
    """(N,) float64 weights: finite, none negative and not all zero. None means all ones."""
    weights = _numbers(1.0 if sample_weight is None else sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,) or weights.dtype.kind == "c":
        raise InputError(
            f"sample_weight must have one real value for each of the {n_rows} rows; "
            f"got shape {weights.shape}"
        )
    weights = np.ascontiguousarray(weights, np.float64)
    if sample_weight is not None:
        usable = np.isfinite(weights) & (weights >= 0)
        if not usable.all():
            row = np.argmin(usable)
            raise InputError(
                f"sample_weight must be finite and not negative; row {row} has {weights[row]}"
            )
        if not weights.any():
            raise InputError("sample_weight is zero for every row; at least one must be positive")
    return read_only(weights)


def as_count(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}")
    return int(value)


def as_amount(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise InputError(f"{name} must be a finite number of at least 0; got {value!r}")
    return float(value)


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
    return value


def as_cluster_count(k: Any, n_rows: int) -> int:
    k = as_count(k, "the number of clusters (n_clusters)")
    if k > n_rows:
        raise InputError(f"more clusters than rows: n_samples={n_rows} should be >= n_clusters={k}")
    return k


def as_generator(random_state: Any) -> np.random.Generator:
    """None draws from NumPy's global state, which `np.random.seed` fixes, as in scikit-learn."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random_state = (random_state or np.random).randint(2**31 - 1)
    return np.random.default_rng(as_count(random_state, "random_state", least=0))
