"""The query interface that local, sharded and remote indexes share. It checks arguments; subclasses answer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from kdstore import checks
from kdstore.arrays import Array, Floats, Ints, offsets_of
from kdstore.column import Column
from kdstore.errors import UsageError
from kdstore.filters import Condition, Where, conditions
from kdstore.info import IndexInfo
from kdstore.limits import ALGORITHMS, PIECE_HITS, TIES, WEIGHTS
from kdstore.results import Hits, Piece, Vote


class Search(NamedTuple):
    """A search's options, checked. For a radius search `k` is the limit on hits, or 0 for none."""

    k: int
    p: float
    max_distance: float = math.inf
    where: tuple[Condition, ...] = ()
    algorithm: str = "auto"
    threads: int | None = None


class Index(ABC):
    """An exact nearest-neighbour index. Safe to share between threads.

    Neighbours are ranked by (distance, row). `queries` is (m, dimensions), or one flat point. `p` overrides
    the index's Minkowski p, `where` keeps only the points whose columns match, and `threads` defaults to the
    cores that this process may use.
    """

    info: IndexInfo

    @property
    def row_count(self) -> int:
        """The input's data rows, skipped ones counted; also the row of a missing neighbour."""
        return self.info.row_count

    @property
    def dimensions(self) -> int:
        return self.info.dimensions

    @property
    def version(self) -> str:
        return self.info.version

    @property
    def classes(self) -> Array:
        """The distinct labels, ascending; empty without labels."""
        if self.info.label is None:
            return np.empty(0, object)
        return self.fetch_classes(np.arange(self.info.class_count)).to_numpy()

    def query(
        self,
        queries: ArrayLike,
        k: int = 1,
        *,
        p: float | None = None,
        max_distance: float | None = None,
        where: Where = None,
        algorithm: str = "auto",
        threads: int | None = None,
    ) -> tuple[Floats, Ints]:
        """(distances, rows), both (m, k). A missing neighbour has distance inf and row `row_count`.

        `algorithm="brute"` scans every point instead, for the same answer.
        """
        search = self._search(k, p, max_distance, where, threads, algorithm)
        matrix = checks.query_matrix(queries, self.info)
        checks.result_size(len(matrix) * search.k, "lower k, or send the queries in batches")
        return self._nearest(matrix, search)

    def neighbors(
        self,
        k: int = 1,
        *,
        rows: ArrayLike | None = None,
        p: float | None = None,
        max_distance: float | None = None,
        where: Where = None,
        threads: int | None = None,
    ) -> tuple[Floats, Ints]:
        """As `query`, for the indexed points at `rows` (default: all), each with itself left out.

        A row that the build skipped has only missing neighbours.
        """
        search = self._search(k, p, max_distance, where, threads)
        own = None if rows is None else checks.row_numbers(rows, self.row_count).ravel()
        checks.result_size((self.row_count if own is None else len(own)) * search.k, "ask for some `rows` at a time")
        return self._neighbors(np.arange(self.row_count) if own is None else own, search)

    def classify(
        self,
        queries: ArrayLike,
        k: int = 5,
        *,
        weights: str = "uniform",
        ties: str = "lowest",
        p: float | None = None,
        max_distance: float | None = None,
        where: Where = None,
        threads: int | None = None,
    ) -> Vote:
        """The vote of each query's k nearest neighbours."""
        if self.info.label is None:
            raise UsageError("this index has no labels to vote with; build it with --label COLUMN, or labels=")
        search = self._search(k, p, max_distance, where, threads)
        rule = checks.choice("weights", weights, WEIGHTS), checks.choice("ties", ties, TIES)
        return self._classify(checks.query_matrix(queries, self.info), search, *rule)

    def regress(
        self,
        queries: ArrayLike,
        column: str,
        k: int = 5,
        *,
        weights: str = "uniform",
        p: float | None = None,
        max_distance: float | None = None,
        where: Where = None,
        threads: int | None = None,
    ) -> Floats:
        """(m,) the mean of a column over each query's k nearest neighbours; NaN where none has a value."""
        name = self.info.resolve(column)
        if self.info.kinds[name] == "text":
            raise UsageError(f"column {name!r} holds text, which has no mean; name a numeric column, or use classify")
        search = self._search(k, p, max_distance, where, threads)
        weights = checks.choice("weights", weights, WEIGHTS)
        return self._regress(checks.query_matrix(queries, self.info), name, search, weights)

    def radius(
        self,
        queries: ArrayLike,
        r: ArrayLike,
        *,
        limit: int | None = None,
        p: float | None = None,
        where: Where = None,
        threads: int | None = None,
    ) -> Hits:
        """The points within `r` of each query, inclusive; with `limit`, only that many of the nearest."""
        matrix, radii, search = self._ball(queries, r, limit, p, where, threads)
        return self._radius(matrix, radii, search)

    def iter_radius(
        self,
        queries: ArrayLike,
        r: ArrayLike,
        *,
        limit: int | None = None,
        p: float | None = None,
        where: Where = None,
        threads: int | None = None,
        piece_hits: int = PIECE_HITS,
    ) -> Iterator[Piece]:
        """`radius` for results of any size, in pieces of at most `piece_hits` hits."""
        matrix, radii, search = self._ball(queries, r, limit, p, where, threads)
        return self._radius_pieces(matrix, radii, search, checks.whole_number("piece_hits", piece_hits))

    def count(
        self,
        queries: ArrayLike,
        r: ArrayLike,
        *,
        p: float | None = None,
        where: Where = None,
        threads: int | None = None,
    ) -> Ints:
        """(m,) the number of points within `r` of each query, inclusive."""
        return self._count(*self._ball(queries, r, None, p, where, threads))

    def box(self, low: ArrayLike, high: ArrayLike, *, where: Where = None) -> Ints:
        """The rows, ascending, whose original coordinates lie between the corners, inclusive."""
        pieces, total = [np.empty(0, np.int64)], 0
        for piece in self.iter_box(low, high, where=where, piece_hits=16 * PIECE_HITS):
            total += len(piece)
            checks.result_size(total, "use iter_box")
            pieces.append(piece)
        return np.concatenate(pieces)

    def iter_box(
        self, low: ArrayLike, high: ArrayLike, *, where: Where = None, piece_hits: int = PIECE_HITS
    ) -> Iterator[Ints]:
        """`box` for results of any size, in pieces of at most `piece_hits` rows."""
        corners = checks.box_corners(low, high, self.info)
        return self._box_pieces(*corners, conditions(where, self.info), checks.whole_number("piece_hits", piece_hits))

    def take(self, rows: ArrayLike, columns: Sequence[str] | str | None = None) -> dict[str, Array]:
        """Stored values in arrays shaped like `rows`, with None for null. Default: the label and stored columns.

        Coordinates can be named too, and come back as they were given.
        """
        fetched = self.fetch(rows, columns)
        return {name: column.to_numpy().reshape(np.shape(rows)) for name, column in fetched.items()}

    def fetch(self, rows: ArrayLike, columns: Sequence[str] | str | None = None) -> dict[str, Column]:
        """`take` as flat columns, which makes no Python object per cell."""
        if columns is None:
            columns = list(self.info.kinds)[self.dimensions :]
        names = {asked: self.info.resolve(asked) for asked in ([columns] if isinstance(columns, str) else columns)}
        flat = checks.row_numbers(rows, self.row_count).ravel()
        fetched = self._fetch(flat, list(dict.fromkeys(names.values())))
        return {asked: fetched[name] for asked, name in names.items()}

    @abstractmethod
    def fetch_classes(self, codes: Ints) -> Column:
        """The labels at these positions of `classes`; null for -1."""

    def snapshot(self) -> "Index":
        """A view on which every call is answered by one version, or fails with a VersionError."""
        return self

    @abstractmethod
    def close(self) -> None:
        """Release the map or the connection. Results stay valid."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self.info.points

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} points, {self.dimensions}-D, {self.info.metric}>"

    def _search(self, k: Any, p: Any, max_distance: Any, where: Where, threads: Any, algorithm: Any = "auto") -> Search:
        options = (
            checks.whole_number("k", k),
            self.info.p if p is None else checks.minkowski_p(p, self.info.metric),
            math.inf if max_distance is None else checks.at_least("max_distance", max_distance, 0),
            () if where is None else conditions(where, self.info),
            checks.choice("algorithm", algorithm, ALGORITHMS),
            None if threads is None else checks.whole_number("threads", threads),
        )
        return tuple.__new__(Search, options)  # half the time of Search(...), which counts in a one-point call

    def _ball(
        self, queries: Any, r: Any, limit: Any, p: Any, where: Where, threads: Any
    ) -> tuple[Floats, Floats, Search]:
        matrix = checks.query_matrix(queries, self.info)
        most = 0 if limit is None else min(checks.whole_number("limit", limit), self.info.points)
        return matrix, checks.radii(r, len(matrix)), self._search(1, p, None, where, threads)._replace(k=most)

    def _radius(self, queries: Floats, radii: Floats, search: Search) -> Hits:
        counts, total = np.zeros(len(queries), np.int64), 0
        rows, distances = [np.empty(0, np.int64)], [np.empty(0)]
        for piece in self._radius_pieces(queries, radii, search, PIECE_HITS):
            total += len(piece.hits.rows)
            checks.result_size(total, "use iter_radius, count or a limit")
            counts[piece.first : piece.first + len(piece.hits)] += np.diff(piece.hits.offsets)
            rows.append(piece.hits.rows)
            distances.append(piece.hits.distances)
        return Hits(offsets_of(counts), np.concatenate(rows), np.concatenate(distances))

    # Below, options and shapes are checked and names resolved; the values in `queries` are not checked yet.

    @abstractmethod
    def _nearest(self, queries: Floats, search: Search) -> tuple[Floats, Ints]: ...

    @abstractmethod
    def _neighbors(self, rows: Ints, search: Search) -> tuple[Floats, Ints]: ...

    @abstractmethod
    def _classify(self, queries: Floats, search: Search, weights: str, ties: str) -> Vote: ...

    @abstractmethod
    def _regress(self, queries: Floats, column: str, search: Search, weights: str) -> Floats: ...

    @abstractmethod
    def _radius_pieces(self, queries: Floats, radii: Floats, search: Search, piece_hits: int) -> Iterator[Piece]: ...

    @abstractmethod
    def _count(self, queries: Floats, radii: Floats, search: Search) -> Ints: ...

    @abstractmethod
    def _box_pieces(
        self, low: Floats, high: Floats, where: tuple[Condition, ...], piece_hits: int
    ) -> Iterator[Ints]: ...

    @abstractmethod
    def _fetch(self, rows: Ints, names: list[str]) -> dict[str, Column]: ...
