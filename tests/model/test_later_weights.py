"""A model's column of weights, on later rows."""

import json

import numpy as np
import polars as pl
import pytest

from rechw import InputError, Model, cluster_table
from rechw.cli import main
from rechw.model.storage import checksum

ORDERS = pl.DataFrame({"x": [0.0, 4, 100, 102], "parcels": [3, 1, 5, 5]})
LABELS, SSE, UNWEIGHTED_SSE = [0, 0, 1, 1], 3 + 9 + 5 + 5, 1 + 9 + 1 + 1


@pytest.fixture
def saved(tmp_path):
    start = pl.DataFrame({"x": [1.0, 101]})
    fit = cluster_table(ORDERS, weights="parcels", scale="none", init=start, method="lloyd")
    assert fit.result.inertia == SSE
    fit.model.save(tmp_path / "m.rechw")
    return tmp_path / "m.rechw"


@pytest.fixture(params=["frame", "folder"])
def apply(request, saved, tmp_path):
    def apply(table, **options):
        if request.param == "frame":
            return Model.load(saved).apply(table, **options)
        (tmp_path / "in").mkdir(exist_ok=True)
        table.write_parquet(tmp_path / "in/part.parquet")
        return Model.load(saved).apply(tmp_path / "in", **options)

    if request.param == "folder":
        pytest.importorskip("dask.array")
    return apply


def test_the_fitted_rows_have_the_fitted_sse(apply):
    rows = apply(ORDERS)
    assert (rows.sse, rows.totals.tolist(), rows.sizes.tolist()) == (SSE, [4, 10], [2, 2])


def test_a_table_without_the_column_counts_rows_or_names_another(apply):
    table = ORDERS.rename({"parcels": "boxes"})
    rows = apply(table)
    assert (rows.sse, rows.totals.tolist()) == (UNWEIGHTED_SSE, [2, 2])
    assert "for want of the fit's weights, 'parcels'" in " ".join(rows.notices)
    assert apply(table, weights="boxes").sse == SSE
    with pytest.raises(InputError, match="no column 'crates'"):
        apply(table, weights="crates")


@pytest.mark.parametrize(("parcels", "totals"), [([None, 1, -5, 5], [1, 5]), ([None] * 4, [0, 0])])
def test_a_row_without_a_weight_is_still_assigned(apply, parcels, totals):
    rows = apply(ORDERS.with_columns(parcels=pl.Series(parcels, dtype=pl.Int64)), missing="error")
    assert (rows.labels.tolist(), rows.totals.tolist()) == (LABELS, totals)
    assert "weighing 0" in " ".join(rows.notices)


def test_an_unnamed_feature_is_not_taken_for_the_weights():
    X = ORDERS.select("parcels", "x").to_numpy()
    model = cluster_table(X, 2, weights="1", scale="none").model
    assert model.apply(X).sse == SSE
    assert model.apply(X[:, 1:]).sse == UNWEIGHTED_SSE


def test_a_file_that_does_not_name_the_column_still_loads(saved):
    document = json.loads(saved.read_text())
    del document["model"]["weights_column"]
    saved.write_text(json.dumps(document | {"sha256": checksum(document["model"])}))
    rows = Model.load(saved).apply(ORDERS)
    assert (rows.labels.tolist(), rows.sse) == (LABELS, UNWEIGHTED_SSE)


def test_a_refit_keeps_the_weights_unless_they_are_excluded(saved):
    model = Model.load(saved)
    refit = cluster_table(ORDERS, init=model)
    assert (refit.result.inertia, refit.model.weights_column) == (SSE, "parcels")
    centers = cluster_table(ORDERS, init=model, exclude="parcels").model.centers
    np.testing.assert_allclose(centers, [[2], [101]])


def test_predict_prints_the_totals(saved, tmp_path, capsys):
    def predict(*options):
        with pytest.raises(SystemExit):
            main(["predict", str(saved), str(tmp_path / "t.csv"), *options])
        return capsys.readouterr().out

    ORDERS.with_columns(boxes=777).write_csv(tmp_path / "t.csv")
    assert json.loads(predict("--json"))["weights"] == [4, 10]
    printed = predict("--weights", "boxes")
    assert "Weight" in printed and printed.count("1,554") == 2
