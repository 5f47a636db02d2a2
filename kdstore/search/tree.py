"""Driving the kernels over one tree: the order of a batch, its threads, and tree or sweep."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from kdstore.base.arrays import INT64, Floats, Ints
from kdstore.base.interrupts import NEVER, current_interrupt
from kdstore.base.threads import for_spans
from kdstore.base.units import MEASURE
from kdstore.interface.checks import result_size
from kdstore.interface.search import NotBriefError, Search
from kdstore.kernels.batch import (
    NO_INTS,
    OUT_OF_RANGE,
    Order,
    Scratch,
    View,
    Wanted,
    count_within,
    find_nearest,
    mark_live,
    mark_passing,
    new_scratch,
    sum_shells,
)
from kdstore.kernels.cells import write_pairs
from kdstore.kernels.columns import COLUMN
from kdstore.kernels.jit import Entry, entry_for
from kdstore.kernels.leaders import LEADERS_K
from kdstore.kernels.norms import Euclidean, Minkowski, Norm
from kdstore.kernels.order import QUERY_BITS, are_in_order, find_homes, sort_by_home
from kdstore.kernels.sweep import GROUP
from kdstore.kernels.times import kind_of_times
from kdstore.kernels.traverse import ENDLESS, FROM_HOME, SCAN_ALL
from kdstore.kernels.tree import NO_PROGRAM
from kdstore.search.selection import RARE_FROM, Selection, Selections
from kdstore.search.sweep import Sweeper
from kdstore.spaces.ranges import check_coordinates
from kdstore.storage.store import Store

ORDER_FROM = 128  # queries in a batch that is worth sorting
ORDER_BITS = 16  # of a home leaf's number, at the most, that a batch is sorted by
DENSE_BATCH = 4096  # a batch with a query for every so many points reads most of the file
SCRATCH_K = 8192  # each thread keeps its scratch memory for up to so many neighbours
BRIEF_TERMS = 2**13  # a brief search scans this many blocks of one axis

# A batch's first span is timed to size the others. These keep it short, whatever its queries cost.
FIRST_QUERIES, FIRST_NEIGHBOURS = 128, 4096
FIRST_EASY_QUERIES = 2048  # in no dimensions; a query's cost about doubles with every two
FIRST_HITS, SPARE_HITS = 32, 8192  # of room for each query's hits, and on top; untouched room costs nothing
FIRST_HOMES = 2048

SWEEP_FROM = 8  # dimensions
SWEEP_GAIN = 5  # a block costs the sweep about this many times less than it costs the tree
LONE_GAIN = 3  # the same for a lone query, which shares the reading of the sketch with no other
SWEEP_TRIALS = 5  # queries
# The sweep pays only if its shortlist is a small share of the points: they must be this many times k.
SWEEP_SHARE_WITH_LEADERS, SWEEP_SHARE = 16, 256

_EUCLIDEAN = Euclidean()
_AS_GIVEN, _SCANNING = Order(), Order(start=SCAN_ALL)
_NO_WINDOW = (0, 0)
_ARE_IN_ORDER, _SORT_BY_HOME = entry_for(are_in_order), entry_for(sort_by_home)

# A search kernel, and its task: the norm, the points, what is wanted, and the arrays that it fills.
Kernel = Callable[..., int]
Task = tuple[Any, ...]


class _TooRareError(Exception):
    """Testing each candidate has used up a filter's credit."""


@lru_cache(64)
def _minkowski(dimensions: int, period: tuple[float, ...] | None, p: float) -> Minkowski:
    return Minkowski(float(p), np.array(period or [np.inf] * dimensions), corner=0, spread=dimensions ** (1 / p))


@cache
def _entries(kernel: Kernel, handle_type: np.dtype[Any]) -> dict[type, Entry]:
    return {norm: entry_for(kernel, handle_type, norm) for norm in (Euclidean, Minkowski)}


def _filtered(
    kernel: Kernel,
    task: Task,
    selection: Selection,
    order: Order,
    start: int,
    stop: int,
    patience: int,
    scratch: Scratch,
    k: int,
) -> int:
    """Run a kernel under a filter. While that has no bitmaps, a costly search draws on its credit."""
    view, usual = selection.view, RARE_FROM * k * (stop - start)
    if view[1] is NO_PROGRAM:
        return kernel(task, view, order, start, stop, patience, scratch)
    allowed = usual + selection.credit
    scanned = kernel(task, view, order, start, stop, allowed if allowed < patience else patience, scratch)
    if scanned > usual:
        current_interrupt().check()
        selection.credit = max(allowed - scanned, 0)
    if scanned >= allowed:
        raise _TooRareError
    return scanned


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.scratch = new_scratch(SCRATCH_K)


_THREAD = _PerThread()


class TreeSearch:
    """Takes points in tree space, and gives records."""

    def __init__(self, store: Store) -> None:
        self.store, self.shape, self.selections = store, store.header.shape, Selections(store)
        space = store.header.space
        self._dimensions, self._period = space.tree_dimensions, space.period
        self._unfiltered = store.handle, NO_PROGRAM
        self._brief_patience = BRIEF_TERMS // self._dimensions + 1
        # A smaller batch gains nothing from being ordered, shared or swept.
        self._planned_from = ORDER_FROM if self._dimensions < SWEEP_FROM else GROUP
        self._sweeper = Sweeper(store)
        self._find, self._count = _entries(find_nearest, store.handle.dtype), _entries(count_within, store.handle.dtype)

    def norm(self, p: float) -> Norm:
        return _EUCLIDEAN if p == 2 and self._period is None else _minkowski(self._dimensions, self._period, p)

    def nearest(self, points: Floats, search: Search, wanted: Wanted) -> tuple[Floats, Ints]:
        """Distances and records, as (m, k) or, with offsets, (1, hits). A missing neighbour's is the point count."""
        count, k, offsets, norm = len(points), search.k, wanted.offsets, self.norm(search.p)
        shape = count, k
        if len(offsets):
            shape, k = (1, offsets.item(-1)), wanted.most
        distances, records = np.empty(shape), np.empty(shape, INT64)
        find, task = self._find[type(norm)].call, (norm, points, wanted, distances, records)
        if count < self._planned_from and count * k <= FIRST_NEIGHBOURS and search.algorithm != "brute":
            if self._sweeper.stored and self._may_sweep(search, wanted):
                self._tree_or_sweep(find, task, search)
            else:
                self._in_one_go(find, task, search, k)
            return distances, records
        with self._advice(count, search):
            order = self._in_tree_order(points, search)
            if count >= GROUP and self._may_sweep(search, wanted) and self._boxes_fail(find, task, search):
                self._sweep(task, search, order)
            else:
                self._in_spans(find, task, search, k, order)
        return distances, records

    def count(self, points: Floats, search: Search, wanted: Wanted) -> Ints:
        norm, counts = self.norm(search.p), np.empty(len(points), INT64)
        tally, task = self._count[type(norm)].call, (norm, points, wanted, counts, NO_INTS, _NO_WINDOW, False)
        if len(points) < self._planned_from:
            self._in_one_go(tally, task, search, 1)
            return counts
        with self._advice(len(points), search):
            self._in_spans(tally, task, search, 1, self._in_tree_order(points, search))
        return counts

    def within(self, points: Floats, search: Search, wanted: Wanted) -> Ints:
        """Each hit as a query and a record in one integer, in no order and without distances. It takes no filter."""
        found = self._listed(points, search, wanted, self._in_tree_order(points, search), are_own=False)
        return found[0] if len(found) == 1 else np.concatenate(found)

    def pairs(self, search: Search, wanted: Wanted) -> Ints:
        """(n, 2) the records of every two of the tree's points that are within reach of each other, in no order."""
        blocks, records = self.store.arrays["points"], self.store.arrays["rows"]
        points = np.ascontiguousarray(blocks.transpose(0, 2, 1), np.float64).reshape(-1, self._dimensions)
        positions = np.arange(len(records))
        order = Order(positions // self.shape.leaf_size << QUERY_BITS | positions, FROM_HOME)
        found = self._listed(points[: len(records)], search, wanted, order, are_own=True)
        pairs, done = np.empty((sum(map(len, found)), 2), INT64), 0
        while found:
            write_pairs(records, hits := found.pop(), pairs[done:])
            done += len(hits)
        return pairs

    def shells(self, points: Floats, search: Search, bounds: Floats, query_weights: Floats, weights: Floats) -> Floats:
        """For each of some ascending bounds, the pairs within it and beyond the one before. It takes no filter."""
        norm, totals = self.norm(search.p), [np.zeros(len(bounds))]
        add = entry_for(sum_shells, self.store.handle.dtype, norm is _EUCLIDEAN).call

        def add_span(_: Task, *rest: Any) -> int:
            totals.append(own := np.zeros(len(bounds)))
            return add((norm, points, Wanted(MEASURE), bounds, query_weights, weights, own), *rest)

        with self._advice(len(points), search):
            self._in_spans(add_span, (norm, points), search, 1, self._in_tree_order(points, search))
        return np.sum(totals, axis=0)

    def in_box(self, low: Floats, high: Floats, search: Search, window: tuple[int, int], most: int) -> tuple[int, Ints]:
        """How many of a window of records lie in a box and, unless more than `most` do, those records."""
        norm = Minkowski(p=np.inf, periods=np.full(len(low), np.inf), corner=len(low), spread=1.0)
        corners, inside = np.concatenate([low, high])[None], Wanted(MEASURE, reach=0.0)
        found, listed = np.zeros(1, np.int64), np.empty(min(most, window[1] - window[0]), np.int64)

        def list_anew(*arguments: Any) -> int:
            found[0] = 0  # a rare filter makes a second try
            return self._count[Minkowski].call(*arguments)

        self._in_one_go(list_anew, (norm, corners, inside, found, listed, window, False), search, 1)
        return int(found[0]), listed[: found[0]]

    def warm(self) -> None:
        """Compile what only some queries reach, by searching no points."""
        store, nowhere = self.store, np.full(self._dimensions, np.inf)
        self.in_box(nowhere, -nowhere, Search(), (0, 1), 1)
        empty = store.handle.copy()
        empty["size"] = 0
        mark_passing(empty, NO_PROGRAM, np.empty(0, np.uint16), NEVER.address, 0, 0)
        mark_live(empty, NO_PROGRAM, np.empty(0, np.uint8))
        if "text" in store.header.info.kinds.values():
            kind_of_times(np.zeros(1, COLUMN), 0, NEVER.address)
        if self._dimensions >= SWEEP_FROM:
            query, answers = np.ones((1, self._dimensions)), (np.empty((1, 1)), np.empty((1, 1), np.int64))
            self._sweeper.run(empty, query, _AS_GIVEN, Wanted(MEASURE), answers, 1)

    def _listed(self, points: Floats, search: Search, wanted: Wanted, order: Order, are_own: bool) -> list[Ints]:
        """The hits of each span of turns."""
        norm, window = self.norm(search.p), (0, self.shape.points)
        tally, found, total, each = self._count[type(norm)].call, {}, 0, FIRST_HITS

        def list_span(_: Task, view: View, order: Order, start: int, stop: int, *rest: Any) -> int:
            nonlocal total, each
            room = (stop - start) * each + SPARE_HITS
            while True:
                count, listed = np.zeros(1, INT64), np.empty(room, INT64)
                scanned = tally((norm, points, wanted, count, listed, window, are_own), view, order, start, stop, *rest)
                result_size(total + (used := count.item()), "use a smaller radius, or only count")
                if used <= room:
                    found[start], total, each = listed[:used], total + used, 2 * used // max(stop - start, 1) + 1
                    return scanned
                room = used

        if len(order.visits) or len(points) >= self._planned_from:
            with self._advice(len(points), search):
                self._in_spans(list_span, (norm, points), search, 1, order)
        else:
            self._in_one_go(list_span, (norm, points), search, 1)
        return [found[start] for start in sorted(found)]

    def _in_one_go(self, kernel: Kernel, task: Task, search: Search, k: int, patience: int = ENDLESS) -> None:
        """Answer a small batch with one call of the kernel, or with a second if its filter proves rare."""
        points, patience = task[1], self._brief_patience if search.brief else patience
        scratch = self._scratch(k)
        if not search.where:
            scanned = kernel(task, self._unfiltered, _AS_GIVEN, 0, len(points), patience, scratch)
        else:
            selection = self.selections.of(search)
            if search.brief and selection.bitmaps is None:
                patience = patience // selection.tests + 1
            try:
                scanned = _filtered(kernel, task, selection, _AS_GIVEN, 0, len(points), patience, scratch, k)
            except _TooRareError:
                self.selections.build_bitmaps(selection, search)
                scanned = kernel(task, selection.view, _AS_GIVEN, 0, len(points), patience, scratch)
        if not 0 <= scanned < patience:
            self._check(scanned, points)
            raise NotBriefError

    def _in_spans(self, kernel: Kernel, task: Task, search: Search, k: int, order: Order) -> None:
        if search.brief:
            raise NotBriefError
        points, selection = task[1], self.selections.of(search) if search.where else None

        def answer(start: int, stop: int) -> None:
            if selection is None:
                result = kernel(task, self._unfiltered, order, start, stop, ENDLESS, self._scratch(k))
            else:
                result = _filtered(kernel, task, selection, order, start, stop, ENDLESS, self._scratch(k), k)
            self._check(result, points)

        # Each query tests a block or more for every few neighbours, and brute force tests them all.
        if selection and (len(points) * k >= selection.credit or order.start == SCAN_ALL):
            self.selections.build_bitmaps(selection, search)
        try:
            for_spans(answer, len(points), search.threads, self._first_span(k, search))
        except _TooRareError:
            assert selection
            self.selections.build_bitmaps(selection, search)
            for_spans(answer, len(points), search.threads, self._first_span(k, search))

    def _scratch(self, k: int) -> Scratch:
        scratch = _THREAD.scratch if k <= SCRATCH_K else new_scratch(min(k, self.shape.points))
        interrupt = current_interrupt()
        return scratch if interrupt is NEVER else scratch._replace(interrupt=interrupt.address)

    def _with_bitmaps(self, search: Search) -> Selection | None:
        if not search.where:
            return None
        self.selections.build_bitmaps(selection := self.selections.of(search), search)
        return selection

    def _check(self, result: int, points: Floats) -> None:
        """Raise the error that a kernel's result stands for, if any."""
        current_interrupt().check()
        if result == OUT_OF_RANGE:
            check_coordinates(points, "query")
        if result < 0:
            raise self.store.damaged("/rows holds a row that does not exist")

    def _advice(self, count: int, search: Search) -> AbstractContextManager[None]:
        dense = search.algorithm == "brute" or (count >= ORDER_FROM and count * DENSE_BATCH >= self.shape.points)
        return self.store.reading_ahead() if dense and self.store.file else nullcontext()

    def _first_span(self, k: int, search: Search) -> int:
        if search.algorithm == "brute":
            return 1
        in_these_dimensions = FIRST_EASY_QUERIES // 2 ** (self._dimensions // 2)
        return max(1, min(FIRST_QUERIES, FIRST_NEIGHBOURS // max(k, 1), in_these_dimensions))

    def _in_tree_order(self, points: Floats, search: Search) -> Order:
        count, leaves = len(points), self.shape.leaves
        if search.algorithm == "brute":
            return _SCANNING
        if count < ORDER_FROM:
            return _AS_GIVEN
        visits = np.empty(count, INT64)
        splits = self.store.arrays["nodes/split_dim"], self.store.arrays["nodes/split_value"]
        find = entry_for(find_homes, splits[1].dtype).call
        for_spans(partial(find, *splits, leaves, points, visits), count, search.threads, FIRST_HOMES)
        if _ARE_IN_ORDER.call(visits):
            return Order(visits, FROM_HOME)
        shift, ordered = max(0, self.shape.depth - min(count.bit_length() - 1, ORDER_BITS)), np.empty_like(visits)
        _SORT_BY_HOME.call(visits, shift, np.zeros((leaves >> shift) + 2, np.uint32), ordered)
        return Order(ordered, FROM_HOME, scattered=True)

    def _may_sweep(self, search: Search, wanted: Wanted) -> bool:
        share = SWEEP_SHARE_WITH_LEADERS if search.k <= LEADERS_K else SWEEP_SHARE
        suits = self._dimensions >= SWEEP_FROM and search.k * share <= self.shape.points and not len(wanted.offsets)
        return suits and search.algorithm == "auto" and self.norm(search.p) is _EUCLIDEAN and not search.brief

    def _sweep(self, task: Task, search: Search, order: Order) -> None:
        (_, points, wanted, *answers), selection = task, self._with_bitmaps(search)
        handle = selection.view[0] if selection else self.store.handle
        self._check(self._sweeper.run(handle, points, order, wanted, tuple(answers), search.threads), points)

    def _tree_or_sweep(self, find: Kernel, task: Task, search: Search) -> None:
        """A few queries are their own trial."""
        try:
            self._in_one_go(find, task, search, search.k, self._sweeper.break_even(LONE_GAIN) * len(task[1]))
        except NotBriefError:
            self._sweeper.note_trial(failed=True)
            with self.store.reading_ahead():
                self._sweep(task, search, _AS_GIVEN)
        else:
            self._sweeper.note_trial(failed=False)

    def _boxes_fail(self, find: Kernel, task: Task, search: Search) -> bool:
        """Try the tree on a few queries, giving up on each where the sweep would have been done."""
        points, count = task[1], len(task[1])
        selection = self._with_bitmaps(search)  # in so many dimensions, a batch tests most points anyway
        view = selection.view if selection else self._unfiltered
        trials = range(0, count, count // min(SWEEP_TRIALS, count // 4))
        break_even, scratch = self._sweeper.break_even(SWEEP_GAIN), self._scratch(search.k)
        scanned = [find(task, view, _AS_GIVEN, trial, trial + 1, 2 * break_even, scratch) for trial in trials]
        self._check(min(scanned), points)
        self._sweeper.note_trial(failed := sum(scanned) > break_even * len(trials))
        return failed
