"""Cutting a piece of a result anywhere, also inside one query.

Positions count entries: one per hit, and one for a query without hits. A result has the same entries
however it is cut, so a position also says where to resume a broken stream.
"""

import numpy as np

from kdstore.base.arrays import offsets_of
from kdstore.interface.results import Hits, Piece


def entries(piece: Piece) -> int:
    offsets = piece.hits.offsets
    if len(offsets) == 2:
        return len(piece.hits.rows) or 1
    return len(piece.hits.rows) + int(np.count_nonzero(offsets[1:] == offsets[:-1]))


def cut(piece: Piece, start: int, stop: int) -> Piece:
    """The entries from `start` up to `stop`, at least one."""
    hits, offsets = piece.hits, piece.hits.offsets
    starts = offsets_of(np.maximum(np.diff(offsets), 1))
    first, end = int(starts.searchsorted(start, "right")) - 1, int(starts.searchsorted(stop))
    skipped = start - int(starts[first])
    low, high = offsets[first] + skipped, min(offsets[end - 1] + stop - starts[end - 1], offsets[end])
    part = Hits(offsets[first : end + 1].clip(low, high) - low, hits.rows[low:high], hits.distances[low:high])
    return Piece(piece.first + first, skipped + (0 if first else piece.skipped), part)
