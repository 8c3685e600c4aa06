"""`rechw fit` and `rechw predict` on a folder of Parquet files or a Zarr array."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from rechw.cli.options import Reading
from rechw.errors import InputError


def is_partitioned(data: Path | str) -> bool:
    """Whether DATA is read in pieces, on a cluster."""
    return data != "" and Path(data).is_dir()


def check_partitioned(data: str, reading: Reading, **unusable: Any) -> None:
    """Refuse what cannot run in pieces, before Dask is imported."""
    from rechw.distributed import require_dask

    if not is_partitioned(data):
        raise InputError(
            f"--scheduler needs a folder of Parquet files or a Zarr array; {data} is not a folder"
        )
    for name, value in {**asdict(reading), **unusable}.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} works on a single file, not on a folder")
    require_dask()
