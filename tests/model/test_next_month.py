"""Refits that keep their clusters, and predictions that notice drift."""

import numpy as np
import polars as pl
import pytest

from rechw import InputError, Model, cluster_table
from rechw.datasets import make_customers
from rechw.model.refitting import matched


def month(n_rows, seed):
    """One cloud, which many quite different clusterings divide equally well."""
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "age": rng.normal(40, 9, n_rows),
            "score": rng.normal(0, 1, n_rows),
            "spend": np.exp(rng.normal(5, 1, n_rows)),
            "refunds": rng.exponential(90, n_rows) * (rng.random(n_rows) < 0.3),
            "plan": rng.choice(["basic", "plus"], n_rows),
        }
    )


@pytest.fixture(scope="module")
def fitted():
    return cluster_table(month(2000, 0), 7)


@pytest.mark.parametrize("options", [{}, {"trim": 0.02}, {"metric": "cosine", "scale": "standard"}])
def test_a_refit_stays_near_and_counts_the_rows_that_moved(options):
    first = cluster_table(month(2000, 0), 7, **options)
    grown = pl.concat([month(2000, 0), month(500, 1)])
    refit = cluster_table(grown, init=first.model)
    assert refit.kept == np.mean(first.model.predict(grown) == refit.labels) > 0.9
    assert refit.model.objective_options == first.model.objective_options
    assert f"{round((1 - refit.kept) * 2500)} moved" in refit.remarks[0]


def test_clusters_are_matched_by_the_rows_that_they_share(fitted):
    shuffled = Model(fitted.model.encoder, fitted.model.centers[[3, 0, 1, 2, 6, 5, 4]])
    result, kept = matched(fitted.result, shuffled, fitted.model, fitted.features.scaled, 1)
    assert kept == 1 and result.centers.tolist() == shuffled.centers.tolist()
    assert result.labels.tolist() == shuffled.predict(month(2000, 0)).tolist()


def drift(fitted, later):
    return [line for line in fitted.model.apply(later).notices if line.startswith("Drift")]


@pytest.mark.parametrize("n_rows", [1, 5, 20, 60, 1000])
def test_more_of_the_same_is_no_drift(fitted, n_rows):
    assert not any(drift(fitted, month(n_rows, seed)) for seed in range(1, 9))


@pytest.mark.parametrize(
    ("name", "factor"), [("spend", 100), ("spend", 1e-3), ("age", 2.2), ("refunds", 1e-3)]
)
def test_a_column_in_other_units_is_named(fitted, name, factor):
    (line,) = drift(fitted, month(100, 1).with_columns(pl.col(name) * factor))
    assert repr(name) in line and "units" in line


def test_an_unseen_category_is_named_and_its_rows_get_clusters(fitted):
    later = month(100, 1).with_columns(plan=pl.Series(["gold"] * 3 + ["plus"] * 97))
    (line,) = drift(fitted, later)
    assert "3 rows of column 'plan'" in line and "'gold'" in line
    assert fitted.model.predict(later).min() >= 0


def test_predict_needs_no_option_repeated_and_forces_none(tmp_path):
    text = "größe;preis\n1;1.200\n2;\n9;8.000\n8;9.000\n"
    (path := tmp_path / "in.csv").write_text(text, "cp1252")
    options = {"encoding": "cp1252", "decimal": "comma", "missing": "drop"}
    cluster_table(path, 2, **options).model.save(tmp_path / "m.rechw")
    model = Model.load(tmp_path / "m.rechw")
    assert 'encoding="cp1252"' in model.apply(path).notices[0]
    for encoding in ("cp1252", "utf-8"):
        path.write_text(text, encoding)
        assert model.predict(path).tolist() == [1, -1, 0, 0]
    with pytest.raises(InputError, match="is blank"):
        model.predict(path, missing="error")


def test_typical_rows_keep_their_identifier_when_the_columns_are_given():
    customers = make_customers(200, random_state=0)
    first = cluster_table(customers, 3)
    for later in (
        cluster_table(customers, init=first.model),
        cluster_table(customers, 3, columns="age"),
    ):
        row = later.segments[0].typical_rows[0]
        assert row.label == f"customer_id {customers['customer_id'][row.number - 1]}"
    hidden = cluster_table(customers, init=first.model, exclude="customer_id")
    assert not hidden.segments[0].typical_rows[0].label
