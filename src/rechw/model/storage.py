"""The model file: one JSON object with a version and a checksum. Loading it runs no code."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rechw.analysis.workloads import size_options
from rechw.errors import InputError
from rechw.io.atomic import Location, atomic_write, check_suffix
from rechw.io.reading import READING_OPTIONS
from rechw.limits import require_memory
from rechw.methods import METRICS
from rechw.preprocessing import SCALINGS, Scaling
from rechw.result import Array
from rechw.sphere import ON_SPHERE
from rechw.tables.blanks import MISSING
from rechw.tables.encoder import TableEncoder
from rechw.tables.kinds import KINDS, Column, Measure
from rechw.tables.scaling import AutoScaling
from rechw.validation import as_amount, as_choice, as_count

if TYPE_CHECKING:
    from rechw.model.model import Model

FORMAT = "rechw-model"
VERSION = 2
# Parsed JSON takes up to this many times its text.
MEMORY_PER_BYTE = 32
_BENDS = ("low", "high", "knee")


def write_model(path: Location, model: "Model") -> None:
    check_suffix(path, ".rechw")
    encoder, centers = model.encoder, model.centers
    body = {
        "columns": [{"kind": column.kind, **asdict(column)} for column in encoder.columns],
        "decimal": encoder.decimal,
        "separator": encoder.separator,
        "unnamed_width": encoder.unnamed_width,
        "dtype": centers.dtype.name,
        "centers": centers.tolist(),
        "metric": model.metric,
        "trim": float(model.trim),
        "names": list(model.names),
        "has_own_names": model.has_own_names,
        "shares": _as_list(model.shares),
        "reading": {name: _as_python(value) for name, value in model.reading.items()},
        "missing": encoder.missing,
        "quantiles": _as_list(encoder.quantiles),
        "cutoff": float(model.cutoff) if model.cutoff < np.inf else None,
        "prices": _as_list(model.prices),
        "size_options": {name: np.nan_to_num(v).tolist() for name, v in model.size_options.items()},
        "was_weighted": model.was_weighted,
        "weights_column": model.weights_column,
        "means": encoder.means.tolist(),
        "scaling": encoder.scaling.method,
        "offset": encoder.scaling.offset.tolist(),
        "scale": encoder.scaling.scale.tolist(),
    }
    if isinstance(scaling := encoder.scaling, AutoScaling):
        # JSON has no infinity.
        body |= {key: np.nan_to_num(getattr(scaling, key)).tolist() for key in _BENDS}
    document = {"format": FORMAT, "version": VERSION, "sha256": checksum(body), "model": body}
    with atomic_write(path) as scratch:
        scratch.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="ascii")


def checksum(body: Any) -> str:
    """Of the values and not the bytes, so that new line ends or indentation do no harm."""
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def is_model_file(path: Location) -> bool:
    with Path(path).open("rb") as stream:
        start = stream.read(256)
        stream.seek(max(0, Path(path).stat().st_size - 256))  # A tool may have reordered the keys.
        return FORMAT.encode() in start + stream.read()


def read_model(path: Location) -> dict[str, Any]:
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
            body = document["model"]
            return _model_fields(_from_version_1(body) if version == 1 else body)
    except KeyError as error:
        raise InputError(f"the model {path} is damaged: it has no {error}") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"the model {path} is damaged: {str(error)[:200]}") from None
    raise InputError(
        f"the model {path} has format version {version}, and this rechw reads up to {VERSION}; "
        "upgrade rechw"
    )


def _as_list(values: Array | None) -> Any:
    return None if values is None else values.tolist()


def _as_python(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _from_version_1(body: Any) -> Any:
    """Version 1 has only names for its columns, and does not say how their cells were written."""
    if not isinstance(body["columns"], list):
        raise ValueError("its columns are not a list")
    columns = [{"kind": "number", "name": name, "unit": None} for name in body["columns"]]
    unknown = dict.fromkeys(["decimal", "separator", "cutoff", "shares", "quantiles", "prices"])
    usual = {"metric": "euclidean", "trim": 0, "missing": "error", "reading": {}}
    usual |= {"size_options": {}, "was_weighted": False}
    return {**body, **unknown, **usual, "columns": columns, "names": [], "has_own_names": False}


def _model_fields(body: Any) -> dict[str, Any]:
    encoder = _encoder(body)
    dtype = as_choice(body["dtype"], "dtype", ("float32", "float64"))
    width = 3 if encoder.scaling is ON_SPHERE else len(encoder.means)
    centers = np.array([_numbers(center, width, "centers", dtype) for center in body["centers"]])
    k, names, reading = (
        as_count(len(centers), "the number of centres"),
        body["names"],
        body["reading"],
    )
    if not isinstance(names, list) or list(map(type, names)) not in ([], [str] * k):
        raise ValueError("it does not have a name for each cluster")
    if not isinstance(reading, dict) or not all(
        name in READING_OPTIONS and isinstance(value, str | int) for name, value in reading.items()
    ):
        raise ValueError("its reading options are not those of read_table")
    if not isinstance(weights_column := body.get("weights_column"), str | None):
        raise ValueError("its column of weights is not a name")
    return {
        "encoder": encoder,
        "centers": centers,
        "metric": as_choice(body["metric"], "metric", METRICS),
        "trim": as_amount(body["trim"], "trim"),
        "names": tuple(names),
        "has_own_names": bool(body["has_own_names"] and names),
        "shares": None if body["shares"] is None else _numbers(body["shares"], k, "shares"),
        "reading": reading,
        "size_options": _size_options(dict(body["size_options"])),
        "was_weighted": bool(body["was_weighted"]),
        "weights_column": weights_column,
        "prices": None if body["prices"] is None else _numbers(body["prices"], k, "prices"),
        "cutoff": np.inf if body["cutoff"] is None else as_amount(body["cutoff"], "cutoff"),
    }


def _encoder(body: Any) -> TableEncoder:
    columns, unnamed, quantiles = (
        _columns(body["columns"]),
        body["unnamed_width"],
        body["quantiles"],
    )
    if body["decimal"] not in (None, ".", ",") or not isinstance(body["separator"], str | None):
        raise ValueError("its decimal mark or separator is not one")
    n_measures = sum(len(column.features) for column in columns if isinstance(column, Measure))
    width = sum(len(column.features) for column in columns)
    if quantiles is not None:
        low, median, high = (_numbers(each, n_measures, "quantiles") for each in quantiles)
        quantiles = np.array([low, median, high])
    return TableEncoder(
        columns,
        _numbers(body["means"], width, "means"),
        _scaling(body, width, n_measures),
        body["decimal"],
        body["separator"],
        None if unnamed is None else as_count(unnamed, "unnamed_width", len(columns)),
        quantiles,
        as_choice(body["missing"], "way to treat missing cells", MISSING),
    )


def _columns(entries: Any) -> tuple[Column, ...]:
    columns = []
    for entry in map(dict, entries):
        entry = {key: tuple(v) if isinstance(v, list) else v for key, v in entry.items()}
        columns.append(KINDS[as_choice(entry.pop("kind"), "kind of column", KINDS)](**entry))
    names = {column.name for column in columns if isinstance(column.name, str)}
    if not columns or len(names) < len(columns):
        raise ValueError("its columns do not have distinct names")
    are_measures = [isinstance(column, Measure) for column in columns]
    if are_measures != sorted(are_measures, reverse=True):
        raise ValueError("its measures do not come first")
    return tuple(columns)


def _scaling(body: Any, width: int, n_measures: int) -> Scaling:
    offset, scale = (_numbers(body[key], width, key) for key in ("offset", "scale"))
    if not (scale > 0).all():
        raise ValueError("its scale is not positive")
    if body["scaling"] == "sphere" and width == n_measures == 2:
        return ON_SPHERE
    if body["scaling"] == "auto":
        bends = (_numbers(body[key], n_measures, key) for key in _BENDS)
        return AutoScaling("auto", offset, scale, *bends)
    return Scaling(as_choice(body["scaling"], "scaling", SCALINGS), offset, scale)


def _size_options(saved: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity, so the largest number stands for it."""
    largest, options = np.finfo(float).max, size_options(saved)
    return size_options(
        {n: np.where(np.equal(v, largest), np.inf, v).tolist() for n, v in options.items()}
    )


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
    raise ValueError(f"{name} must have {length} finite numbers")
