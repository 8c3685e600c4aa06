"""Downloads one public data set, checks its values and writes it as NAME.npz."""

from http.client import HTTPException
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import urlopen

import numpy as np

from rechw.errors import InputError
from rechw.experiments.public_data.layouts import LAYOUTS, Arrays
from rechw.experiments.public_data.sources import Source, values_checksum
from rechw.io.atomic import atomic_write

TIMEOUT_SECONDS = 30


def fetch_source(source: Source, folder: Path, host: str) -> bool:
    """Put `source` into `folder`. Returns False if it was there already, with the right values.

    Raises:
        InputError: If the download fails, or its values are not the listed ones, or a different
            file has that name. Nothing is written or replaced then.
    """
    target = folder / f"{source.name}.npz"
    if target.exists():
        if _checksum_of_file(target) != source.sha256:
            raise InputError(f"{target} exists with other contents; remove it to fetch it again")
        return False
    arrays: dict[str, Any] = _downloaded_arrays(source, host)
    if (checksum := values_checksum(arrays)) != source.sha256:
        raise InputError(
            f"the values from {source.urls(host)[0]} are not the listed ones: their shape is "
            f"{arrays['X'].shape} and their checksum {checksum}, not {source.sha256}"
        )
    with atomic_write(target) as scratch:
        np.savez_compressed(scratch, **arrays)
    return True


def _checksum_of_file(path: Path) -> str | None:
    try:
        with np.load(path) as arrays:
            return values_checksum(arrays)
    except Exception:  # A damaged archive fails in many ways, and all mean the same here.
        return None


def _downloaded_arrays(source: Source, host: str) -> Arrays:
    urls = source.urls(host)
    with TemporaryDirectory() as scratch:
        paths = [Path(scratch) / PurePosixPath(file).name for file in source.files]
        for url, path in zip(urls, paths, strict=True):
            path.write_bytes(_download(url))
        try:
            return LAYOUTS[source.layout](*paths)
        except Exception as error:  # A server may send anything, and each reader has its errors.
            raise InputError(f"cannot read {urls[0]}: {error}") from error


def _download(url: str) -> bytes:
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            return response.read()
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(f"cannot download {url}: {error}") from None
