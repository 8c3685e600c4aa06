"""Rows as the points of a GeoJSON file (RFC 7946)."""

import polars as pl

from rechw.io.atomic import Location, atomic_write
from rechw.result import Array


def write_points(path: Location, properties: pl.DataFrame, places: Array) -> None:
    """A feature for each row. `places` are (N, 2) latitudes and longitudes, NaN where unknown."""
    rows = pl.DataFrame({"lon": places[:, 1], "lat": places[:, 0], "row": properties.to_struct()})
    longitude = pl.when(pl.col("lon") > 180).then(pl.col("lon") - 360).otherwise("lon")
    point = pl.struct(type=pl.lit("Point"), coordinates=pl.concat_list(longitude, "lat"))
    features = rows.select(
        type=pl.lit("Feature"),
        geometry=pl.when(pl.col("lat").is_not_nan()).then(point),
        properties="row",
    )
    with atomic_write(path) as scratch, scratch.open("wb") as stream:
        stream.write(b'{"type":"FeatureCollection","features":')
        stream.write(features.write_json().encode())
        stream.write(b"}\n")
