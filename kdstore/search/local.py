"""Every kind of query, in terms of the few searches that one tree and a shard set both offer."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints, offsets_of, spans
from kdstore.errors import PointError, VersionError
from kdstore.interface import checks
from kdstore.interface.index import Index
from kdstore.interface.results import Hits, Piece, Vote
from kdstore.interface.search import Search
from kdstore.kernels import units
from kdstore.kernels.cells import drop_own, mark_passing
from kdstore.kernels.pool import NO_PAGE
from kdstore.search import voting
from kdstore.search.tree import ORDER_FROM, UNBOUNDED, Wanted
from kdstore.spaces.space import Space
from kdstore.spaces.units import MEASURE

BATCH_NEIGHBOURS = 2**22  # held at once on the way to a smaller result

Opened = TypeVar("Opened", bound="LocalIndex")


class LocalIndex(Index):
    space: Space

    @abstractmethod
    def verify(self) -> None:
        """Check the checksums; raises a DamagedIndexError."""

    @abstractmethod
    def changed(self) -> bool:
        """Whether a mapped file has been written to in place since it was opened."""

    @abstractmethod
    def seek(self, points: Floats, search: Search, wanted: Wanted) -> tuple[Floats, Ints]:
        """Flat distances and rows of the nearest to points in tree space."""

    @abstractmethod
    def tally(self, points: Floats, bounds: Floats, search: Search) -> Ints:
        """How many points measure at most `bounds` from each point in tree space."""

    @abstractmethod
    def class_codes(self, rows: Ints) -> Ints:
        """Each row's position in `classes`, in the shape of `rows`; -1 for none, and for a missing neighbour."""

    @abstractmethod
    def coordinates(self, rows: Ints) -> tuple[Floats, Array | None]:
        """(n, dimensions) original values, and which rows have a point (None where all do)."""

    def warm(self) -> None:
        """Compile, or load from the cache, every kernel that a query of this index can need."""
        point = np.ones((1, self.dimensions))
        points, name = point.repeat(ORDER_FROM, axis=0), self.info.coords[0]
        for p in (2, 1) if self.space.metric.flat else (2,):
            self.query(points, p=p, max_distance=0)
            self.radius(point, 0, limit=1, p=p)
        self.regress(point, name, 1, max_distance=0)
        self.neighbors(1, rows=[0], max_distance=0)
        self.fetch([0], list(self.info.kinds))
        units.to_distances(np.zeros(1), MEASURE)
        mark_passing(
            np.frombuffer(b"", np.uint32), np.empty(0, np.uint8), 1, np.empty(0, np.uint16), np.empty(0, np.uint8)
        )
        if self.info.label is not None:
            self.classify(point, 1, max_distance=0)

    def _in_tree_space(self, queries: Floats) -> Floats:
        return queries if self.space.plain else self.space.to_tree(queries, "query")

    def _bounds(self, radii: Any, p: float) -> Floats:
        bounds = np.empty(len(radii))
        units.to_bounds(np.array(radii, np.float64), self.space.unit(p), bounds)
        return bounds

    def answer_query(self, queries: Floats, search: Search) -> tuple[Floats, Ints]:
        bounds = UNBOUNDED if search.max_distance == math.inf else self._bounds([search.max_distance], search.p)
        distances, rows = self.seek(self._in_tree_space(queries), search, Wanted(bounds, self.space.unit(search.p)))
        return distances.reshape(-1, search.k), rows.reshape(-1, search.k)

    def _nearest_batches(self, queries: Floats, search: Search) -> Iterator[tuple[Floats, Ints]]:
        search = search._replace(k=min(search.k, self.info.points))
        checks.result_size(search.k, "lower k")
        for start, stop in spans(max(len(queries), 1), max(1, BATCH_NEIGHBOURS // search.k)):
            try:
                yield self.answer_query(queries[start:stop], search)
            except PointError as error:
                raise error.at(start + error.row) from None

    def answer_neighbors(self, rows: Ints, search: Search) -> tuple[Floats, Ints]:
        distances, found = np.empty((len(rows), search.k)), np.empty((len(rows), search.k), np.int64)
        wider = search._replace(k=search.k + 1)
        for start, stop in spans(len(rows), max(1, BATCH_NEIGHBOURS // max(wider.k, self.dimensions))):
            places = np.arange(start, stop)
            points, present = self.coordinates(rows[start:stop])
            if present is not None:
                distances[start:stop], found[start:stop] = np.inf, self.row_count
                points, places = points[present], places[present]
            drop_own(*self.answer_query(points, wider), rows[places], places, distances, found)
        return distances, found

    def answer_classify(self, queries: Floats, search: Search) -> Vote:
        counts = [
            voting.vote(distances, self.class_codes(rows), search.weights, search.ties)
            for distances, rows in self._nearest_batches(queries, search)
        ]
        codes, probability, sizes, voted, shares = (
            counts[0] if len(counts) == 1 else map(np.concatenate, zip(*counts, strict=True))
        )
        return Vote(
            self.fetch_classes(codes), codes, probability, offsets_of(sizes), voted, shares, self.info.class_count
        )

    def answer_regress(self, queries: Floats, search: Search) -> Floats:
        assert search.column is not None
        means = []
        for distances, rows in self._nearest_batches(queries, search):
            cells = self._fetch(np.minimum(rows.ravel(), self.row_count - 1), [search.column])[search.column]
            known = rows < self.row_count
            if cells.valid is not None:
                known &= cells.valid.reshape(rows.shape)
            means.append(voting.mean(distances, cells.values.reshape(rows.shape), known, search.weights))
        return np.concatenate(means)

    def answer_count(self, queries: Floats, radii: Floats, search: Search) -> Ints:
        return self.tally(self._in_tree_space(queries), self._bounds(radii, search.p), search)

    def _count_hits(self, queries: Floats, radii: Floats, search: Search) -> tuple[Floats, Floats, Ints]:
        """(points, bounds, offsets). Counting first sizes the result, so each hit is written once, in its place."""
        points, bounds = self._in_tree_space(queries), self._bounds(radii, search.p)
        counts = self.tally(points, bounds, search)
        return points, bounds, offsets_of(np.minimum(counts, search.limit) if search.limit else counts)

    def _hits(self, points: Floats, bounds: Floats, offsets: Ints, search: Search) -> Hits:
        distances, rows = self.seek(points, search, Wanted(bounds, self.space.unit(search.p), offsets))
        return Hits(offsets, rows, distances)

    def _whole_radius(self, queries: Floats, radii: Floats, search: Search) -> Hits:
        points, bounds, offsets = self._count_hits(queries, radii, search)
        checks.result_size(int(offsets[-1]), "use iter_radius, count or a limit")
        return self._hits(points, bounds, offsets, search)

    def answer_radius(self, queries: Floats, radii: Floats, search: Search, piece_hits: int) -> Iterator[Piece]:
        points, bounds, offsets = self._count_hits(queries, radii, search)
        start = 0
        while start < len(points):
            stop = max(start + 1, int(offsets.searchsorted(int(offsets[start]) + piece_hits, "right")) - 1)
            part = points[start:stop], bounds if len(bounds) == 1 else bounds[start:stop]
            own = offsets[start : stop + 1] - offsets[start]
            if own[-1] <= piece_hits:
                yield Piece(start, 0, self._hits(*part, own, search))
            else:
                yield from self._pages(start, *part, int(own[-1]), search, piece_hits)
            start = stop

    def _pages(
        self, query: int, point: Floats, bound: Floats, total: int, search: Search, size: int
    ) -> Iterator[Piece]:
        """One query's hits, each page being the nearest behind the last hit of the one before."""
        after = NO_PAGE
        for start, stop in spans(total, size):
            offsets = np.array([0, stop - start])
            distances, rows = self.seek(point, search, Wanted(bound, MEASURE, offsets, after))
            after = float(distances[-1]), float(rows[-1])
            units.to_distances(distances, self.space.unit(search.p))
            yield Piece(query, start, Hits(offsets, rows, distances))


def expect_version(index: Opened, version: str, path: Path) -> Opened:
    if index.version != version:
        raise VersionError(f"{path} is now version {index.version}, not {version}; open it again")
    return index
