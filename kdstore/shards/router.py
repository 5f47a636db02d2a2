"""Sending each query to its home shard, then to those that its ball still reaches, and merging the answers."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import tee

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints, offsets_of, spans
from kdstore.base.shape import FAN, ceil_div
from kdstore.base.threads import for_spans
from kdstore.base.units import MEASURE
from kdstore.interface.search import Search
from kdstore.kernels import units
from kdstore.kernels.batch import NO_INTS, Wanted, all_in_range
from kdstore.kernels.routing import Extents, Lists, mark_homes, mark_reached, merge_hits, place_hits
from kdstore.shards.executor import Executor
from kdstore.shards.shard import Shard
from kdstore.spaces.ranges import check_coordinates

MASK_BYTES = 2**26  # for the queries that are routed together
# The most coordinates or hits in one visit. A message holds few, so that a big batch keeps every worker busy.
LOCAL_VALUES, REMOTE_VALUES = 2**23, 2**19
FIRST_SPAN = 4096


class Router:
    def __init__(self, shards: list[Shard], executor: Executor) -> None:
        self.shards, self.executor = shards, executor
        self.visits = 0  # (query, shard) pairs so far; only a statistic, which concurrent callers may undercount
        self.boxes = np.array([shard.index.store.extent for shard in shards])  # (shards, 2, axes)
        self._missing = shards[0].index.row_count
        self._groups = ceil_div(len(shards), FAN)
        padded = np.resize(self.boxes, (self._groups, FAN, *self.boxes.shape[1:]))
        self._extents = Extents(
            padded.transpose(0, 3, 2, 1).flatten(),
            self.boxes.shape[2],
            np.packbits(np.ones(len(shards), bool), bitorder="little").astype(np.int64),
            np.concatenate([shard.index.store.to_rows(np.zeros(1, np.int64)) for shard in shards]),
        )

    def seek(self, points: Floats, search: Search, wanted: Wanted) -> tuple[Floats, Ints]:
        """Shards answer in measures, which still differ where two distances round to the same."""
        shape = (1, int(wanted.offsets[-1])) if len(wanted.offsets) else (len(points), search.k)
        total = shape[0] * shape[1]
        measures, rows = np.empty(total), np.empty(total, np.int64)
        for start, stop, own, bounds in self._batches(points, wanted):
            if not len(wanted.offsets):
                into = Lists(measures[start * search.k :], rows[start * search.k :], NO_INTS, search.k)
            else:
                into = Lists(measures, rows, wanted.offsets[start : stop + 1], 0)
            self._seek(own, bounds, search, wanted.after, into)

        def convert(start: int, stop: int) -> None:
            units.to_distances(measures[start:stop], wanted.unit)

        for_spans(convert, total, search.threads, 8 * FIRST_SPAN)
        return measures.reshape(shape), rows.reshape(shape)

    def tally(self, points: Floats, search: Search, wanted: Wanted) -> Ints:
        counts, sent = np.zeros(len(points), np.int64), search._replace(threads=self.executor.threads(search.threads))
        for start, _, own, own_bounds in self._batches(points, wanted):
            masks = np.zeros((self._groups, len(own)), np.uint8)
            self._mark_reached(own, own_bounds, np.full(len(own), self._missing), masks, search)
            visits, again = tee(self._visits(masks, 1))
            tasks = (
                (
                    number,
                    partial(
                        self.shards[number].tally,
                        own.take(queries, axis=0),
                        sent,
                        Wanted(MEASURE, reaches=own_bounds[queries]),
                    ),
                )
                for number, queries in again
            )
            for found, (_, queries) in zip(self.executor.run(tasks), visits, strict=True):
                counts[start + queries] += found
        return counts

    def warm(self) -> None:
        """Map each shard where it will be searched, and compile the merge, which few queries need."""
        list(self.executor.run(enumerate(shard.warm for shard in self.shards)))
        nothing = Lists(np.empty(0), NO_INTS, NO_INTS, 0)
        merge_hits(nothing, NO_INTS, nothing, 0, 0)

    def _batches(self, points: Floats, wanted: Wanted) -> Iterator[tuple[int, int, Floats, Floats]]:
        """(start, stop, points, a bound each)."""
        if self.shards[0].index.space.plain and not all_in_range(points):
            check_coordinates(points, "query")
        for start, stop in spans(len(points), MASK_BYTES // self._groups):
            yield (
                start,
                stop,
                points[start:stop],
                np.full(stop - start, wanted.reaches[start:stop] if len(wanted.reaches) else wanted.reach),
            )

    def _seek(self, points: Floats, bounds: Floats, search: Search, after: tuple[float, float], into: Lists) -> None:
        masks, last_rows = np.zeros((self._groups, len(points)), np.uint8), np.full(len(points), self._missing)
        norm = self.shards[0].index.tree.norm(search.p)
        for_spans(partial(mark_homes, self._extents, norm, points, masks), len(points), search.threads, FIRST_SPAN)
        ask = partial(self._ask, points, bounds, masks, search, after, into)
        for found, queries in ask():
            place = partial(place_hits, found, queries, into, self._missing, bounds, last_rows)
            for_spans(place, len(queries), search.threads, FIRST_SPAN)
        self._mark_reached(points, bounds, last_rows, masks, search)
        for found, queries in ask():
            for_spans(partial(merge_hits, found, queries, into), len(queries), search.threads, FIRST_SPAN)

    def _ask(
        self, points: Floats, bounds: Floats, masks: Array, search: Search, after: tuple[float, float], into: Lists
    ) -> Iterator[tuple[Lists, Ints]]:
        """The hits from each marked shard, and the queries that they are for."""
        sizes = np.diff(into.offsets) if len(into.offsets) else None
        threads, asked = self.executor.threads(search.threads), deque[tuple[Ints, Ints, int]]()

        def tasks() -> Iterator[tuple[int, Callable[[], tuple[Floats, Ints]]]]:
            for number, queries in self._visits(
                masks, search.k if sizes is None else ceil_div(sizes.sum(), len(sizes))
            ):
                shard = self.shards[number]
                own_sizes = None if sizes is None else np.minimum(sizes[queries], len(shard.index))
                offsets, most = (NO_INTS, 0) if own_sizes is None else (offsets_of(own_sizes), int(own_sizes.max()))
                own = search._replace(k=min(search.k, len(shard.index)), threads=threads)
                asked.append((queries, offsets, own.k))
                wanted = Wanted(MEASURE, reaches=bounds.take(queries), offsets=offsets, most=most, after=after)
                yield number, partial(shard.seek, points.take(queries, axis=0), own, wanted)

        for measures, rows in self.executor.run(tasks()) if masks.any() else ():
            queries, offsets, width = asked.popleft()
            yield Lists(measures.ravel(), rows.ravel(), offsets, width), queries

    def _mark_reached(self, points: Floats, bounds: Floats, last_rows: Ints, masks: Array, search: Search) -> None:
        if search.algorithm == "brute":  # which is there to check the boxes, so must not trust them
            masks ^= self._extents.lanes.astype(np.uint8)[:, None]
            return
        norm = self.shards[0].index.tree.norm(search.p)
        mark = partial(mark_reached, self._extents, norm, points, bounds, last_rows, masks)
        for_spans(mark, len(points), search.threads, FIRST_SPAN)

    def _visits(self, masks: Array, hits_each: int) -> Iterator[tuple[int, Ints]]:
        """Each marked shard's number, with some of its queries."""
        values = REMOTE_VALUES if self.executor.remote else LOCAL_VALUES
        most = max(1, values // max(hits_each, self._extents.dimensions))
        for number in np.unpackbits(np.bitwise_or.reduce(masks, axis=1), bitorder="little").nonzero()[0].tolist():
            (queries,) = (masks[number // FAN] & (1 << number % FAN)).astype(bool).nonzero()
            self.visits += len(queries)
            for start, stop in spans(len(queries), ceil_div(len(queries), ceil_div(len(queries), most))):
                yield number, queries[start:stop]
