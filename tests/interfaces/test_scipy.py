"""The KDTree gives SciPy's results, and passes SciPy's own tests."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.spatial

import kdstore
from kdstore.errors import LimitError, UsageError
from kdstore.scipy import KDTree

RANDOM = np.random.default_rng(0)
POINTS, OTHERS = RANDOM.random((3000, 3)), RANDOM.random((700, 3))
NOT_OF_A_TREE = "not rectangle and not test_distance_"
# What these need is listed in docs/scipy.md.
DIFFERING = {
    *("test_kdtree_comparisons", "test_ckdtree_view", "test_kdtree_tree_access"),  # nodes
    *("test_kdtree_weights", "test_kdtree_duplicated_inputs"),  # nodes too
    "test_query_pairs_eps",  # which expects an approximate answer
    "test_ckdtree_parallel",  # which expects an error if os.cpu_count fails
    "test_single_query",  # cKDTree's row is a Python int
}


def test_scipys_own_tests():
    path = Path(scipy.spatial.__file__).parent / "tests" / "test_kdtree.py"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "as_scipy",
        "-p",
        "no:cacheprovider",
        "-c",
        os.devnull,
        "--noconftest",
    ]
    search_path = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    variables = os.environ | {"PYTHONPATH": search_path, "PYTHONDONTWRITEBYTECODE": "1"}
    report = subprocess.run(
        [*command, "-rA", "--tb=line", "-k", NOT_OF_A_TREE, path], capture_output=True, text=True, env=variables
    ).stdout
    passed, failed = (
        re.findall(rf"^{word} \S*::(\w+)\S*", report, re.MULTILINE) for word in ("PASSED", "(?:FAILED|ERROR)")
    )
    print(f"{len(passed)} passed, {len(failed)} failed")
    assert set(failed) <= DIFFERING and len(passed) > 9 * len(failed) > 0, report


@pytest.fixture(params=["memory", "file", "periodic"])
def trees(request, tmp_path):
    """Ours of both sets of points, and then SciPy's."""
    box = [1, 0, 1] if request.param == "periodic" else None
    ours = [KDTree(points, boxsize=box) for points in (POINTS, OTHERS)]
    if request.param != "memory":
        ours[0].save(tmp_path / "x.h5")
        ours[0] = KDTree.open(tmp_path / "x.h5")
    return *ours, *(scipy.spatial.KDTree(points, boxsize=box) for points in (POINTS, OTHERS))


def assert_alike(found, expected):
    assert type(found) is type(expected)
    np.testing.assert_allclose(found, expected, rtol=1e-12, strict=True)


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_queries(trees, p):
    ours, _, theirs, _ = trees
    for queries in (OTHERS, OTHERS[0], OTHERS[:12].reshape(3, 4, 3), OTHERS[:0]):
        for options in ({}, {"k": 4, "distance_upper_bound": 0.05}, {"k": [1]}, {"k": [3, 1], "workers": -1}):
            for pair in zip(ours.query(queries, p=p, **options), theirs.query(queries, p=p, **options), strict=True):
                assert_alike(*pair)
        for r in (0.1, 0, np.inf, RANDOM.random(queries.shape[:-1]) / 5):
            found, expected = (tree.query_ball_point(queries, r, p, return_sorted=True) for tree in (ours, theirs))
            assert (
                type(found) is type(expected)
                and np.array(found, object).tolist() == np.array(expected, object).tolist()
            )
            assert_alike(*(tree.query_ball_point(queries, r, p, return_length=True) for tree in (ours, theirs)))
    for name in ("n", "m", "data", "mins", "maxes"):
        assert_alike(getattr(ours, name), getattr(theirs, name))
    assert np.array_equal(ours.boxsize, theirs.boxsize)


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_pairs(trees, p):
    ours, our_other, theirs, their_other = trees
    for r in (0.03, 0.2):
        assert (
            ours.query_pairs(r, p)
            == theirs.query_pairs(r, p)
            == set(map(tuple, ours.query_pairs(r, p, output_type="ndarray")))
        )
        assert ours.query_ball_tree(our_other, r, p) == list(map(sorted, theirs.query_ball_tree(their_other, r, p)))
    for form in ("dok_matrix", "coo_matrix"):
        found = ours.sparse_distance_matrix(their_other, 0.05, p, form)
        expected = theirs.sparse_distance_matrix(their_other, 0.05, p, form)
        assert type(found) is type(expected) and abs(found - expected).max() < 1e-15
    own, other = RANDOM.random(3000), RANDOM.random(700)
    for radii in (0.1, [0.3, 0, 0.05, 9], np.linspace(0, 1, 12)):
        for options in ({}, {"weights": (own, other)}, {"weights": (own, None)}, {"cumulative": np.size(radii) == 4}):
            expected = theirs.count_neighbors(their_other, radii, p, **options)
            np.testing.assert_allclose(ours.count_neighbors(our_other, radii, p, **options), expected, strict=True)


def test_edges_are_as_in_scipy():
    grid = np.indices((9, 9)).reshape(2, -1).T
    ours, theirs = KDTree(grid), scipy.spatial.KDTree(grid)
    for bound in (0, 1, 1.5):
        assert np.array_equal(*(tree.query(grid, 5, distance_upper_bound=bound)[0] for tree in (ours, theirs)))
        assert ours.query_pairs(bound) == theirs.query_pairs(bound)
    radii = [0, 1, 1, 2, 5]
    assert np.array_equal(*(tree.count_neighbors(tree, radii, cumulative=False) for tree in (ours, theirs)))


def test_many_hits_beside_few():
    points = np.concatenate([RANDOM.random((2000, 2)), np.zeros((1500, 2))])
    assert len(KDTree(points).query_pairs(0, output_type="ndarray")) == 1500 * 1499 // 2


def test_a_result_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("kdstore.interface.checks.MAX_RESULTS", 100_000)
    with pytest.raises(LimitError, match="smaller radius"):
        KDTree(POINTS).query_pairs(9)


def test_only_a_plain_file_opens(tmp_path):
    kdstore.build(POINTS.astype("f4"), tmp_path / "x.h5")
    tree, theirs = KDTree.open(tmp_path / "x.h5"), scipy.spatial.KDTree(POINTS.astype("f4"))
    assert tree.count_neighbors(tree, 0.1, 1) == theirs.count_neighbors(theirs, 0.1, 1)
    for options in ({"scale": "minmax"}, {"metric": "cosine"}, {"shards": 2}):
        kdstore.build(POINTS, path := tmp_path / next(iter(options)), **options)
        with pytest.raises(UsageError, match=r"kdstore\.open"):
            KDTree.open(path)
