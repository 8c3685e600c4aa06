"""Names, traits, stability and text."""

import numpy as np
import polars as pl
import pytest

from rechw import InputError, Model, cluster_table
from rechw.analysis.stability import MOST_CLUSTERS, cluster_stability
from rechw.metrics import ari

TOPICS = ["parcel delivery courier late tracking", "invoice refund payment charged card"]


@pytest.fixture(scope="module")
def shop():
    rng, big = np.random.default_rng(0), np.arange(300) < 100
    return pl.DataFrame(
        {
            "who": [f"C{i}" for i in range(300)],
            "spend": np.where(big, 900.0, 100) + rng.uniform(-9, 9, 300),
            "plan": np.where(np.arange(300) % 100 < np.where(big, 96, 7), "premium", "basic"),
            "churn": np.where(np.arange(300) % 10 < np.where(big, 1, 6), "yes", "no"),
            "calls": [None if i % 3 else 8.0 - 6 * (i < 100) for i in range(300)],
            "ticket": [f"The {' and '.join(rng.choice(TOPICS[b].split(), 4))}!" for b in 1 * big],
        }
    )


def test_traits_set_a_cluster_against_the_other_rows(shop):
    found = cluster_table(shop.drop("ticket"), 2, columns="spend")
    segment = found.segments[1]
    assert (segment.name, segment.size) == ("High spend", 100)
    assert segment.traits[0].outside == pytest.approx(shop["spend"][100:].mean())
    assert set(map(str, segment.other_traits)) == {
        "plan: premium, 96% against 7%",
        "low calls: 2 against 8",
        "churn: no, 90% against 40%",
    }
    nearest = np.argsort(abs(shop["spend"][:100].to_numpy() - segment.traits[0].inside))[:3]
    assert [row.label for row in segment.typical_rows] == [f"C{i}" for i in nearest]


def test_an_excluded_identifier_is_shown_nowhere(shop):
    found = cluster_table(shop.drop("ticket"), 2, exclude="who")
    assert not any(row.label for each in found.segments for row in each.typical_rows)


def test_names_differ_and_the_users_own_are_kept(shop, tmp_path):
    assert len(set(cluster_table(shop, 9, columns="spend").names)) == 9
    found = cluster_table(shop, 2, columns="spend")
    assert "cluster_name" not in found.table.columns
    found.renamed({1: "Big"}).model.save(tmp_path / "m.rechw")
    model = Model.load(tmp_path / "m.rechw")
    assert model.names == ("Low spend", "Big")
    assert model.assign(shop.to_pandas())["cluster_name"][0] == "Big"
    assert cluster_table(shop[:150], init=model).names == ["Low spend", "Big"]
    with pytest.raises(InputError, match="each of the 2 clusters"):
        model.renamed(["One"])


def test_a_real_group_is_stable_and_a_slice_of_a_round_cloud_is_not():
    X = np.random.default_rng(0).normal(size=(4030, 6))
    X[:30] += 40
    found = cluster_table(X, 4)
    assert found.stability[3] == pytest.approx(1) and found.stability[:3].max() < 0.6
    assert cluster_table(X, 4, n_jobs=1).stability.tolist() == found.stability.tolist()


def test_stability_is_not_measured_for_very_many_clusters():
    k = MOST_CLUSTERS + 1
    assert np.isnan(cluster_stability(np.eye(k), np.arange(k), k)).all()


def test_text_is_clustered_by_its_words(shop, tmp_path):
    frame = shop.with_columns(shop["ticket"].clone().scatter([5, 6], [None, "??"]))
    found = cluster_table(frame, text="ticket")
    assert (found.k, found.model.metric, found.labels[5], found.labels[6]) == (2, "cosine", -1, -1)
    assert [set(each.terms) for each in found.segments] == [set(t.split()) for t in TOPICS]
    assert found.segments[1].typical_rows[0].text in frame["ticket"][:100]
    assert "high spend" in [trait.subject for trait in found.segments[1].other_traits]
    found.model.save(tmp_path / "m.rechw")
    later = pl.DataFrame({"ticket": ["REFUND, please", "where is my parcel", "hello"]})
    assert Model.load(tmp_path / "m.rechw").predict(later).tolist() == [1, 0, -1]
    assert cluster_table(shop, init=found.model).kept == 1
    found.report(tmp_path / "r.html")
    assert "courier" in (tmp_path / "r.html").read_text("utf-8")


def test_tf_idf_is_as_defined():
    texts = ["red red blue", "blue green", "red green green green", "blue"]
    X = cluster_table(pl.DataFrame({"t": texts}), 2, text="t").features.X
    expected = np.array([np.log(5 / 3), 0, (1 + np.log(2)) * np.log(5 / 2)])
    np.testing.assert_allclose(X[0], expected / np.linalg.norm(expected))


def test_text_describes_the_clusters_of_an_embedding(shop):
    big = np.arange(300) < 100
    V = np.random.default_rng(0).normal(size=(300, 8)) + np.where(big, 3, -3)[:, None]
    found = cluster_table(shop.with_columns(v=V), 2, text="ticket")
    assert (found.features.sources, found.model.metric) == (["v"], "cosine")
    assert ari(big, found.labels) == 1 and set(found.names[1].split(", ")) < set(TOPICS[1].split())
