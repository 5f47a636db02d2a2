"""The filters that searches have used, and the choice between testing candidates and building bitmaps.

A new filter is a small program, which a search runs on each candidate that it meets. That costs nothing up front, but
a search meets about k / share of them if only that share passes. Bitmaps cost one pass over all points, and then let a
search skip whole subtrees. They are built for a big batch, and for a filter whose searches have proved as costly.
A filter that lists keys gets its bitmaps at once, and without a pass, from the records that have those keys.
"""

import sys
import threading
from collections import OrderedDict
from functools import cached_property, partial
from typing import Any

import numpy as np

from kdstore.base.arrays import Array, Ints, spans
from kdstore.base.interrupts import current_interrupt
from kdstore.base.threads import for_spans
from kdstore.errors import UsageError
from kdstore.interface.filters import Conditions, each_condition, listed_values
from kdstore.interface.keys import key_column
from kdstore.interface.periods import Period
from kdstore.interface.search import NotBriefError, Search
from kdstore.kernels.batch import mark_live, mark_passing, mark_records
from kdstore.kernels.jit import entry_for
from kdstore.kernels.memory import span_of
from kdstore.kernels.times import DATE, TIME_OF_DAY, kind_of_times
from kdstore.kernels.tree import NO_PROGRAM
from kdstore.search.program import compile_filter
from kdstore.storage.keys import Keys
from kdstore.storage.store import Store

CACHE_BYTES = 2**25  # and room for CACHED_BITMAPS on top
CACHED_BITMAPS = 8
_ENTRY_BYTES, _TEST_BYTES, _POINTER_BYTES = 1000, 300, 8  # what Python's objects for each take, rounded up
_FIRST_BLOCKS = 1024
_WAITING_SECONDS = 0.05  # for another thread's bitmaps, between looks at the interrupt

PASS_SHARE = 4  # bitmaps are built once testing has cost one part in this many of the pass that builds them
LEAST_CREDIT = 256  # blocks
RARE_FROM = 32  # blocks scanned for each neighbour, as when one point in 300 passes


class Selection:
    """What kernels take for one filter: the tree's handle, with bitmaps or without, and a program if without."""

    __slots__ = ("bitmaps", "building", "credit", "nbytes", "tests", "view")

    def __init__(self, handle: Array, program: Ints, tests: int, credit: int, nbytes: int) -> None:
        self.view, self.credit, self.nbytes = (handle, program), credit, nbytes  # `credit` is in blocks
        self.tests = max(tests, 1)
        self.bitmaps: tuple[Array, Array] | None = None
        self.building = threading.Lock()


class Selections:
    """One tree's cache of filters, bounded in bytes."""

    def __init__(self, store: Store) -> None:
        self._store, shape = store, store.header.shape
        self._bitmap_bytes = 2 * shape.blocks + shape.level_starts[-1]
        self._credit = max(shape.blocks // PASS_SHARE, LEAST_CREDIT)
        self._recent: OrderedDict[Conditions, Selection] = OrderedDict()
        self._lock, self.nbytes = threading.Lock(), 0
        self._times: dict[str, tuple[int, int]] = {}
        self._commas: dict[str, bool] = {}

    @cached_property
    def keys(self) -> Keys:
        return Keys([self._store])

    def of(self, search: Search) -> Selection:
        selection = self._recent.get(search.where)
        if selection is None:
            selection = self._new(search)
            self._keep(search.where, selection, 0)
        return selection

    def build_bitmaps(self, selection: Selection, search: Search) -> None:
        if search.brief:
            raise NotBriefError
        while not selection.building.acquire(timeout=_WAITING_SECONDS):
            current_interrupt().check()
        try:
            if selection.bitmaps is None:
                handle, selection.bitmaps = self._with_bitmaps(selection.view[1], search.threads)
                selection.view = handle, NO_PROGRAM
                self._keep(search.where, selection, self._bitmap_bytes)
        finally:
            selection.building.release()

    def check_times(self, search: Search) -> None:
        """A range on text needs a whole column of dates, or of times. Finding that out reads the column, once."""
        for name, allowed, _ in each_condition(search.where):
            if not isinstance(allowed, Period):
                continue
            store = self._store
            number = len(store.numbers) if name == store.header.info.label else store.numbers[name]
            if name not in self._times:
                if search.brief:
                    raise NotBriefError
                with store.reading_ahead():
                    found = kind_of_times(store.described, number, current_interrupt().address)
                current_interrupt().check()
                self._times[name] = found
            kinds, odd_cell = self._times[name]
            if not kinds & (TIME_OF_DAY if allowed.of_day else DATE):
                (example,) = store.gather(number, np.array([odd_cell])).to_list()
                wanted = "times of day" if allowed.of_day else "dates"
                raise UsageError(
                    f"where on column {name!r}: it holds text such as {example!r:.60}, and this range needs {wanted} "
                    "in ISO 8601; list the values instead"
                )

    def has_commas(self, name: str, brief: bool) -> bool:
        """Whether any cell of a text column has one. Finding that out reads the column, once."""
        if name not in self._commas:
            if brief:
                raise NotBriefError
            text = self._store.text_of(name)
            with self._store.reading_ahead():
                self._commas[name] = any(_has_comma(text[start:stop]) for start, stop in spans(len(text), 2**20))
        return self._commas[name]

    def _new(self, search: Search) -> Selection:
        nbytes, has_times, tests = _ENTRY_BYTES, False, each_condition(search.where)
        for _, allowed, _ in tests:
            has_times |= type(allowed) is Period
            nbytes += _TEST_BYTES
            if type(allowed) is tuple:
                nbytes += sum(map(sys.getsizeof, allowed)) + _POINTER_BYTES * len(allowed)
        if has_times:
            self.check_times(search)
        program = compile_filter(search.where, len(tests), self._store)
        selection = Selection(self._store.handle, program, len(tests), self._credit, nbytes + program.nbytes)
        key = self._store.header.info.key
        if key is not None and (keys := listed_values(search.where, key)) is not None:
            self._mark_keys(selection, keys)
        return selection

    def _mark_keys(self, selection: Selection, keys: list[Any]) -> None:
        store, shape, info = self._store, self._store.header.shape, self._store.header.info
        rows = self.keys.rows_of(key_column(keys, info))
        records = store.records_of(rows[rows != info.row_count])
        passing, live = selection.bitmaps = (
            np.zeros(shape.blocks, np.uint16),
            np.zeros(shape.level_starts[-1], np.uint8),
        )
        mark = entry_for(mark_records, store.handle.dtype).call
        if not mark(*selection.view, store.arrays["locator"], shape.locator_shift, records, passing, live):
            raise store.damaged("/keys, /locator and /rows disagree")
        handle = store.handle.copy()
        handle["passing"], handle["live"] = span_of(passing), span_of(live)
        selection.view, selection.nbytes = (handle, NO_PROGRAM), selection.nbytes + self._bitmap_bytes

    def _keep(self, where: Conditions, selection: Selection, more_bytes: int) -> None:
        """The oldest filters make room. One that is still in use is soon made again."""
        with self._lock:
            if more_bytes and (earlier := self._recent.pop(where, None)) is not None:
                self.nbytes -= earlier.nbytes
            selection.nbytes += more_bytes
            if self._recent.setdefault(where, selection) is selection:  # else another thread was quicker
                self.nbytes += selection.nbytes
            while self.nbytes > CACHE_BYTES + CACHED_BITMAPS * self._bitmap_bytes:
                self.nbytes -= self._recent.popitem(last=False)[1].nbytes

    def _with_bitmaps(self, program: Ints, threads: int | None) -> tuple[Array, tuple[Array, Array]]:
        store, shape = self._store, self._store.header.shape
        passing, live = np.empty(shape.blocks, np.uint16), np.zeros(shape.level_starts[-1], np.uint8)
        with store.reading_ahead():
            mark = partial(mark_passing, store.handle, program, passing, current_interrupt().address)
            for_spans(mark, shape.blocks, threads, _FIRST_BLOCKS)
        current_interrupt().check()
        handle, starts = store.handle.copy(), shape.level_starts
        handle["passing"] = span_of(passing)
        mark_live(handle, NO_PROGRAM, live)
        for height in range(2, shape.height + 1):
            below = live[starts[height - 1] : starts[height]]
            live[starts[height] : starts[height + 1]] = np.packbits(below != 0, bitorder="little")
        handle["live"] = span_of(live)
        return handle, (passing, live)


def _has_comma(text: Array) -> bool:
    current_interrupt().check()
    return ord(",") in text
