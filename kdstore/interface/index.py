"""The query interface that local, sharded and remote indexes share. It checks arguments; subclasses answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kdstore.base.allowance import in_pieces
from kdstore.base.arrays import Array, Floats, Ints, offsets_of
from kdstore.base.column import Column
from kdstore.base.limits import PIECE_HITS
from kdstore.errors import UsageError
from kdstore.interface import checks
from kdstore.interface.checks import Radii
from kdstore.interface.filters import Where
from kdstore.interface.hit_table import WithCells, arrow_table
from kdstore.interface.info import IndexInfo
from kdstore.interface.keys import key_column
from kdstore.interface.results import Hits, Piece, Vote
from kdstore.interface.search import Search, checked_search
from kdstore.interface.titles import HIT_COLUMNS, shown_titles

PointReader = Callable[[Ints], tuple[Array, Array | None]]  # from rows to their points, and which of them have one

_CLASSES_AT_ONCE = 2**16
_UNCOUNTED_HITS = 2**21  # a radius result that grows past this is counted, in case it is over the limit


class Index(ABC):
    """An exact nearest-neighbour index: in memory, in a file, in a shard set or on a server.

    It is safe to share between threads. `len(index)` is its number of points, `index.info` describes it, and a `with`
    block closes it. Neighbours are ranked by distance, and then by row.

    The methods that search share these arguments, and explain only their others.

    Args:
        queries: An array of the shape (m, dimensions), one flat point, or values with names, such as a data frame or
            one of its rows. Those are matched to the index's coordinates by name.
        k: The number of neighbours to find for each query.
        r: One radius, or one for each query, in the unit of the index's distances. A point at exactly that distance
            is included.
        p: The Minkowski p, from 1 to infinity, in place of the one that the index was built with.
        max_distance: Neighbours beyond this distance are ignored.
        where: A mapping from column names to tests, all of which a point must pass. A test is a value, a list of
            values, a range from `kdstore.between`, or `kdstore.other_than`. `None` as a value matches an empty cell.
            For a choice of filters, give `kdstore.any_of`. A list of filters means all of them.
        threads: The most threads to use. The default is one for each core that this process may use, as is -1. A
            server chooses for itself.
    """

    info: IndexInfo

    @property
    def row_count(self) -> int:
        """The number of data rows in the input, skipped ones included. It is also the row of a missing neighbour."""
        return self.info.row_count

    @property
    def dimensions(self) -> int:
        """The number of coordinates that a point or a query has."""
        return self.info.dimensions

    @property
    def version(self) -> str:
        """A hash of the index's content."""
        return self.info.version

    @property
    def classes(self) -> Array:
        """The distinct labels in ascending order. The array is empty for an index without labels."""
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
        """Find each query's k nearest neighbours.

        Args:
            algorithm: `"tree"` walks the tree, `"brute"` scans every point, and `"auto"` takes the faster way. All
                give the same answer.

        Returns:
            The distances and the rows, both of the shape (m, k), nearest first. A missing neighbour has the distance
            `inf` and the row `row_count`.
        """
        search = checked_search(
            self.info, k=k, p=p, max_distance=max_distance, where=where, algorithm=algorithm, threads=threads
        )
        matrix = checks.query_matrix(queries, self.info)
        checks.result_size(len(matrix) * search.k, "lower k, or send the queries in batches")
        return self.answer_query(matrix, search)

    def query_table(self, queries: ArrayLike, k: int = 1, columns: Sequence[str] | str = "all", **options: Any) -> Any:
        """Do as `query` does, and return the table that `kdstore query` prints.

        Args:
            columns: The stored columns to show beside each hit: a list of names, `"all"` or `"none"`.
            **options: The other keywords of `query`.

        Returns:
            An Arrow table with a row for each hit, and none for a missing neighbour. Its columns are `query`, `rank`,
            `row` and `distance`, and then `label` and the other stored ones.
        """
        search = checked_search(self.info, k=min(checks.whole_number("k", k), len(self)), **_only(Index.query, options))
        matrix, titles = checks.query_matrix(queries, self.info), shown_titles(self.info, columns, HIT_COLUMNS)
        checks.result_size(len(matrix) * search.k, "lower k, or send the queries in batches")
        return arrow_table(self.answer_with_cells(matrix, None, search, tuple(titles)), titles)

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
        """Find the k nearest neighbours of indexed points, each with itself left out.

        Args:
            rows: The rows of the points to ask about. The default is all of them.

        Returns:
            The distances and the rows, as for `query`. A row that the build skipped has only missing neighbours.
        """
        search = checked_search(self.info, k=k, p=p, max_distance=max_distance, where=where, threads=threads)
        own = None if rows is None else checks.row_numbers(rows, self.row_count)
        checks.result_size((self.row_count if own is None else len(own)) * search.k, "ask for some `rows` at a time")
        return self.answer_neighbors(np.arange(self.row_count) if own is None else own, search)

    def classify(
        self,
        queries: ArrayLike,
        k: int | None = None,
        *,
        weights: str | None = None,
        ties: str | None = None,
        p: float | None = None,
        max_distance: float | None = None,
        where: Where = None,
        threads: int | None = None,
    ) -> Vote:
        """Label each query by the vote of its k nearest neighbours.

        `k`, `weights` and `ties` default to those of the index, which are 5, `"uniform"` and `"lowest"` unless others
        were stored.

        Args:
            weights: With `"uniform"` each neighbour has one vote. With `"distance"` it has 1 / distance, and exact
                matches, if there are any, vote alone.
            ties: `"lowest"` gives a tied vote to the lowest class, and `"nearest"` to the tied class that has the
                nearest neighbour.

        Returns:
            A `Vote`, whose `labels` are the winners.
        """
        checks.has_labels(self.info)
        k = self.info.k if k is None else k
        search = checked_search(
            self.info, k=k, weights=weights, ties=ties, p=p, max_distance=max_distance, where=where, threads=threads
        )
        return self.answer_classify(checks.query_matrix(queries, self.info), search)

    def regress(
        self,
        queries: ArrayLike,
        column: str | Sequence[str],
        k: int | None = None,
        *,
        weights: str | None = None,
        power: float | None = None,
        p: float | None = None,
        max_distance: float | None = None,
        where: Where = None,
        threads: int | None = None,
    ) -> Floats:
        """Average a column over each query's k nearest neighbours.

        Args:
            column: The name of a numeric column, or a list of them, which share one search.
            weights: `"uniform"` or `"distance"`, as for `classify`. It and `k` default to those of the index.
            power: Weigh each neighbour by 1 / distance to this power, as inverse-distance interpolation does.

        Returns:
            The m means, with NaN where no neighbour has a value. For a list of columns, their shape is (m, columns).
        """
        is_list = isinstance(column, list | tuple)
        if is_list and not column:
            raise UsageError("name at least one column to average")
        search = checked_search(
            self.info,
            column=str(column[0] if is_list else column),
            more_columns=column[1:] if is_list else (),
            power=power,
            k=self.info.k if k is None else k,
            weights=weights,
            p=p,
            max_distance=max_distance,
            where=where,
            threads=threads,
        )
        means = self.answer_regress(checks.query_matrix(queries, self.info), search)
        return means.reshape(-1, len(column)) if is_list else means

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
        """Find the points within a radius of each query.

        Args:
            limit: Only this many of the nearest are returned for each query.

        Returns:
            The `Hits` of all the queries, nearest first.
        """
        search = checked_search(self.info, limit=limit, p=p, where=where, threads=threads)
        return self._whole_radius(*self._balls(queries, r), search)

    def radius_table(
        self, queries: ArrayLike, r: ArrayLike, columns: Sequence[str] | str = "all", **options: Any
    ) -> Any:
        """Do as `radius` does, and return the Arrow table that `kdstore radius` prints.

        Args:
            columns: The stored columns to show, as for `query_table`.
            **options: The other keywords of `radius`.
        """
        search = checked_search(self.info, **_only(Index.radius, options))
        titles = shown_titles(self.info, columns, HIT_COLUMNS)
        return arrow_table(self.answer_with_cells(*self._balls(queries, r), search, tuple(titles)), titles)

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
        """Do as `radius` does for a result of any size, a piece at a time.

        Args:
            limit: Only this many of the nearest are returned for each query.
            piece_hits: The most hits in one piece.

        Returns:
            An iterator of `Piece`.
        """
        search = checked_search(self.info, limit=limit, p=p, where=where, threads=threads)
        return self.answer_radius(*self._balls(queries, r), search, checks.whole_number("piece_hits", piece_hits))

    def count(
        self,
        queries: ArrayLike,
        r: ArrayLike,
        *,
        p: float | None = None,
        where: Where = None,
        threads: int | None = None,
    ) -> Ints:
        """Count the points within a radius of each query.

        Returns:
            The m counts.
        """
        search = checked_search(self.info, p=p, where=where, threads=threads)
        return self.answer_count(*self._balls(queries, r), search)

    def box(self, low: ArrayLike, high: ArrayLike, *, where: Where = None) -> Ints:
        """Find the points whose original coordinates lie between two corners, the edges included.

        Args:
            low: The low corner, whose coordinates may be `-inf`.
            high: The high corner. On a sphere, the box runs eastwards from `low` to `high`, if need be across the
                date line.

        Returns:
            The rows in ascending order.
        """
        pieces, total = [np.empty(0, np.int64)], 0
        for piece in self.iter_box(low, high, where=where, piece_hits=16 * PIECE_HITS):
            total += len(piece)
            checks.result_size(total, "use iter_box")
            pieces.append(piece)
        return np.concatenate(pieces)

    def iter_box(
        self, low: ArrayLike, high: ArrayLike, *, where: Where = None, piece_hits: int = PIECE_HITS
    ) -> Iterator[Ints]:
        """Do as `box` does for a result of any size, a piece at a time.

        Args:
            low: The low corner.
            high: The high corner.
            piece_hits: The most rows in one piece.

        Returns:
            An iterator of arrays of rows.
        """
        corners, search = checks.box_corners(low, high, self.info), checked_search(self.info, where=where)
        return self.answer_box(*corners, search, checks.whole_number("piece_hits", piece_hits))

    def take(self, rows: ArrayLike, columns: Sequence[str] | str | None = None) -> dict[str, Array]:
        """Read the stored values of some rows.

        Args:
            rows: An array of rows of any shape, such as the one that `query` returns.
            columns: A name or a list of names. The default is the label and the stored columns. Coordinates can be
                named too, and come back as they were given.

        Returns:
            A mapping from each name to an array of the shape of `rows`, with `None` for an empty cell. Text has the
            dtype `object`, and so has a column of numbers that has an empty cell anywhere in the index.
        """
        shape = rows.shape if type(rows) is np.ndarray else np.shape(rows)
        taken = {}
        for name, column in self.fetch(rows, columns).items():
            if column.valid is None and column.offsets is None and self._is_label_with_gaps(name):
                column.valid = np.ones(len(column), bool)
            taken[name] = column.to_numpy() if len(shape) == 1 else column.to_numpy().reshape(shape)
        return taken

    def rows_of(self, keys: Any) -> Ints:
        """Find rows by their keys, in an index that was built with `key`.

        Args:
            keys: One key or a list of them. A whole number and its digits as text are the same key.

        Returns:
            A flat array with each key's row, or `row_count` for an unknown key.
        """
        return self.answer_rows_of(key_column(keys, self.info))

    def fetch(self, rows: ArrayLike, columns: Sequence[str] | str | None = None) -> dict[str, Column]:
        """`take` as flat columns, which makes no Python object per cell."""
        info = self.info
        asked = info.stored_names if columns is None else (columns,) if isinstance(columns, str) else tuple(columns)
        names = tuple(map(info.resolve, asked))
        fetched = self.answer_take(checks.row_numbers(rows, info.row_count), names)
        return fetched if names == asked else {given: fetched[name] for given, name in zip(asked, names, strict=True)}

    @property
    @abstractmethod
    def has_empty_labels(self) -> bool: ...

    @abstractmethod
    def fetch_classes(self, codes: Ints) -> Column:
        """The labels at these positions of `classes`; null for -1."""

    def first_classes(self, count: int) -> Iterator[Column]:
        """So many of `classes`, in pieces of a bounded size."""
        pieces = in_pieces(count, _CLASSES_AT_ONCE, lambda start, stop: self.fetch_classes(np.arange(start, stop)))
        return (classes for _, classes in pieces if len(classes))

    @contextmanager
    def reading_in_order(self, scratch: Path | None) -> Iterator[PointReader]:
        """For `scan`: a function that is called with each run of rows in turn, and gives their coordinates."""

        def points_of(rows: Ints) -> tuple[Array, Array | None]:
            columns = list(self.answer_take(rows, self.info.coords).values())
            return np.column_stack([column.values for column in columns]), columns[0].valid

        yield points_of

    def may_hold_commas(self, column: str, brief: bool) -> bool:
        """False if no cell of a text column has one, so that "A,B" in a filter must be a list."""
        return True

    def snapshot(self) -> "Index":
        """Return a view on which every call is answered by one version, or fails with a `VersionError`."""
        return self

    @abstractmethod
    def close(self) -> None:
        """Release the file or the connection. Results that were returned stay valid."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self.info.points

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} points, {self.dimensions}-D, {self.info.metric}>"

    def _is_label_with_gaps(self, name: str) -> bool:
        """A stored column knows whether it has nulls, but the label's cells are its classes, which have none."""
        return name not in self.info.columns and self.info.resolve(name) == self.info.label and self.has_empty_labels

    def _balls(self, queries: Any, r: Any) -> tuple[Floats, Radii]:
        matrix = checks.query_matrix(queries, self.info)
        return matrix, checks.radii(r, len(matrix), self.info.metric)

    def _whole_radius(self, queries: Floats, radii: Radii, search: Search) -> Hits:
        counts, rows, distances = np.zeros(len(queries), np.int64), [np.empty(0, np.int64)], [np.empty(0)]
        note_hits = self._limit_on_hits(queries, radii, search)
        for piece in self.answer_radius(queries, radii, search, PIECE_HITS):
            note_hits(len(piece.hits.rows))
            counts[piece.first : piece.first + len(piece.hits)] += np.diff(piece.hits.offsets)
            rows.append(piece.hits.rows)
            distances.append(piece.hits.distances)
        return Hits(offsets_of(counts), np.concatenate(rows), np.concatenate(distances))

    def _limit_on_hits(self, queries: Floats, radii: Radii, search: Search) -> Callable[[int], None]:
        """A function to tell of a radius search's hits as they come, which refuses a result that is too large."""
        total = 0

        def note_hits(count: int) -> None:
            nonlocal total
            before, total = total, total + count
            if before <= _UNCOUNTED_HITS < total:
                expected = self.answer_count(queries, radii, search).clip(max=search.limit or self.info.points)
                checks.result_size(int(expected.sum()), "use iter_radius, count or a limit")

        return note_hits

    def answer_with_cells(
        self, queries: Floats, radii: Radii | None, search: Search, names: Sequence[str]
    ) -> Iterable[WithCells]:
        """The nearest neighbours or, given radii, the points within those. There is at least one piece."""
        if radii is None:
            hits = Hits.of_neighbours(*self.answer_query(queries, search), self.row_count)
        else:
            hits = self._whole_radius(queries, radii, search)
        return [(Piece(0, 0, hits), self.answer_take(hits.rows, names))]

    # Each kind of index implements these, and the server calls them with the Search that it was sent. Options and
    # shapes are checked by now, but the values in `queries` are not.

    @abstractmethod
    def answer_query(self, queries: Floats, search: Search) -> tuple[Floats, Ints]: ...

    @abstractmethod
    def answer_neighbors(self, rows: Ints, search: Search) -> tuple[Floats, Ints]: ...

    @abstractmethod
    def answer_classify(self, queries: Floats, search: Search) -> Vote: ...

    @abstractmethod
    def answer_regress(self, queries: Floats, search: Search) -> Floats: ...

    @abstractmethod
    def answer_radius(self, queries: Floats, radii: Radii, search: Search, piece_hits: int) -> Iterator[Piece]: ...

    @abstractmethod
    def answer_count(self, queries: Floats, radii: Radii, search: Search) -> Ints: ...

    @abstractmethod
    def answer_box(self, low: Floats, high: Floats, search: Search, piece_hits: int) -> Iterator[Ints]: ...

    @abstractmethod
    def answer_take(self, rows: Ints, names: Sequence[str]) -> dict[str, Column]: ...

    @abstractmethod
    def answer_rows_of(self, keys: Column) -> Ints: ...


def _only(method: Callable[..., Any], options: dict[str, Any]) -> dict[str, Any]:
    """The options, if they are all among a method's keywords."""
    for name in options.keys() - (method.__kwdefaults__ or {}).keys():
        raise UsageError(f"{name!r} is not an option of {method.__name__}")
    return options
