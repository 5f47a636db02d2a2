"""What queries return."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints, all_between, offsets_of
from kdstore.base.column import Column
from kdstore.base.limits import MAX_RESULTS
from kdstore.errors import LimitError


@dataclass
class Hits:
    """The points that were found for m queries, one query after another and nearest first.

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
