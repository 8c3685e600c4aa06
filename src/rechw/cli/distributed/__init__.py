"""`rechw fit` and `rechw predict` on a folder of Parquet files or a Zarr array."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from rechw.cli.options import Reading
from rechw.errors import InputError


def is_partitioned(data: Path | str) -> bool:
    """Whether DATA is read in pieces, on a cluster."""
    return data != "" and Path(data).is_dir()


def fit_partitioned(
    data: Path, *, reading: Reading, plot: Path | None, report: Path | None, **options: Any
) -> None:
    """Do all of `rechw fit`. `options` are the command's other parameters, by their names."""
    _check(data, reading, plot=plot, report=report, truth=options["columns"].truth)
    if (method := options["search"].method) != "kmeans":
        raise InputError(f"--method {method} needs its rows in memory; a folder takes only kmeans")
    from rechw.cli.distributed.commands import fit

    fit(data, **options)


def predict_partitioned(model: Path, data: Path, *, reading: Reading, **options: Any) -> None:
    """Do all of `rechw predict`. `options` are the command's other parameters, by their names."""
    _check(data, reading)
    from rechw.cli.distributed.commands import predict

    predict(model, data, **options)


def _check(data: Path, reading: Reading, **unusable: Any) -> None:
    from rechw.distributed import require_dask

    if not data.is_dir():
        raise InputError(
            f"--scheduler needs a folder of Parquet files or a Zarr array; {data} is not a folder"
        )
    for name, value in {**asdict(reading), **unusable}.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} works on a single file, not on a folder")
    require_dask()
