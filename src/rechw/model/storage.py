"""The model file: one JSON object with a version and a checksum. Loading it runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from rechw.errors import InputError
from rechw.files.atomic import Location, atomic_write
from rechw.limits import require_memory
from rechw.preprocessing import SCALINGS, Scaling
from rechw.result import Array
from rechw.validation import as_choice, as_count

FORMAT = "rechw-model"
VERSION = 1
# Parsed JSON takes up to this many times its text.
MEMORY_PER_BYTE = 32


def write_fields(path: Location, fields: dict[str, Any]) -> None:
    """Store the fields of a `Model`."""
    scaling = fields["scaling"]
    body = {
        "columns": list(fields["columns"]),
        "unnamed_width": fields["unnamed_width"],
        "dtype": fields["centers"].dtype.name,
        "centers": fields["centers"].tolist(),
        "means": fields["means"].tolist(),
        "scaling": scaling.method,
        "offset": scaling.offset.tolist(),
        "scale": scaling.scale.tolist(),
    }
    document = {"format": FORMAT, "version": VERSION, "sha256": checksum(body), "model": body}
    with atomic_write(path) as scratch:
        scratch.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="ascii")


def checksum(body: Any) -> str:
    """Of the values and not the bytes, so that new line ends or indentation do no harm."""
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def is_model_file(path: Location) -> bool:
    with Path(path).open("rb") as stream:
        return FORMAT.encode() in stream.read(256)


def read_fields(path: Location) -> dict[str, Any]:
    """The fields of a `Model`, each of them checked."""
    if not Path(path).is_file():
        raise InputError(f"there is no model file {path}")
    if not is_model_file(path):
        raise InputError(f"{path} is not a rechw model; `rechw fit --save` writes one")
    require_memory(MEMORY_PER_BYTE * Path(path).stat().st_size, f"Loading {path}")
    try:
        document = json.loads(Path(path).read_bytes())
        as_choice(document["format"], "format", [FORMAT])
        version = as_count(document["version"], "the version")
        if version <= VERSION:
            if document["sha256"] != checksum(document["model"]):
                raise ValueError("its checksum does not match")
            return _fields(document["model"])
    except KeyError as error:
        raise InputError(f"the model {path} is damaged: it has no {error}") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"the model {path} is damaged: {str(error)[:200]}") from None
    raise InputError(
        f"the model {path} has format version {version}, and this rechw reads up to {VERSION}; "
        "upgrade rechw"
    )


def _fields(body: Any) -> dict[str, Any]:
    columns = body["columns"]
    if not (isinstance(columns, list) and columns and all(isinstance(c, str) for c in columns)):
        raise ValueError("its columns are not a list of names")
    if len(set(columns)) < len(columns):
        raise ValueError("its column names repeat")
    width = len(columns)
    means, offset, scale = (_numbers(body[key], width, key) for key in ("means", "offset", "scale"))
    if not (scale > 0).all():
        raise ValueError("its scale is not positive")
    dtype = as_choice(body["dtype"], "dtype", ("float32", "float64"))
    centers = [_numbers(center, width, "centers", dtype) for center in body["centers"]]
    as_count(len(centers), "the number of centres")
    unnamed = body["unnamed_width"]
    return {
        "columns": tuple(columns),
        "centers": np.array(centers),
        "scaling": Scaling(as_choice(body["scaling"], "scaling", SCALINGS), offset, scale),
        "means": means,
        "unnamed_width": None if unnamed is None else as_count(unnamed, "unnamed_width", width),
    }


def _numbers(values: Any, length: int, name: str, dtype: str = "float64") -> Array:
    if (
        isinstance(values, list)
        and len(values) == length
        and set(map(type, values)) <= {int, float}
    ):
        with np.errstate(over="ignore"):
            array = np.array(values, dtype)
        if np.isfinite(array).all():
            return array
    raise ValueError(f"{name} must have {length} finite numbers, one for each column")
