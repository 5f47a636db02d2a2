"""What queries return."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, SupportsIndex, overload

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints, all_between, offsets_of
from kdstore.base.column import Column
from kdstore.base.limits import MAX_RESULTS
from kdstore.base.text import counted
from kdstore.errors import LimitError

_SHOWN = 3  # items of a list, in a repr


class Found(NamedTuple):
    """One query's hits."""

    distances: Floats
    rows: Ints


@dataclass
class Hits:
    """The points that were found for m queries, one query after another and nearest first.

    `hits[i]` is the pair `(distances, rows)` of query i, whose parts also have those names. A loop gives each query's
    pair in turn, and a slice gives the `Hits` of some queries.

    Attributes:
        offsets: The m + 1 boundaries between queries: query i has the hits from `offsets[i]` up to `offsets[i + 1]`.
        rows: Each hit's row.
        distances: Each hit's distance.
    """

    offsets: Ints
    rows: Ints
    distances: Floats

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, query: SupportsIndex) -> Found: ...

    @overload
    def __getitem__(self, query: slice) -> "Hits": ...

    def __getitem__(self, query: SupportsIndex | slice) -> "Found | Hits":
        starts, stops = self.offsets[:-1][query], self.offsets[1:][query]
        if not np.ndim(starts):
            return Found(self.distances[starts:stops], self.rows[starts:stops])
        offsets = offsets_of(stops - starts)
        picks = np.repeat(starts - offsets[:-1], stops - starts) + np.arange(offsets[-1])
        return Hits(offsets, self.rows[picks], self.distances[picks])

    def __iter__(self) -> Iterator[Found]:
        return (
            Found(self.distances[start:stop], self.rows[start:stop]) for start, stop in pairwise(self.offsets.tolist())
        )

    def __repr__(self) -> str:
        rows = _first([_first(found.rows[: _SHOWN + 1].tolist()) for found in self[: _SHOWN + 1]], str)
        return f"<Hits: {counted(len(self.rows), 'hit')} for {counted(len(self), 'query', 'queries')}, rows {rows}>"

    @classmethod
    def of_neighbours(cls, distances: Floats, rows: Ints, row_count: int) -> "Hits":
        """From (m, k) neighbours, without the missing ones."""
        flat = rows.ravel()
        if all_between(rows[:, -1], 0, row_count - 1):  # the missing come last
            return cls(np.arange(0, len(flat) + 1, rows.shape[1]), flat, distances.ravel())
        found = rows != row_count
        return cls(offsets_of(found.sum(axis=1)), rows[found], distances[found])


@dataclass
class Piece:
    """Part of the result of `iter_radius`.

    Pieces come in order and cover every query, also those without a hit. A query with many hits spans several pieces.

    Attributes:
        first: The position of this piece's first query among all the queries.
        skipped: How many hits of that query were in earlier pieces.
        hits: The `Hits` of the queries from `first` on.
    """

    first: int
    skipped: int
    hits: Hits


@dataclass
class Vote:
    """Each query's winning class, and the share of every class that got a vote.

    A class's code is its position in `index.classes`. Only the shares above zero are held, so memory grows with
    queries times classes only when `probabilities` is read.

    Attributes:
        winners: The labels as a flat column, from which `labels` is made.
        codes: The m winners' codes, with -1 where nobody voted.
        probability: The m winners' shares of the vote, with 0 where nobody voted.
        offsets: The m + 1 boundaries between the queries in `voted` and `shares`.
        voted: The codes of the classes that got a vote, in ascending order for each query.
        shares: The share of each class in `voted`.
        class_count: The number of classes in the index.
    """

    winners: Column
    codes: Ints
    probability: Floats
    offsets: Ints
    voted: Ints
    shares: Floats
    class_count: int

    def __repr__(self) -> str:
        count = min(len(self.codes), _SHOWN + 1)
        votes = zip(self.winners.part(0, count).to_list(), self.probability[:count].tolist(), strict=True)
        winners = _first([f"{label!r:.24} {share:.0%}" for label, share in votes], str)
        return f"<Vote: {counted(len(self.codes), 'query', 'queries')}, winners {winners}>"

    @cached_property
    def labels(self) -> Array:
        """The m winning labels, with `None` where nobody voted."""
        return self.winners.to_numpy()

    @cached_property
    def probabilities(self) -> Floats:
        """Every share, as an array of the shape (m, classes) in the order of `index.classes`."""
        count = len(self.codes)
        if count * self.class_count > 2 * MAX_RESULTS:
            raise LimitError(
                f"{count:,} queries x {self.class_count:,} classes is over the limit of {2 * MAX_RESULTS:,} "
                "probabilities; use fewer queries, or the sparse `offsets`, `voted` and `shares`"
            )
        return dense_shares(self.offsets, self.voted, self.shares, self.class_count)


def dense_shares(offsets: Ints, voted: Ints, shares: Floats, class_count: int) -> Floats:
    dense = np.zeros((len(offsets) - 1, class_count))
    dense[np.repeat(np.arange(len(dense)), np.diff(offsets)), voted] = shares
    return dense


def _first(items: list[Any], spell: Callable[[Any], str] = repr) -> str:
    return f"[{', '.join([*map(spell, items[:_SHOWN]), *['...'] * (len(items) > _SHOWN)])}]"
