from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from rechw import InputError, choose_k, metrics, plots
from rechw.datasets import make_grid
from rechw.plots.maps import MOST_POINTS
from rechw.profiles import profile
from rechw.result import Run, Step

GRID = make_grid(2, 20, noise=0.1, random_state=0)
X, LABELS = GRID.X[GRID.regular], GRID.labels[GRID.regular]


@pytest.fixture
def ax():
    return plots.new_axes(4, 3)


def points(ax, layer=0):
    return np.asarray(ax.collections[layer].get_offsets())


def test_the_map_shows_every_row_and_numbers_each_mean(ax):
    assert plots.cluster_map(X, LABELS, ax=ax) is ax
    assert_allclose(np.unique(points(ax), axis=0), np.unique(X, axis=0))
    assert len(ax.texts) == 4
    for text in ax.texts:
        assert_allclose(text.get_position(), X[int(text.get_text()) == LABELS].mean(axis=0))


@pytest.mark.parametrize("form", [lambda rows: rows + 1e10, sparse.csr_array])
def test_more_columns_are_projected_on_the_plane_that_holds_them(ax, form):
    tilt = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 2)))[0]
    plots.cluster_map(form(X @ tilt.T), LABELS, ax=ax)
    lengths = np.linalg.norm(X - X.mean(axis=0), axis=1)
    assert_allclose(np.sort(np.linalg.norm(points(ax), axis=1)), np.sort(lengths), atol=1e-3)
    assert ax.get_xlabel().startswith("Principal component 1")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_only_stretches_the_map(form, unit):
    plain, scaled = plots.new_axes(rows=2)
    rows = np.c_[X, X.sum(axis=1)]
    plots.cluster_map(form(rows), LABELS, ax=plain)
    plots.worst_case(form(rows * unit), LABELS, LABELS // 2 * 10**12, ax=scaled)
    assert_allclose(points(scaled) / unit, points(plain), atol=1e-6)
    assert len(scaled.patches) == 4


def test_a_huge_constant_column_does_not_tilt_the_map(ax):
    plots.cluster_map(np.c_[X, np.full(len(X), 1.7e18 + 256)], LABELS, ax=ax)
    assert_allclose(points(ax).var(axis=0).sum(), X.var(axis=0).sum())


def test_the_components_take_in_a_rare_far_cluster(ax):
    rows, labels = np.random.default_rng(0).random((200_000, 3)) * [5, 5, 1], np.zeros(200_000, int)
    rows[777, 2], labels[777] = 1000, 1
    plots.cluster_map(rows, labels, ax=ax)
    assert np.abs(points(ax)).max() > 990


def test_centres_of_one_column_lie_among_their_rows(ax):
    plots.partition([[0], [1], [10], [11]], [0, 0, 1, 1], [[0.5], [10.5]], ax=ax)
    assert points(ax, 1).tolist() == [[0.5, 0], [10.5, 1]]


def test_rounding_is_not_drawn_as_progress(ax):
    plots.search_progress([Step(0.1, 782.264474), Step(0.2, 782.264481)], ax=ax)
    assert np.ptp(ax.get_ylim()) > 0.5


def test_a_sampled_map_keeps_a_rare_cluster(ax):
    rows, labels = np.random.default_rng(0).random((200_000, 2)), np.zeros(200_000, int)
    rows[777], labels[777] = 50, 1
    plots.cluster_map(rows, labels, ax=ax)
    assert len(points(ax)) <= MOST_POINTS + 20
    assert points(ax).max() == 50


def test_neighbours_get_different_colours_when_the_palette_runs_out(ax):
    row = np.c_[np.random.default_rng(0).permutation(100), np.zeros(100)]
    plots.cluster_map(row, np.arange(100), ax=ax)
    colors = ax.collections[0].get_facecolors()[points(ax)[:, 0].argsort()]
    assert np.diff(colors, axis=0).any(axis=1).all()


def test_column_names_stay_text(tmp_path):
    names = [r"$\nosuch$ <b>&", "US$ or A$\x07"]
    axes = plots.new_axes(rows=2)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plots.cluster_map(X, LABELS, columns=names, ax=axes[0])
        plots.profiles(profile(X, LABELS, columns=names), ax=axes[1])
        plots.save(axes, tmp_path / "plot.svg")
    texts = [text.strip() for text in ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()]
    assert (texts.count(names[0]), texts.count("US$ or A$")) == (2, 2)


def test_profiles_show_the_columns_that_differ(ax):
    rows = np.c_[np.random.default_rng(0).normal(size=(len(X), 5)), 1000 * LABELS]
    plots.profiles(profile(rows, LABELS), max_columns=1, ax=ax)
    assert [text.get_text() for text in ax.get_xticklabels()] == ["x6"]
    assert [text.get_text() for text in ax.texts] == ["0", "1,000", "2,000", "3,000"]


def test_silhouettes_reach_each_clusters_best_row(ax):
    scores = metrics.silhouette_rows(X, LABELS)
    plots.silhouettes(scores, LABELS, ax=ax)
    tops = [path.vertices[:, 1].max() for path in ax.collections[0].get_paths()]
    assert_allclose(tops, [scores.values[j == LABELS].max() for j in range(4)])


def test_partition_marks_found_and_true_centres(ax):
    plots.partition(X, LABELS, GRID.centers + 1, GRID.centers, ax=ax)
    assert_allclose(points(ax, 1), GRID.centers + 1)
    assert_allclose(points(ax, 2), GRID.centers)


def test_worst_case_circles_split_and_merged_clusters_but_forgives_noise(ax):
    labels = np.array([0, 0, 1, 3, 3])[GRID.labels]
    labels[np.flatnonzero(GRID.labels == 2)[:5]] = 2
    plots.worst_case(GRID.X, labels, GRID.labels, ax=ax)
    means = [GRID.X[labels == j].mean(axis=0) for j in (0, 1, 2)]
    assert_allclose([circle.center for circle in ax.patches], means)


def test_curves_hold_their_numbers():
    progress, runs = plots.new_axes(rows=2)
    plots.search_progress([Step(0.1, 9), Step(0.3, 7)], ax=progress)
    assert progress.lines[0].get_xydata().tolist() == [[0.1, 9], [0.3, 7]]
    plots.sse_by_run([Run(sse, X, 1) for sse in (5, 6, 3, 4)], ax=runs)
    assert [list(line.get_ydata()) for line in runs.lines] == [[5, 6, 3, 4], [5, 5, 3, 3]]


def test_without_axes_pyplot_gets_a_figure():
    matplotlib.use("agg")
    from matplotlib import pyplot

    choice = choose_k(X, 6, random_state=0)
    axes = plots.choose_k_curves(choice)
    assert axes[0].figure is pyplot.gcf()
    assert axes[0].get_title("left") == "Recommended: K = 4"
    assert_allclose(axes[1].lines[0].get_ydata(), choice.silhouette)
    assert plots.cluster_map(X, LABELS).figure is pyplot.gcf()
    pyplot.close("all")


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda ax: plots.cluster_map(X, LABELS[1:], ax=ax), "each of the 80 rows"),
        (lambda ax: plots.cluster_map(X, LABELS, columns=["a"], ax=ax), "column names"),
        (lambda ax: plots.partition(X, LABELS, X[:2], ax=ax), "there are 2 centres"),
        (lambda ax: plots.worst_case(X, LABELS, [0], ax=ax), "truth must be"),
        (lambda ax: plots.sse_by_run([], ax=ax), "no runs"),
        (lambda ax: plots.silhouettes(metrics.silhouette_rows(X, 0 * LABELS), LABELS), "two"),
        (lambda ax: plots.save(ax, "plot.docx"), "unknown plot file type 'docx'"),
    ],
)
def test_bad_input_names_its_cause(ax, draw, cause):
    with pytest.raises(InputError, match=cause):
        draw(ax)


def test_an_installed_font_draws_what_the_default_one_lacks(tmp_path, recwarn):
    # Matplotlib's own STIX fonts have this hiragana, and its default font does not.
    ax = plots.cluster_map(np.eye(2), np.arange(2), columns=["の", "b"], ax=plots.new_axes())
    plots.save(ax, tmp_path / "map.png")
    assert not [warning for warning in recwarn if "missing from font" in str(warning.message)]
    assert len(ax.xaxis.label.get_fontfamily()) == 2


def test_the_papers_figures_name_their_axes_after_a_frames_columns():
    frame, (top, bottom) = pl.DataFrame(X, ["east", "north"]), plots.new_axes(rows=2)
    plots.partition(frame, LABELS, GRID.centers, ax=top)
    plots.worst_case(frame, LABELS, LABELS, ax=bottom)
    assert [(ax.get_xlabel(), ax.get_ylabel()) for ax in (top, bottom)] == [("east", "north")] * 2
