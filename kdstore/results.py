"""What queries return."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdstore.arrays import Array, Floats, Ints
from kdstore.column import Column
from kdstore.errors import LimitError
from kdstore.limits import MAX_RESULTS


@dataclass(frozen=True)
class Hits:
    """Query i's hits are rows[offsets[i]:offsets[i + 1]], nearest first."""

    offsets: Ints
    rows: Ints
    distances: Floats

    def __len__(self) -> int:
        return len(self.offsets) - 1


@dataclass(frozen=True)
class Piece:
    """Part of a streamed result: the hits of the queries from `first` on.

    Pieces come in order and cover every query, also those without a hit. A query with many hits spans
    several pieces: the next piece then starts with it again, `skipped` hits in.
    """

    first: int
    skipped: int
    hits: Hits


@dataclass(frozen=True)
class Vote:
    """Each query's winning class, and the share of every class that got a vote.

    A class's code is its position in `index.classes`. Shares are sparse, so that memory grows with
    queries x classes only when `probabilities` is read.
    """

    winners: Column  # (m,) labels, null where nobody voted
    codes: Ints  # (m,) the winners' codes, -1 where nobody voted
    probability: Floats  # (m,) the winners' shares, 0 where nobody voted
    offsets: Ints  # (m + 1,) into `voted` and `shares`
    voted: Ints  # codes, ascending within a query
    shares: Floats
    class_count: int

    @cached_property
    def labels(self) -> Array:
        """(m,) the winning labels; None where nobody voted."""
        return self.winners.to_numpy()

    @cached_property
    def probabilities(self) -> Floats:
        """(m, classes), in the order of `index.classes`."""
        count = len(self.codes)
        if count * self.class_count > 2 * MAX_RESULTS:
            raise LimitError(
                f"{count:,} queries x {self.class_count:,} classes is over the limit of {2 * MAX_RESULTS:,} "
                "probabilities; use fewer queries, or the sparse `offsets`, `voted` and `shares`"
            )
        dense = np.zeros((count, self.class_count))
        dense[np.repeat(np.arange(count), np.diff(self.offsets)), self.voted] = self.shares
        return dense
