"""Driving the kernels over one tree: the order of a batch, its threads, and tree or sweep."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.threads import for_spans
from kdstore.interface.search import Search
from kdstore.kernels import sweep, units
from kdstore.kernels.batch import ENDLESS, OUT_OF_RANGE, Answers, Queries, count_within, find_nearest, new_scratch
from kdstore.kernels.jit import compiled_for
from kdstore.kernels.ladder import LADDER_K
from kdstore.kernels.norms import Euclidean, Minkowski, Norm
from kdstore.kernels.order import find_homes, restore_order, sort_by_home
from kdstore.kernels.pool import NO_PAGE
from kdstore.kernels.traverse import FROM_ROOT, SCAN_ALL, new_stack
from kdstore.kernels.tree import Tree
from kdstore.search.selection import select
from kdstore.search.sweep import run_sweep
from kdstore.spaces.ranges import check_coordinates
from kdstore.spaces.units import ROOT_OF_MEASURE, Unit
from kdstore.storage.store import Store

ORDER_FROM = 128  # queries in a batch that is worth sorting
ORDER_BITS = 16  # of a home leaf's number, at the most, that a batch is sorted by
FEW_NEIGHBOURS = 64  # the largest k of `nearest_few`
SHORT_ANSWER = 4  # neighbours
DENSE_BATCH = 4096  # a batch with a query for every so many points reads most of the file
FILTER_CACHE_BYTES, FILTER_CACHE_ENTRIES = 2**27, 1024
FILTER_BLOCK_BYTES = 3  # what a filter's two bitmaps take for each block, rounded up

# A batch's first span is timed to size the others. These keep it short, whatever its queries cost.
FIRST_QUERIES, FIRST_NEIGHBOURS = 128, 4096
FIRST_EASY_QUERIES = 2048  # in no dimensions; a query's cost about doubles with every two
FIRST_HOMES, FIRST_COPIES = 2048, 8192

SWEEP_FROM = 8  # dimensions
SWEEP_GAIN = 5  # a block costs the sweep about this many times less than it costs the tree
SWEEP_OVERHEAD = 8  # what it spends on each query besides, in the tree's blocks
SWEEP_TRIALS = 5  # queries
# The sweep pays only if its shortlist is a small share of the points: they must be this many times k.
SWEEP_SHARE_WITH_LADDER, SWEEP_SHARE = 16, 256

UNBOUNDED = np.array([units.UNBOUNDED])

_NO_INTS = np.empty(0, np.int64)
_EUCLIDEAN = Euclidean()


class Wanted(NamedTuple):
    """What a nearest-neighbour search is to return."""

    bounds: Floats  # (1,) or (m,) the largest measure that counts
    unit: Unit  # of the distances; MEASURE for the measures themselves
    offsets: Ints | None = None  # (m + 1,) to give each query its own k; otherwise each gets Search.k
    after: tuple[float, float] = NO_PAGE  # only hits behind this (measure, row)


def _by_query(turns: Array | None, threads: int | None, *by_turn: Array) -> list[Array]:
    """Flat answers, from the order in which they were found to that of the queries."""
    if turns is None:
        return list(by_turn)
    by_query = [np.empty_like(found) for found in by_turn]

    def restore(start: int, stop: int) -> None:
        for pair in zip(by_turn, by_query, strict=True):
            found, ordered = (array.view(np.int64).reshape(len(turns), -1) for array in pair)
            restore_order(found, turns, ordered, start, stop)

    for_spans(restore, len(turns), threads, FIRST_COPIES)
    return by_query


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.scratch = new_scratch(FEW_NEIGHBOURS)


_FEW = _PerThread()


class TreeSearch:
    """Takes points in tree space, and gives records."""

    def __init__(self, store: Store) -> None:
        self.store, self.shape = store, store.header.shape
        space = store.header.space
        self._plain = space.plain
        self._wraps = space.period is not None
        self._periods = np.array(space.period or [np.inf] * space.tree_dimensions)
        self._tree = store.tree
        # How many queries are too few to gain from sorting, threads or the sweep.
        self.few = ORDER_FROM - 1 if space.tree_dimensions < SWEEP_FROM else sweep.GROUP - 1
        filters = max(2, min(FILTER_CACHE_ENTRIES, FILTER_CACHE_BYTES // (FILTER_BLOCK_BYTES * self.shape.blocks)))
        self._select = lru_cache(filters)(partial(select, store))

    @property
    def extent(self) -> tuple[Floats, Floats]:
        """The box around all points."""
        root = self.store.arrays["nodes/boxes"][-1].astype(np.float64)
        return root[:, 0].min(axis=1), root[:, 1].max(axis=1)

    def nearest(self, points: Floats, search: Search, wanted: Wanted) -> tuple[Floats, Ints]:
        """Flat distances and records. A missing neighbour's record is the point count."""
        count, offsets = len(points), wanted.offsets
        if offsets is None:
            offsets, total, k = _NO_INTS, count * search.k, min(search.k, self.shape.points)
        else:
            total, k = int(offsets[-1]), int(np.diff(offsets).max(initial=1))
        answers = Answers(np.empty(total), np.empty(total, np.int64), offsets, search.k, k, wanted.after, wanted.unit)
        tree, norm = self._filtered(search), self.norm(search.p)
        queries = self._queries(points, wanted.bounds, search)

        def answer(start: int, stop: int, patience: int = ENDLESS) -> int:
            scanned = find_nearest(tree, norm, queries, answers, start, stop, patience, *new_scratch(k))
            if scanned < 0:
                self._explain(scanned, points)
            return scanned

        with self._advice(count, search):
            may_sweep = search.algorithm == "auto" and norm is _EUCLIDEAN and wanted.offsets is None
            sweeps = may_sweep and self._boxes_fail(answer, count, k)
            queries, turns = self._in_tree_order(queries, search.threads)
            # Scattered short answers would have the threads fight over cache lines.
            queries = queries._replace(by_turn=sweeps or (wanted.offsets is None and search.k <= SHORT_ANSWER))
            if not sweeps:
                for_spans(answer, count, search.threads, self._first_span(k, search))
            elif failure := run_sweep(tree, self.extent, queries, answers, search.threads):
                self._explain(failure, points)
        if not queries.by_turn:
            return answers.distances, answers.records
        distances, records = _by_query(turns, search.threads, answers.distances, answers.records)
        return distances, records

    def nearest_few(self, points: Floats, k: int) -> tuple[Floats, Ints]:
        """`nearest` as (m, k), for a few Euclidean queries without options: most of their time is Python's."""
        count = len(points)
        distances, records = np.empty((count, k)), np.empty((count, k), np.int64)
        # Plain tuples for Queries and Answers, as making those would add a sixth to the time.
        visits, by_turn, home, unchecked = _NO_INTS, False, FROM_ROOT, True
        queries = points, UNBOUNDED, visits, by_turn, home, unchecked
        offsets, width = _NO_INTS, k
        answers = distances.ravel(), records.ravel(), offsets, width, k, NO_PAGE, ROOT_OF_MEASURE
        scanned = self._find_few(self._tree, _EUCLIDEAN, queries, answers, 0, count, ENDLESS, *_FEW.scratch)
        if scanned < 0:
            self._explain(scanned, points)
        return distances, records

    @cached_property
    def _find_few(self) -> Callable[..., int]:
        return compiled_for(find_nearest, self._tree, _EUCLIDEAN, *self._one_query(), 0, 0, 0, *new_scratch(1))

    def _one_query(self) -> tuple[Queries, Answers]:
        queries = self._queries(np.ones((1, self._tree.dimensions)), UNBOUNDED, Search())
        return queries, Answers(np.empty(1), np.empty(1, np.int64), _NO_INTS, 1, 1, NO_PAGE, ROOT_OF_MEASURE)

    def count(self, points: Floats, bounds: Floats, search: Search) -> Ints:
        tree, norm, counts = self._filtered(search), self.norm(search.p), np.zeros(len(points), np.int64)

        def tally(start: int, stop: int) -> None:
            if count_within(tree, norm, queries, counts, _NO_INTS, (0, 0), start, stop, new_stack()) < 0:
                self._explain(OUT_OF_RANGE, points)

        with self._advice(len(points), search):
            queries, turns = self._in_tree_order(self._queries(points, bounds, search), search.threads)
            for_spans(tally, len(points), search.threads, self._first_span(1, search))
        return _by_query(turns, search.threads, counts)[0]

    def in_box(self, low: Floats, high: Floats, search: Search, window: tuple[int, int], most: int) -> tuple[int, Ints]:
        """How many of a window of records lie in a box and, unless more than `most` do, those records."""
        norm = Minkowski(p=np.inf, periods=np.full(len(low), np.inf), corner=len(low), spread=1.0)
        queries = self._queries(np.concatenate([low, high])[None], np.zeros(1), search)._replace(unchecked=False)
        found, listed = np.zeros(1, np.int64), np.empty(min(most, window[1] - window[0]), np.int64)
        count_within(self._filtered(search), norm, queries, found, listed, window, 0, 1, new_stack())
        return int(found[0]), listed[: found[0]]

    def warm(self) -> None:
        """Compile what only some queries reach, by searching no points."""
        nowhere = np.full(self._tree.dimensions, np.inf)
        self.in_box(nowhere, -nowhere, Search(), (0, 1), 1)
        if self._tree.dimensions >= SWEEP_FROM:
            nothing = self._tree._replace(passing=np.zeros(self.shape.blocks, np.uint16))
            run_sweep(nothing, self.extent, *self._one_query(), 1)

    def _explain(self, failure: int, points: Floats) -> None:
        if failure == OUT_OF_RANGE:
            check_coordinates(points, "query")
        raise self.store.damaged("/rows holds a row that does not exist")

    def _filtered(self, search: Search) -> Tree:
        if not search.where:
            return self._tree
        passing, live = self._select(search.where)
        return self._tree._replace(passing=passing, live=live)

    def norm(self, p: float) -> Norm:
        if p == 2 and not self._wraps:
            return _EUCLIDEAN
        return Minkowski(p, self._periods, corner=0, spread=len(self._periods) ** (1 / p))

    def _queries(self, points: Floats, bounds: Floats, search: Search) -> Queries:
        points = points.view()
        points.setflags(write=False)  # else read-only queries would compile kernels of their own
        home = SCAN_ALL if search.algorithm == "brute" else FROM_ROOT
        return Queries(points, bounds, visits=_NO_INTS, by_turn=False, home=home, unchecked=self._plain)

    def _advice(self, count: int, search: Search) -> AbstractContextManager[None]:
        dense = search.algorithm == "brute" or (count >= ORDER_FROM and count * DENSE_BATCH >= self.shape.points)
        return self.store.reading_ahead() if dense and self.store.file else nullcontext()

    def _first_span(self, k: int, search: Search) -> int:
        if search.algorithm == "brute":
            return 1
        in_these_dimensions = FIRST_EASY_QUERIES // 2 ** (self._tree.dimensions // 2)
        return max(1, min(FIRST_QUERIES, FIRST_NEIGHBOURS // k, in_these_dimensions))

    def _in_tree_order(self, queries: Queries, threads: int | None) -> tuple[Queries, Array | None]:
        """With each query's turn, unless the order stays as given."""
        count, leaves = len(queries.points), self.shape.leaves
        if count < ORDER_FROM or queries.home == SCAN_ALL:
            return queries, None
        homes, visits = np.empty(count, np.uint32), np.empty(count, np.int64)
        splits = self.store.arrays["nodes/split_dim"], self.store.arrays["nodes/split_value"]
        for_spans(partial(find_homes, *splits, leaves, queries.points, homes), count, threads, FIRST_HOMES)
        shift = max(0, self.shape.depth - min(count.bit_length() - 1, ORDER_BITS))
        sort_by_home(homes, shift, np.zeros((leaves >> shift) + 2, np.uint32), visits)
        return queries._replace(visits=visits), homes

    def _boxes_fail(self, answer: Callable[[int, int, int], int], count: int, k: int) -> bool:
        """Try the tree on a few queries, giving up on each where the sweep would have been done."""
        share = SWEEP_SHARE_WITH_LADDER if k <= LADDER_K else SWEEP_SHARE
        if self._tree.dimensions < SWEEP_FROM or count < sweep.GROUP or k * share > self.shape.points:
            return False
        trials = range(0, count, count // min(SWEEP_TRIALS, count // 4))
        break_even = self.shape.blocks // SWEEP_GAIN + SWEEP_OVERHEAD
        return sum(answer(trial, trial + 1, 2 * break_even) for trial in trials) > break_even * len(trials)
