"""`rechw fit` and `rechw predict` on a folder of Parquet files or a Zarr array."""

from pathlib import Path
from typing import Any


def is_partitioned(data: Path | str) -> bool:
    """Whether DATA is read in blocks, on a cluster. Imports nothing."""
    return Path(data).is_dir()


def fit_partitioned(data: Path, k: int, *, scheduler: str | None, **options: Any) -> None:
    """Do all of `rechw fit`. `options` are the command's other parameters, by their names."""
    raise NotImplementedError


def predict_partitioned(model: Path, data: Path, *, scheduler: str | None, **options: Any) -> None:
    """Do all of `rechw predict`. `options` are the command's other parameters, by their names."""
    raise NotImplementedError
