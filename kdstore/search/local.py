"""Every kind of query, in terms of the few searches that one tree and a shard set both offer."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from kdstore.base.arrays import INT64, Array, Floats, Ints, spans
from kdstore.base.units import MEASURE, Unit
from kdstore.errors import PointError, VersionError
from kdstore.interface import checks
from kdstore.interface.checks import Radii
from kdstore.interface.index import Index, PointReader
from kdstore.interface.info import IndexInfo
from kdstore.interface.results import Hits, Piece, Vote
from kdstore.interface.search import NotBriefError, Search
from kdstore.kernels import units
from kdstore.kernels.batch import Wanted, to_offsets
from kdstore.kernels.cells import drop_own
from kdstore.kernels.jit import entry_for
from kdstore.search import voting
from kdstore.search.tree import ORDER_FROM
from kdstore.spaces.space import Space
from kdstore.storage.store import MappedFile, Store
from kdstore.storage.unsorting import WINDOW_BYTES, PointsInOrder

BATCH_NEIGHBOURS = 2**22  # held at once on the way to a smaller result

_TO_OFFSETS, _TO_BOUNDS = entry_for(to_offsets), entry_for(units.to_bounds)

Decision = TypeVar("Decision")
Opened = TypeVar("Opened", bound="LocalIndex")


class LocalIndex(Index):
    def __init__(self, info: IndexInfo, space: Space) -> None:
        self.info, self.space = info, space
        self._within = lru_cache(256)(partial(_within, space))

    @abstractmethod
    def verify(self) -> None:
        """Check the checksums; raises a DamagedIndexError."""

    @property
    @abstractmethod
    def mapped_files(self) -> Sequence[MappedFile]: ...

    @property
    @abstractmethod
    def stores(self) -> Sequence[Store]:
        """Those that hold the points."""

    @abstractmethod
    def find_records(self, rows: Ints) -> Iterable[tuple[int, Ints, Ints]]:
        """(a store's number, positions in `rows`, their records there). A row without a point has a negative one."""

    @abstractmethod
    def is_replaced(self) -> bool:
        """Whether another index is now at the path that this one was opened from."""

    @cached_property
    def has_empty_labels(self) -> bool:
        """Finding that out reads the labels, once."""
        return self.info.label is not None and any(store.arrays["labels"].min() < 0 for store in self.stores)

    def changed(self) -> bool:
        """Whether a mapped file has been written to in place since it was opened."""
        return any(file.changed() for file in self.mapped_files)

    @property
    def file_bytes(self) -> int:
        return sum(len(file.map) for file in self.mapped_files)

    @abstractmethod
    def seek(self, points: Floats, search: Search, wanted: Wanted) -> tuple[Floats, Ints]:
        """Distances and rows of the nearest to points in tree space: (m, k) or, with offsets, (1, hits)."""

    @abstractmethod
    def tally(self, points: Floats, search: Search, wanted: Wanted) -> Ints:
        """How many points measure at most its bound from each point in tree space."""

    @abstractmethod
    def class_codes(self, rows: Ints) -> Ints:
        """The position in `classes` of each of some flat rows; -1 for none, and for a missing neighbour."""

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
        if self.info.key is not None:
            self.query(point, where={self.info.key: 0})
        if self.info.label is not None:
            self.classify(point, 1, max_distance=0)
            _ = self.has_empty_labels

    @contextmanager
    def reading_in_order(self, scratch: Path | None) -> Iterator[PointReader]:
        """The checksums come first, or a copy would pass damage on under new ones."""
        self.verify()
        readers = [PointsInOrder(store, WINDOW_BYTES // len(self.stores), scratch) for store in self.stores]

        def points_of(rows: Ints) -> tuple[Array, Array | None]:
            points, present = np.empty((len(rows), self.dimensions), self.info.dtype), np.zeros(len(rows), bool)
            for number, own, records in self.find_records(rows):
                own, found = own[records >= 0], readers[number].read(records[records >= 0])
                if len(own) == len(rows):
                    points = found
                else:
                    points[own] = found
                present[own] = True
            for file in self.mapped_files:
                file.release_pages()
            return points, None if present.all() else present

        with ExitStack() as stack:
            for store in self.stores:
                stack.enter_context(store.reading_ahead())
            yield points_of

    def answer_query(self, queries: Floats, search: Search) -> tuple[Floats, Ints]:
        space = self.space
        points = queries if space.plain else space.to_tree(queries, "query")
        return self.seek(points, search, self._within(search.max_distance, search.p))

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
        codes, probability, offsets, voted, shares = self._in_batches(self._count_votes, voting.joined, queries, search)
        return Vote(self.fetch_classes(codes), codes, probability, offsets, voted, shares, self.info.class_count)

    def answer_regress(self, queries: Floats, search: Search) -> Floats:
        return self._in_batches(self._average, np.concatenate, queries, search)

    def answer_count(self, queries: Floats, radii: Radii, search: Search) -> Ints:
        points, wanted = self._balls_in_tree(queries, radii, search)
        return self.tally(points, search, wanted)

    def answer_radius(self, queries: Floats, radii: Radii, search: Search, piece_hits: int) -> Iterator[Piece]:
        points, wanted = self._count_hits(queries, radii, search)
        offsets, start = wanted.offsets, 0
        if len(points) and offsets[-1] <= piece_hits:
            yield Piece(0, 0, self._hits(points, search, wanted))
            return
        if search.brief and len(points):
            raise NotBriefError
        while start < len(points):
            stop = max(start + 1, int(offsets.searchsorted(int(offsets[start]) + piece_hits, "right")) - 1)
            own = offsets[start : stop + 1] - offsets[start]
            part = wanted._replace(reaches=wanted.reaches[start:stop], offsets=own, most=int(np.diff(own).max()))
            if own[-1] <= piece_hits:
                yield Piece(start, 0, self._hits(points[start:stop], search, part))
            else:
                yield from self._pages(start, points[start:stop], search, part, piece_hits)
            start = stop

    def _in_batches(
        self,
        decide: Callable[[Floats, Search], Decision],
        join: Callable[[list[Decision]], Decision],
        queries: Floats,
        search: Search,
    ) -> Decision:
        """Decide on the queries' neighbours, holding only so many at once."""
        if search.k > self.info.points:
            search = search._replace(k=self.info.points)
        cells = search.k * (1 + len(search.more_columns))
        if len(queries) * cells <= BATCH_NEIGHBOURS:
            return decide(queries, search)
        checks.result_size(cells, "lower k")
        decisions = []
        for start, stop in spans(len(queries), max(1, BATCH_NEIGHBOURS // cells)):
            try:
                decisions.append(decide(queries[start:stop], search))
            except PointError as error:
                raise error.at(start + error.row) from None
        return join(decisions)

    def _count_votes(self, queries: Floats, search: Search) -> voting.Count:
        distances, rows = self.answer_query(queries, search)
        return voting.vote(distances, self.class_codes(rows.ravel()), search.weights, search.ties)

    def _average(self, queries: Floats, search: Search) -> Floats:
        assert search.column is not None
        distances, rows = self.answer_query(queries, search)
        names = (search.column, *search.more_columns)
        cells = self.answer_take(rows.ravel(), names)  # null for a missing neighbour
        means = [
            voting.mean(distances, cells[name].values, cells[name].valid, search.weights, search.power)
            for name in names
        ]
        return np.column_stack(means) if search.more_columns else means[0]

    def _balls_in_tree(self, queries: Floats, radii: Radii, search: Search) -> tuple[Floats, Wanted]:
        space = self.space
        points = queries if space.plain else space.to_tree(queries, "query")
        if isinstance(radii, float):
            return points, self._within(radii, search.p)
        return points, Wanted(unit := space.unit(search.p), reaches=_bounds(radii, unit))

    def _count_hits(self, queries: Floats, radii: Radii, search: Search) -> tuple[Floats, Wanted]:
        """Counting first sizes the result, so each hit is written once, in its place."""
        points, wanted = self._balls_in_tree(queries, radii, search)
        offsets = np.empty(len(points) + 1, INT64)
        most = _TO_OFFSETS.call(self.tally(points, search, wanted), search.limit or self.info.points, offsets)
        return points, tuple.__new__(Wanted, (wanted.unit, wanted.reach, wanted.reaches, offsets, most, wanted.after))

    def _hits(self, points: Floats, search: Search, wanted: Wanted) -> Hits:
        distances, rows = self.seek(points, search, wanted)
        return Hits(wanted.offsets, rows[0], distances[0])

    def _whole_radius(self, queries: Floats, radii: Radii, search: Search) -> Hits:
        points, wanted = self._count_hits(queries, radii, search)
        checks.result_size(wanted.offsets.item(-1), "use iter_radius, count or a limit")
        return self._hits(points, search, wanted)

    def _pages(self, query: int, point: Floats, search: Search, wanted: Wanted, size: int) -> Iterator[Piece]:
        """One query's hits, each page being the nearest behind the last hit of the one before."""
        page = wanted._replace(unit=MEASURE)
        for start, stop in spans(wanted.most, size):
            hits = self._hits(point, search, page._replace(offsets=np.array([0, stop - start]), most=stop - start))
            page = page._replace(after=(float(hits.distances[-1]), float(hits.rows[-1])))
            units.to_distances(hits.distances, wanted.unit)
            yield Piece(query, start, hits)


def _bounds(radii: Floats, unit: Unit) -> Floats:
    bounds = np.empty(len(radii))
    _TO_BOUNDS.call(np.ascontiguousarray(radii), unit, bounds)
    return bounds


def _within(space: Space, radius: float, p: float) -> Wanted:
    unit = space.unit(p)
    return Wanted(unit, _bounds(np.array([radius]), unit).item())


def expect_version(index: Opened, version: str, path: Path) -> Opened:
    if index.version != version:
        raise VersionError(f"{path} is now version {index.version}, not {version}; open it again")
    return index
