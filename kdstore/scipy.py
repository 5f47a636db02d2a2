"""SciPy's KDTree, searching with kdstore. docs/scipy.md lists what differs."""

import math
import os
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, Self

import numpy as np

from kdstore import api
from kdstore.base.arrays import FLOAT64, Array, Floats
from kdstore.building.arrays import ArraySource
from kdstore.building.pipeline import build_store
from kdstore.building.recipe import Recipe
from kdstore.errors import DataError, PointError, UsageError, import_extra
from kdstore.interface import checks
from kdstore.interface.checks import Radii
from kdstore.interface.scan import scan
from kdstore.interface.search import Search
from kdstore.kernels.order import QUERY_BITS, QUERY_MASK
from kdstore.search.single import TreeIndex
from kdstore.spaces.metrics import MINKOWSKI

__all__ = ["KDTree", "cKDTree"]

_ENTRY = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)], align=True)


class KDTree:
    """A kd-tree with the interface of `scipy.spatial.KDTree`, whose answers are always exact.

    It has the attributes `data`, `n`, `m`, `leafsize`, `boxsize`, `mins` and `maxes`, and `index` is the kdstore index
    behind it. The methods share these arguments, and explain only their others.

    Args:
        data: The points, of the shape (n, m).
        leafsize: It changes nothing, and nor do the next two.
        compact_nodes: See `leafsize`.
        balanced_tree: See `leafsize`.
        copy_data: Whether `data` is a copy. The search always has a copy of its own.
        boxsize: The size of a periodic box: one number, or one for each axis, with 0 for an axis that does not wrap.
        x: The queries, with their coordinates along the last axis.
        r: The radius, which is inclusive.
        other: Another tree.
        p: The Minkowski p, from 1 to infinity.
        eps: It is accepted, and the answer stays exact.
        workers: The most threads to use, or -1 for one on each core.
    """

    def __init__(
        self,
        data: Any,
        leafsize: int = 10,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: Any = None,
    ) -> None:
        points = np.array(_real(data), FLOAT64, order="C", copy=copy_data or None)
        if points.ndim != 2:
            raise DataError("data must be of shape (n, m), where there are n points of dimension m")
        if leafsize < 1:
            raise UsageError("leafsize must be at least 1")
        box = None if boxsize is None else np.broadcast_to(np.asarray(boxsize, float), points.shape[1:])
        if box is not None and ((points < 0) | (points >= box))[:, box > 0].any():
            raise DataError("some points lie outside the periodic box, which runs from 0 up to boxsize")
        source = ArraySource(points if len(points) else np.zeros((1, points.shape[1])), None)  # an index needs a point
        try:
            store = build_store(source, Recipe.checked(source, period=None if box is None else box.tolist()))
        except PointError as error:
            raise DataError(f"data must be finite: {error}") from None
        self._adopt(TreeIndex(store), len(points), leafsize)
        self.data = points

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Map a file that `save` or `kdstore build` wrote. `data` is read only if it is used.

        Args:
            path: An index file with plain or periodic distance, no scaling and no skipped rows.
        """
        index, tree = api.open(path), cls.__new__(cls)
        info = index.info
        if (
            not isinstance(index, TreeIndex)
            or info.metric != MINKOWSKI.name
            or info.scale
            or len(index) < info.row_count
        ):
            raise UsageError(
                f"{path} has shards, skipped rows, scaling or a metric that a KDTree lacks; use kdstore.open for it"
            )
        tree._adopt(index, info.points, info.leaf_size)
        return tree

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tree as an index file, for `KDTree.open`, `kdstore.open` and `kdstore serve`.

        Args:
            path: Where to write. An existing file is replaced only if it is an index.
        """
        if not self.n:
            raise DataError("there are no points to save")
        self.index.save(path)

    @cached_property
    def data(self) -> Floats:
        return np.concatenate([batch.points for batch in scan(self.index)], dtype=FLOAT64)

    @cached_property
    def mins(self) -> Floats:
        return self.index.store.extent[0]

    @cached_property
    def maxes(self) -> Floats:
        return self.index.store.extent[1]

    def query(
        self,
        x: Any,
        k: Any = 1,
        eps: float = 0.0,
        p: float = 2.0,
        distance_upper_bound: float = math.inf,
        workers: int = 1,
    ) -> tuple[Any, Any]:
        """Return the distances and the rows of each query's nearest neighbours. A missing one has `inf` and `n`.

        Args:
            k: The number of neighbours, or a list of the ranks to return, from 1. With `k=1` the last axis is dropped.
            distance_upper_bound: Only neighbours that are nearer than this count.
        """
        ranks = None
        if type(k) is not int:
            if k is None or np.asarray(k).dtype.kind not in "iuf" or np.min(k) < 1 or (np.asarray(k) % 1).any():
                raise UsageError("k must be an integer or a sequence of integers, from 1")
            ranks, k = (np.asarray(k, int) - 1 if np.ndim(k) else None), int(np.max(k))
        points, shape = self._queries(x)
        search = _search(float(p), workers, k, float(distance_upper_bound))
        checks.result_size(len(points) * k, "lower k, or send the queries in batches")
        try:
            distances, rows = self.index.answer_query(points, search)
        except PointError as error:
            raise _not_finite(error) from None
        if not self.n or distance_upper_bound <= 0:
            distances[:], rows[:] = np.inf, self.n
        if ranks is not None:
            distances, rows, shape = distances[:, ranks], rows[:, ranks], (*shape, len(ranks))
        elif k > 1:
            shape = (*shape, k)
        return (distances.reshape(shape), rows.reshape(shape)) if shape else (distances.item(), rows[0, 0])

    def query_ball_point(
        self,
        x: Any,
        r: Any,
        p: float = 2.0,
        eps: float = 0.0,
        workers: int = 1,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """Return the rows within a radius: a list for one query, and otherwise an array of lists.

        Args:
            return_sorted: It changes nothing, because the rows always ascend.
            return_length: Whether to return only their number.
        """
        (points, shape), search = self._queries(x), _search(float(p), workers)
        radii = (
            r
            if type(r) is float
            else np.broadcast_to(np.asarray(r, FLOAT64), shape).ravel()
            if np.ndim(r)
            else float(r)
        )
        radii = checks.radii(radii, len(points), MINKOWSKI.name)
        try:
            if return_length:
                return (self.index.answer_count(points, radii, search) * (self.n > 0)).reshape(shape)[()]
            lists = self._lists(points, radii, search)
        except PointError as error:
            raise _not_finite(error) from None
        return np.fromiter(lists, object, len(lists)).reshape(shape) if shape else lists[0]

    def query_ball_tree(self, other: "KDTree", r: float, p: float = 2.0, eps: float = 0.0) -> list[list[int]]:
        """Return, for each of this tree's points, the list of the other's rows within a radius."""
        return self._peer(other)._lists(self.data, checks.at_least("r", r, 0), _search(float(p), 1))

    def query_pairs(self, r: float, p: float = 2.0, eps: float = 0.0, output_type: str = "set") -> Any:
        """Return the pairs (i, j) of rows, with i < j, whose points lie within a radius of each other.

        Args:
            output_type: `"set"`, or `"ndarray"` for an array of the shape (pairs, 2).
        """
        checks.choice("output_type", output_type, ("set", "ndarray"))
        pairs = self.index.pairs_within(checks.at_least("r", r, 0), _search(float(p), 1))
        return pairs if output_type == "ndarray" else set(zip(*pairs.T.tolist(), strict=True))

    def count_neighbors(
        self, other: "KDTree", r: Any, p: float = 2.0, weights: Any = None, cumulative: bool = True
    ) -> Any:
        """Count the pairs of a point here and a point of the other tree that lie within a radius, or each of several.

        Args:
            weights: A pair of arrays, either of which may be `None`, with a weight for each point of each tree. A pair
                of points then counts as the product. One array serves for both if the trees are the same.
            cumulative: If false, the radii must ascend, and each counts only the pairs beyond the one before.
        """
        radii = np.asarray(r, FLOAT64)
        if radii.ndim > 1 or np.isnan(radii).any() or (not cumulative and (np.diff(radii.ravel()) < 0).any()):
            raise UsageError("r must be one radius or a list of them, which must not decrease unless it is cumulative")
        if weights is not None and not isinstance(weights, tuple) and other is not self:
            raise UsageError("two different trees need a tuple of weights, with an array or None for each")
        pair = weights if isinstance(weights, tuple) else (weights, weights)
        own, theirs = (_weights(each, tree.n) for each, tree in zip(pair, (self, other), strict=True))
        distinct, places = np.unique(radii.ravel(), return_inverse=True)
        shells, peer = np.zeros(len(distinct)), self._peer(other)
        if (distinct >= 0).any() and peer.n:
            shells[distinct >= 0] = peer.index.shell_totals(
                self.data, distinct[distinct >= 0], _search(float(p), 1), own, theirs
            )
        counts = shells.cumsum()[places] if cumulative else shells[places] * (np.diff(places, prepend=-1) > 0)
        counts = counts.astype(np.intp) if own is None and theirs is None else counts
        return counts if radii.ndim else counts.item()

    def sparse_distance_matrix(
        self, other: "KDTree", max_distance: float, p: float = 2.0, output_type: str = "dok_matrix"
    ) -> Any:
        """Return the distances from this tree's points to the other's, without those above a bound.

        Args:
            max_distance: That bound, which is inclusive.
            output_type: `"dok_matrix"`, `"coo_matrix"`, `"dok_array"` or `"coo_array"` of `scipy.sparse`, `"dict"`, or
                `"ndarray"` for records with the fields i, j and v.
        """
        sparse_types = ("dok_matrix", "coo_matrix", "dok_array", "coo_array")
        checks.choice("output_type", output_type, ("dict", "ndarray", *sparse_types))
        hits = self._peer(other).index.radius(self.data[: self.n if other.n else 0], max_distance, p=p, threads=1)
        own = np.repeat(np.arange(len(hits)), np.diff(hits.offsets))
        if output_type == "dict":
            return dict(zip(zip(own.tolist(), hits.rows.tolist(), strict=True), hits.distances.tolist(), strict=True))
        if output_type == "ndarray":
            return np.rec.fromarrays([own, hits.rows, hits.distances], _ENTRY).view(np.ndarray).view(_ENTRY)
        layout, _, kind = output_type.partition("_")
        coo = getattr(import_extra("scipy.sparse", "scipy", "a sparse matrix"), f"coo_{kind}")
        return coo((hits.distances, (own, hits.rows)), shape=(self.n, other.n)).asformat(layout)

    def _adopt(self, index: TreeIndex, count: int, leafsize: int) -> None:
        self.index, self.n, self.m, self.leafsize = index, count, index.dimensions, int(leafsize)
        self.boxsize = None if index.info.period is None else np.nan_to_num(index.info.period, posinf=0)

    def _queries(self, x: Any) -> tuple[Floats, tuple[int, ...]]:
        """As a matrix, and the shape that they came in."""
        points = np.ascontiguousarray(_real(x), FLOAT64)
        if points.shape[-1] != self.m:
            raise DataError(f"x must consist of vectors of length {self.m}, but has the shape {points.shape}")
        return points.reshape(-1, self.m), points.shape[:-1]

    def _peer(self, other: "KDTree") -> "KDTree":
        """The other tree in this one's space, as that decides the distance."""
        if other.m != self.m:
            raise DataError(f"one tree has {self.m} dimensions, and the other {other.m}")
        if isinstance(other, KDTree) and other.index.info.period == self.index.info.period:
            return other
        return KDTree(other.data, boxsize=self.boxsize)

    def _lists(self, points: Floats, radii: Radii, search: Search) -> list[list[int]]:
        if not self.n:
            return [[] for _ in points]
        hits = self.index.records_within(points, radii, search)
        hits.sort()
        if len(points) == 1:
            return [hits.tolist()]
        flat, ends = (hits & QUERY_MASK).tolist(), hits.searchsorted(np.arange(len(points) + 1) << QUERY_BITS)
        return [flat[start:stop] for start, stop in pairwise(ends.tolist())]


class cKDTree(KDTree):
    """The same, under SciPy's older name."""


def _real(values: Any) -> Array:
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise TypeError("KDTree does not work with complex data")
    return array


def _not_finite(error: PointError) -> DataError:
    return DataError(f"'x' must be finite: {error}")


@lru_cache(64)
def _search(p: float, workers: int, k: int = 1, upper_bound: float = math.inf) -> Search:
    """SciPy's upper bound is exclusive."""
    reach = upper_bound if upper_bound == math.inf else math.nextafter(max(upper_bound, 0), 0)
    k, p = checks.whole_number("k", k), checks.minkowski_p(p, MINKOWSKI.name)
    return Search(k, p, checks.at_least("distance_upper_bound", reach, 0), threads=checks.threads(workers, "workers"))


def _weights(given: Any, count: int) -> Floats | None:
    weights = None if given is None else np.ascontiguousarray(given, FLOAT64)
    if weights is not None and weights.shape != (count,):
        raise UsageError(f"a tree of {count:,} points needs as many weights, not the shape {weights.shape}")
    return weights
