"""Size limits and places, through tables, models and the command."""

import json

import numpy as np
import polars as pl
import pytest

from rechw import InputError, Model, cluster_table, plots
from rechw.analysis.territories import territory_names
from rechw.cli import main


def orders(seed=0, n_rows=600, middle=(-17.0, 179.9)):
    """Around Fiji, on both sides of the date line."""
    rng = np.random.default_rng(seed)
    lat, lon = (middle + rng.normal(size=(n_rows, 2)) * rng.choice([0.1, 0.5], (n_rows, 1))).T
    parcels = rng.integers(1, 6, n_rows)
    return pl.DataFrame({"Longitude": (lon + 180) % 360 - 180, "Latitude": lat, "parcels": parcels})


def haversine(a, b):
    (lat, lon), (other_lat, other_lon) = np.radians(a).T, np.radians(b).T
    turn = np.cos(lat) * np.cos(other_lat) * np.sin((lon - other_lon) / 2) ** 2
    return 2 * 6371.0088 * np.arcsin(np.sqrt(np.sin((lat - other_lat) / 2) ** 2 + turn))


@pytest.fixture(scope="module")
def vans():
    return cluster_table(orders(), 5, weights="parcels", balance=0.02)


def test_places_are_clustered_across_the_date_line_in_km(vans):
    table, centers = orders(), vans.model.original_centers
    km = haversine(table["Latitude", "Longitude"].to_numpy(), centers[vans.labels])
    np.testing.assert_allclose(vans.distances, km, atol=1e-6)
    assert km.max() < 250
    assert vans.result.inertia == pytest.approx(table["parcels"].to_numpy() @ km**2, 1e-4)
    assert vans.rows.sse == pytest.approx(vans.result.inertia)
    np.testing.assert_array_equal(vans.profile.centers, centers)


def test_the_middle_of_all_places_lies_among_them_across_the_date_line(vans):
    assert haversine(vans.comparisons[0].overall, [-17, 179.9]) < 10


def test_one_mistyped_latitude_is_named_and_other_units_are_plain_numbers(vans):
    table = orders().with_columns(value=np.linspace(5, 200, 600) ** 2 % 200)
    mistyped = table.with_columns(table["Latitude"].scatter(7, -170.2))
    with pytest.raises(InputError, match=r"'Latitude': -170.2 is not a latitude"):
        cluster_table(mistyped, 5, weights="parcels", balance=0.05)
    with pytest.raises(InputError, match="is not a latitude"):
        vans.model.predict(mistyped)
    pair = "Latitude", "Longitude"
    assert not cluster_table(mistyped, 5, columns=pair, scale="none").model.is_on_sphere
    assert not cluster_table(table[pair] * 1e6, 5).model.is_on_sphere


def test_a_row_of_totals_is_no_place():
    table = orders(n_rows=60).with_columns(name=pl.format("Shop {}", pl.int_range(60)))
    with_total = pl.concat([table, table.sum().with_columns(name=pl.lit("Total"))])
    plain, found = (cluster_table(each, 3, balance=0.1).labels for each in (table, with_total))
    assert found.tolist() == [*plain, -1]


def test_workloads_meet_their_limits(vans):
    totals, least, most = vans.workloads
    assert totals.tolist() == np.bincount(vans.labels, orders()["parcels"]).tolist()
    np.testing.assert_allclose([least[0], most[0]], totals.mean() * np.array([0.98, 1.02]))
    assert (least <= totals).all() and (totals <= most).all()


def test_a_saved_model_keeps_its_prices_and_limits(tmp_path):
    first = cluster_table(orders(), 3, max_size=[50, np.inf, 200])
    first.model.save(tmp_path / "m.rechw")
    model = Model.load(tmp_path / "m.rechw")
    assert model.size_options == {"max_size": (50, np.inf, 200)}
    assert model.prices.tolist() == first.result.prices.tolist()
    assert (model.predict(orders()) != first.labels).sum() <= 3
    sizes = cluster_table(orders(1, 900), init=model).rows.sizes
    assert sizes[0] <= 50 and sizes[2] <= 200


def test_a_refit_meets_the_limits_again(vans):
    refit = cluster_table(orders(1), init=vans.model, weights="parcels")
    assert refit.kept > 0.7
    assert np.ptp(refit.workloads.totals) <= 0.04 * refit.workloads.totals.mean()
    assert np.mean(refit.model.predict(orders(1)) == refit.labels) > 0.95
    with pytest.raises(InputError, match="limits are on weights"):
        cluster_table(orders(1).drop("parcels"), init=vans.model)


def test_when_named_columns_are_places():
    table = orders()
    assert cluster_table(table.drop("parcels"), 3).model.is_on_sphere
    assert not cluster_table(table.drop("parcels"), 3, scale="none").model.is_on_sphere
    mixed = cluster_table(table, 3)
    assert not mixed.model.is_on_sphere
    assert 'coordinates="Latitude,Longitude"' in " ".join(mixed.notices)
    renamed = table.rename({"Latitude": "a", "Longitude": "b"})
    assert cluster_table(renamed, coordinates="a,b").model.columns == ("a", "b")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 3, "coordinates": "Longitude,Latitude"}, "is not a latitude"),
        ({"k": 3, "coordinates": "Latitude"}, "two columns"),
        ({"k": 3, "coordinates": "Latitude,Longitude", "scale": "standard"}, "leave out"),
        ({"balance": 0}, "give K"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        cluster_table(orders(), **options)


def test_geojson_has_every_row(tmp_path):
    table = orders().with_columns(note=pl.lit('a "b"'))
    table[3, "Latitude"] = None
    found = cluster_table(table, 4, balance=0)
    found.write(tmp_path / "out.geojson")
    features = json.loads((tmp_path / "out.geojson").read_text("utf-8"))["features"]
    assert len(features) == len(table)
    assert features[3]["geometry"] is None and features[3]["properties"]["cluster"] is None
    assert features[0]["geometry"] == {"type": "Point", "coordinates": list(table.row(0)[:2])}
    added = {"cluster": found.labels[0], "distance": found.distances[0]}
    assert features[0]["properties"] == table.row(0, named=True) | added
    with pytest.raises(InputError, match="GeoJSON is for clusters of places"):
        cluster_table(orders(), 2).write(tmp_path / "plain.geojson")


def test_the_map_has_north_up_and_true_proportions():
    rows = cluster_table(orders(middle=(60, 179.9)), 3, balance=0).rows
    ax = plots.cluster_map(rows.features.X, rows.labels, **rows.for_plots, ax=plots.new_axes())
    x, y = ax.collections[0].get_offsets().T
    assert np.ptp(x) < 5 and 58 < y.min() < y.max() < 62
    assert ax.get_aspect() == pytest.approx(2, 0.05)


def test_the_command_gives_weights_beside_limits(tmp_path, capsys):
    orders().write_csv(data := tmp_path / "orders.csv")
    command = ["fit", str(data), "-k", "2", "--weights", "parcels", "--max-size", "1500,400"]
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--json", "--report", str(report := tmp_path / "r.html")])
    facts = json.loads(capsys.readouterr().out)
    assert facts["max_size"] == [1500, 400] and facts["weights"][1] <= 400
    assert sum(facts["weights"]) == orders()["parcels"].sum()
    assert "allowed: at most 400" in report.read_text("utf-8")
    with pytest.raises(SystemExit, match="0"):
        main(command)
    assert "at most 1,500" in capsys.readouterr().out


def test_territories_are_named_by_compass_across_the_date_line(tmp_path):
    steps = {
        "Centre": (0, 0),
        "Inner north": (1, 0),
        "Outer north": (2, 0),
        "South": (-3, 0),
        "East": (0, 1),
        "West": (0, -1),
    }
    spots = np.add((-17, 179.9), list(steps.values()))
    lat, lon = np.vstack([np.add(spots, (shift, 0)) for shift in (-0.09, 0, 0.09)]).T
    found = cluster_table(pl.DataFrame({"lat": lat, "lon": (lon + 180) % 360 - 180}), 6, balance=0)
    assert [found.names[j] for j in found.labels[:6]] == list(steps)
    position = "334 km south of the middle; its furthest row is 10 km from there"
    assert found.segments[found.labels[3]].position == position
    found.report(tmp_path / "r.html")
    assert position in (tmp_path / "r.html").read_text("utf-8")


def test_territories_side_by_side_or_far_apart_get_other_names():
    side_by_side = np.array([[1, -0.35], [1, 0.35], [-1, 0], [-1.1, 0]])
    assert territory_names(side_by_side, np.zeros(2)) == [
        "North-north-west",
        "North-north-east",
        "South, 111 km",
        "South, 122 km",
    ]
    continents = np.array([[48.1, 11.6], [-34.6, -58.4]])
    assert territory_names(continents, np.array([8, -27])) == [
        "Around 48.1°N 11.6°E",
        "Around 34.6°S 58.4°W",
    ]


def test_a_refit_names_moved_territories_afresh_unless_the_user_named_them():
    def places(east):
        return pl.DataFrame({"lat": [0.0, 0.01, 1, 1.01], "lon": [0.0, 0, east, east]})

    first = cluster_table(places(1), 2)
    assert sorted(first.names) == ["North-east", "South-west"]
    assert sorted(cluster_table(places(0), init=first.model).names) == ["North", "South"]
    assert cluster_table(places(0), init=first.model.renamed(["a", "b"])).names == ["a", "b"]
