import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from rechw import InputError, cluster_table, kmeans
from rechw.report import render_report, write_report
from rechw.result import Result

PEOPLE = np.array([[20.0, 5], [22, 9], [60, 9], [62, 5]])
SECTIONS = ["The clusters", "Side by side", "Map", "Technical details"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text.strip())

    def figures(self):
        encoded = [url.partition(",")[2] for url in self.addresses if "image/svg" in url]
        return [ElementTree.fromstring(base64.b64decode(each)) for each in encoded]


def labelled(X, labels):
    centers = np.array([X[labels == j].mean(axis=0) for j in range(labels.max() + 1)])
    return Result(centers, labels, float(((X - centers[labels]) ** 2).sum()), 1, True)


def test_it_tells_the_result_in_original_units(tmp_path):
    result = kmeans(PEOPLE / 2, 2, random_state=0)
    path = tmp_path / "report.html"
    write_report(path, PEOPLE, result, columns=["age", "spend"], clustered=PEOPLE / 2)
    page = Page(path.read_text(encoding="utf-8"))
    assert {
        "4 rows of 2 columns, in 2 clusters",
        "98.8%",
        "21 against 61",
        "Low age",
        "High age",
    } <= set(page.texts)
    assert [text for text in page.texts if text in SECTIONS] == SECTIONS


def test_users_text_stays_text_and_nothing_is_fetched(recwarn):
    texts = ['"><script>1</script>', "$a^$ {{ 7*7 }} 价格", "</title><video>", "<marquee>", "&lt;"]
    html = render_report(
        PEOPLE,
        labelled(PEOPLE, np.array([0, 0, 1, 1])),
        columns=texts[:2],
        title=texts[2],
        details={texts[3]: texts[4]},
    )
    page = Page(html)
    assert set(texts) <= set(page.texts)
    assert set(texts[:2]) <= set(page.figures()[0].itertext())
    assert not {"script", "video", "marquee"} & page.tags
    assert all(address.startswith("data:") for address in page.addresses)
    assert "url(" not in html
    assert not recwarn


def test_it_stays_small_with_many_rows_columns_and_clusters():
    X = np.random.default_rng(0).normal(size=(25_000, 15))
    html = render_report(X, labelled(X, np.arange(len(X)) % 210))
    assert len(html) < 2_000_000
    assert "the 200 largest of the 210 clusters" in html
    assert "12 of the 15 columns" in html


@pytest.mark.parametrize("X", [np.ones((1, 3)), np.ones((5, 4)), PEOPLE[:, :1]])
def test_one_cluster_has_a_map_and_no_silhouettes(X):
    page = Page(render_report(X, labelled(X, np.zeros(len(X), int))))
    assert len(page.figures()) == 1
    assert not {"Silhouettes", "nan", "nan%"} & set(page.texts)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_extreme_units_tell_the_same_story(unit, recwarn):
    page = Page(render_report(PEOPLE * unit, kmeans(PEOPLE * unit, 2, random_state=0)))
    assert {"98.8%", "0.89"} <= set(page.texts)
    assert not recwarn


def test_an_empty_cluster_is_called_empty():
    result = Result(PEOPLE[[0, 2, 2]], np.array([0, 0, 1, 1]), 40.0, 1, False)
    assert "Empty" in Page(render_report(PEOPLE, result)).texts


def test_a_failed_report_leaves_the_old_file(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(InputError, match="each of the 3 rows"):
        write_report(path, PEOPLE[:3], labelled(PEOPLE, np.array([0, 0, 1, 1])))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_clustering_writes_its_report_and_shows_itself_with_cells_as_text(tmp_path):
    tags = ["<video>", "<marquee>"]
    frame = pl.DataFrame({"who": [f"<script>{i}" for i in range(40)], "kind": tags * 20})
    frame.with_columns(size=np.tile([1.5, 9], 20), gone=pl.Series([None, "yes"] * 20)).write_csv(
        tmp_path / "in.csv"
    )
    clustering = cluster_table(tmp_path / "in.csv", 2, exclude="gone", names={0: "<audio>"})
    clustering.report(tmp_path / "r.html")
    html = (tmp_path / "r.html").read_text("utf-8")
    for page in Page(html), Page(clustering._repr_html_()):
        assert "<audio>" in page.texts and set(clustering.notices) <= set(page.texts)
        assert not {"script", "video", "marquee", "audio"} & page.tags
    assert {"gone: yes", "100% against 0%", "Stable (1.00)"} <= set(Page(html).texts)
    assert str(tmp_path) not in html
    with pytest.raises(InputError, match=r"end it in \.html"):
        clustering.report(tmp_path / "in.csv")
