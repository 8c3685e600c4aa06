"""pandas and polars frames."""

import sys
from typing import Any

import numpy as np
import polars as pl

from rechw.forks import delaying_forks
from rechw.io.capacity import require_polars
from rechw.io.table import Table


def is_pandas(data: Any) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def table_of_frame(data: Any) -> Table:
    require_polars()
    if not is_pandas(data):
        frame = data.collect() if isinstance(data, pl.LazyFrame) else data
        return Table("the table", frame, frame.columns)
    columns = {str(i): _from_pandas(cells) for i, (_, cells) in enumerate(data.items())}
    return Table("the table", pl.DataFrame(columns), [str(name) for name in data.columns])


def _from_pandas(cells: Any) -> pl.Series:
    """polars' own conversion refuses a column of numbers with one "n/a", and some time zones."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        return pl.Series(cells.to_numpy())
    if cells.dtype.kind in "mM":
        return pl.Series(cells.to_numpy(f"{cells.dtype.kind}8[us]"))
    if cells.dtype.kind in "iuf":
        return pl.Series(cells.to_numpy(float, na_value=np.nan))
    known = cells.dropna()
    if len(known) and isinstance(known.iloc[0], list | tuple | np.ndarray):
        with delaying_forks():
            import pyarrow as pa

        try:
            return pl.Series(pa.array(cells, from_pandas=True))
        except pa.ArrowException:
            pass  # Lists of several types are text, like any other object.
    text = pl.Series(cells.astype(str).where(cells.notna(), "").tolist(), dtype=pl.String)
    is_category = cells.dtype.name.startswith(("category", "period"))
    return text.replace("", None).cast(pl.Categorical) if is_category else text
