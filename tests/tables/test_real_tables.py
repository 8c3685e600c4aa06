"""Published tables against pandas' reading, and one table in every container."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from rechw import cluster_table, read_table
from rechw.tables.features import select_features

# What pandas has to be told.
DIALECTS = {
    "decathlon": {"sep": ";"},
    "marketing_campaign": {"sep": ";"},
    "world_bank": {"skiprows": 4},
}
IDENTIFIERS = {"CustomerID", "Customer ID", "ID", "Sample Number"}
IDENTIFIERS |= {"Previous_24_hour_flare_activity_code"}


def as_float(cell):
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


@pytest.mark.parametrize("folder", ["exports", "tables"])
def test_published_tables_have_the_rows_and_values_that_pandas_finds(shared_data, folder):
    paths = sorted((shared_data / folder).glob("*.csv"))
    assert paths
    for path in paths:
        dialect = DIALECTS.get(path.stem, {})
        cells = pd.read_csv(path, dtype=str, keep_default_na=False, **dialect)
        table = read_table(path)
        assert table.frame.fill_null("").rows() == list(cells.itertuples(index=False)), path

        filled = cells.apply(lambda column: column.str.strip()).replace(["", "NA"], None)
        numbers = filled.map(as_float)
        numbers = numbers.loc[:, 2 * numbers.count() >= filled.count().clip(lower=1)]
        numbers = numbers.drop(columns=IDENTIFIERS, errors="ignore").astype(float)
        if numbers.empty:
            continue
        # A mean may not replace a cell such as 5am.
        odd = [
            name for name in numbers if filled[name][numbers[name].isna()].str.contains(r"\d").any()
        ]
        features = select_features(table, missing="mean", exclude=odd)
        numbers = numbers.drop(columns=odd)
        assert features.names == list(numbers), path
        numbers = numbers.dropna(how="all") if numbers.shape[1] > 1 else numbers
        assert np.flatnonzero(features.kept).tolist() == list(numbers.index), path
        np.testing.assert_allclose(features.X, numbers.fillna(numbers.mean()), rtol=1e-12)


def test_every_container_gives_the_same_features(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "customer_id": np.arange(60) + 500,
            "town": rng.choice(["Köln", "Lyon"], 60),
            "joined": pd.date_range("2024-01-01", periods=60),
            "member": rng.random(60) < 0.5,
            "age": rng.integers(18, 80, 60),
            "spend": np.where(rng.random(60) < 0.1, np.nan, rng.normal(900, 300, 60).round(3)),
        },
        index=rng.permutation(60),
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_csv(tmp_path / "de.csv", index=False, sep=";", decimal=",")
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "parts").mkdir()
    for start in (0, 25, 50):
        frame[start : start + 25].to_parquet(tmp_path / f"parts/{start}.parquet")
    X = frame[["age", "spend"]].fillna(frame["spend"].mean()).to_numpy()
    expected = cluster_table(X, 2, scale="standard")

    for data in [*tmp_path.iterdir(), frame, pl.from_pandas(frame)]:
        features = select_features(data, missing="mean")
        assert features.names == ["age", "spend"]
        np.testing.assert_allclose(features.X, X, rtol=1e-14)
        found = cluster_table(
            data, init=expected.model.original_centers, missing="mean", scale="standard"
        )
        np.testing.assert_allclose(found.model.scaling.scale, X.std(axis=0))
        assert found.labels.tolist() == expected.labels.tolist()
