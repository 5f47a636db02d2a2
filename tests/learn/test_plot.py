import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import brute
import kdstore
from kdstore.errors import KdstoreError, LimitError, UsageError
from kdstore.learn.figures import save_figure
from kdstore.learn.plot import plot

TEXTBOOK = [[2, 3], [5, 4], [9, 6], [4, 7], [8, 1], [7, 2]]
CLOUD = np.random.default_rng(0).random((300, 2)) * [10, 20]


def drawn(figure, name):
    (artist,) = figure.findobj(lambda artist: artist.get_gid() == name)
    return artist


def ball(figure):
    return np.concatenate(drawn(figure, "ball").get_paths()[0].to_polygons(closed_only=False))


@pytest.mark.parametrize("scale", [None, "standard"])
def test_splitting_lines_are_in_original_units_and_stay_in_their_cell(scale):
    index = kdstore.build(np.array(TEXTBOOK), leaf_size=2, split="cycle", scale=scale)
    root, left = drawn(plot(index), "splits").get_segments()
    assert 7 <= root[0, 0] == root[1, 0] <= 8 and root[0, 1] < 1 and root[1, 1] > 7
    assert 3 <= left[0, 1] == left[1, 1] <= 4 and left[0, 0] < 2 and left[1, 0] == root[0, 0]
    assert len(drawn(plot(index, depth=1), "splits").get_segments()) == 1


@pytest.mark.parametrize(
    ("p", "space"), [(1, {}), (2, {}), (3, {}), (np.inf, {}), (1, {"scale": "minmax"}), (2, {"period": [10, 20]})]
)
def test_the_ball_passes_through_the_last_neighbour(p, space):
    query, width = np.array([[0.5, 9]]), np.ptp(CLOUD, axis=0) if "scale" in space else 1
    distances, rows = brute.nearest(CLOUD / width, query / width, 12, p, space.get("period"))
    figure = plot(kdstore.build(CLOUD, **space), point=query, k=12, p=p)
    np.testing.assert_array_equal(drawn(figure, "neighbours").get_offsets(), CLOUD[rows[0]])
    reach = brute.measures(ball(figure) / width, query / width, p, space.get("period"))[1]
    np.testing.assert_allclose(reach, distances[0, -1], rtol=0.02)


def test_a_big_map_is_sampled_and_zooms_to_a_query():
    places = np.random.default_rng(0).uniform(-90, 90, (200_000, 2)) * [1, 2]
    index = kdstore.build(places, metric="geo")
    assert plot(index).axes[0].get_title("left") == "5,000 of 200,000 points"
    figure = plot(index, point=[60, 100])
    assert 90 < figure.axes[0].get_xlim()[0] < 100
    metres = brute.arc_metres(ball(figure)[:, ::-1], [[60, 100]])
    np.testing.assert_allclose(metres, index.query([60, 100], 5)[0][0, -1], rtol=0.01)


def test_regions_are_a_slice_through_the_query():
    index = kdstore.build([[0, 0, 0], [0, 0, 10], [10, 99, 0], [10, 99, 10]], labels=list("abba"))

    def bottom_is_a(height):
        canvas = plot(index, axes=[1, 3], point=[5, height, 5], k=1, regions=True).axes[0]
        pixels, colour = canvas.images[0].get_array(), canvas.get_legend().legend_handles[0].get_facecolor()[0, :3]
        assert (pixels[0] == pixels[0, 0]).all() and (pixels[0] != pixels[-1]).any()
        return np.allclose(pixels[0, 0], 1 - 0.2 * (1 - colour))

    assert bottom_is_a(0) and not bottom_is_a(99)


@pytest.mark.parametrize(
    ("points", "options"),
    [([[1, 1]], {}), ([[1e20, 3]] * 50, {}), (CLOUD - 5, {"metric": "cosine"}), (np.eye(40), {})],
    ids=["one point", "duplicates", "cosine", "many classes and dimensions"],
)
def test_awkward_indexes_are_drawn(points, options, tmp_path):
    index = kdstore.build(points, labels=np.arange(len(points)), **options)
    save_figure(plot(index, point=points[0], regions=True), tmp_path / "a.PNG")
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")


def test_users_text_stays_text(tmp_path):
    labels = ["$x$", "_hidden", r"$\nosuch{$", "<b>&", "bell\a", "日本"]
    frame = pd.DataFrame(TEXTBOOK, columns=["$a^$", "_b"]).assign(label=labels)
    save_figure(plot(kdstore.build(frame)), tmp_path / "a.svg")
    texts = {element.text for element in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}text")}
    assert {"$a^$", "_b", *labels[:4], r"bell\x07", "日本"} <= texts


def test_a_picture_never_replaces_an_index(tmp_path):
    index = kdstore.build(TEXTBOOK, tmp_path / "index.png")
    with pytest.raises(UsageError, match="is an index"):
        save_figure(plot(index), tmp_path / "index.png")
    kdstore.verify(tmp_path / "index.png")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"axes": [1, 1]}, UsageError, "two different"),
        ({"axes": [1, 3]}, UsageError, "no column"),
        ({"regions": True}, UsageError, "--label"),
        ({"point": [1, 2, 3]}, KdstoreError, "3 dimensions"),
        ({"p": 0.5}, UsageError, "from 1"),
        ({"depth": 40}, LimitError, "up to 16"),
    ],
)
def test_bad_input_names_the_fix(options, error, message):
    with pytest.raises(error, match=message):
        plot(kdstore.build(TEXTBOOK), **options)


def test_without_matplotlib_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(KdstoreError, match="'plot' extra"):
        plot(kdstore.build(TEXTBOOK))


def test_a_slice_says_that_it_is_one():
    def title(dimensions, **options):
        index = kdstore.build(np.random.default_rng(0).random((50, dimensions)), labels=np.arange(50) % 2)
        return plot(index, **options).axes[0].get_title("left")

    assert "regions: a slice through the median" in title(3, regions=True)
    assert "ball: a slice through the query" in title(3, point=[0.5] * 3)
    assert "slice" not in title(3) + title(2, regions=True)
