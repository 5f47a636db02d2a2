"""kdstore's SciPy and scikit-learn classes against those that they replace, on 1M points and one thread.

python -m bench.interfaces
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.spatial
import sklearn.neighbors

import kdstore.scipy
import kdstore.sklearn
from bench.datasets import uniform
from bench.timing import machine, print_table, ratio_row

POINTS, QUERIES = uniform(10**6, 3, 200_000)
CALLS = 2000
Job = tuple[Callable[[Any], object], int]  # what to do with a tree, and how many calls that makes


def reach(hits: int) -> float:
    """The radius within which a query finds about so many points."""
    return float((hits / len(POINTS) * 3 / 4 / np.pi) ** (1 / 3))


def one_by_one(call: Callable[[Any, Any], object], count: int = CALLS) -> Job:
    return lambda tree: [call(tree, point) for point in QUERIES[:count]], count


TREE_JOBS: dict[str, Job] = {
    "building": (lambda tree: type(tree)(POINTS), 1),
    "`query`, 200,000 at k=1": (lambda tree: tree.query(QUERIES), 1),
    "`query`, 200,000 at k=10": (lambda tree: tree.query(QUERIES, 10), 1),
    "the same with two workers": (lambda tree: tree.query(QUERIES, 10, workers=2), 1),
    "`query`, one point": one_by_one(lambda tree, point: tree.query(point)),
    "`query_ball_point`, 200,000 with 10 hits": (lambda tree: tree.query_ball_point(QUERIES, reach(10)), 1),
    "`query_ball_point`, 2,000 with 1,000 hits": (lambda tree: tree.query_ball_point(QUERIES[:2000], reach(1000)), 1),
    "`query_ball_point`, one point with 10 hits": one_by_one(
        partial(lambda r, tree, x: tree.query_ball_point(x, r), reach(10))
    ),
    "`query_ball_point`, one point with 1,000 hits": one_by_one(
        partial(lambda r, tree, x: tree.query_ball_point(x, r), reach(1000))
    ),
    "`query_ball_tree`, 3 hits": (lambda tree: tree.query_ball_tree(tree, reach(3)), 1),
    "`query_pairs` as an array, 1 hit": (lambda tree: tree.query_pairs(reach(1), output_type="ndarray"), 1),
    "`query_pairs` as an array, 10 hits": (lambda tree: tree.query_pairs(reach(10), output_type="ndarray"), 1),
    "`query_pairs` as an array, 50 hits": (lambda tree: tree.query_pairs(reach(50), output_type="ndarray"), 1),
    "`count_neighbors`, 10 hits": (lambda tree: tree.count_neighbors(tree, reach(10)), 1),
    "`count_neighbors`, 20 radii up to 100 hits": (
        lambda tree: tree.count_neighbors(tree, np.linspace(0, reach(100), 20)),
        1,
    ),
    "`sparse_distance_matrix` as COO, 3 hits": (
        lambda tree: tree.sparse_distance_matrix(tree, reach(3), output_type="coo_matrix"),
        1,
    ),
}
ESTIMATOR_JOBS: dict[str, Job] = {
    "`kneighbors_graph`, k=10": (lambda model: model.kneighbors_graph(None, 10), 1),
    "`kneighbors`, one point": one_by_one(lambda model, point: model.kneighbors([point])),
    "`radius_neighbors`, 200,000 with 10 hits": (lambda model: model.radius_neighbors(QUERIES, reach(10)), 1),
    "`radius_neighbors`, one point": one_by_one(lambda model, point: model.radius_neighbors([point], reach(10))),
}


def rows() -> Iterator[list[str]]:
    trees = [module.KDTree(POINTS) for module in (kdstore.scipy, scipy.spatial)]
    assert np.array_equal(*(tree.query(QUERIES, 10)[1] for tree in trees))
    models = [module.NearestNeighbors(n_jobs=1).fit(POINTS) for module in (kdstore.sklearn, sklearn.neighbors)]
    for peer, (ours, theirs), jobs in (("SciPy", trees, TREE_JOBS), ("scikit-learn", models, ESTIMATOR_JOBS)):
        for name, (job, calls) in jobs.items():
            yield [name, *ratio_row(partial(job, ours), {peer: partial(job, theirs)}, calls)]


def main() -> None:
    print(machine())
    print_table(["call", "kdstore", "the class that it replaces", "ratio"], rows())


if __name__ == "__main__":
    main()
