"""Moving stored cells and results about."""

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.kernels.jit import at, kernel, signed
from kdstore.kernels.order import QUERY_BITS, QUERY_MASK
from kdstore.kernels.vector import prefetch

PREFETCHED_RECORDS = 32


@kernel
def rearrange_text(text: Array, starts: Ints, offsets: Ints, rearranged: Array) -> None:
    """Copy the cells that begin at `starts` to their offsets."""
    for cell in range(len(starts)):
        for byte in range(offsets[cell + 1] - offsets[cell]):
            rearranged[at(offsets[cell] + byte)] = text[at(starts[cell] + byte)]


@kernel
def drop_own(distances: Floats, rows: Ints, own: Ints, places: Ints, kept_distances: Floats, kept_rows: Ints) -> None:
    """From k + 1 neighbours to k: without the query's own row or, if that is not among them, the last."""
    for query in range(len(own)):
        place, passed = at(places[query]), signed(0)
        for rank in range(kept_rows.shape[1]):
            passed |= rows[at(query), at(rank)] == own[query]
            kept_distances[place, at(rank)] = distances[at(query), at(rank + passed)]
            kept_rows[place, at(rank)] = rows[at(query), at(rank + passed)]


@kernel
def records_to_rows(source_rows: Ints, missing: int, found: Ints, start: int, stop: int) -> None:
    """In place. The point count, which marks a missing neighbour, becomes `missing`."""
    for place in range(start, stop):
        prefetch(source_rows, found[at(min(place + PREFETCHED_RECORDS, stop - 1))])
        record = at(found[at(place)])
        found[at(place)] = source_rows[record] if record < at(len(source_rows)) else missing


@kernel
def write_pairs(records: Array, hits: Ints, pairs: Ints) -> None:
    """From hits whose queries are positions to pairs of records, the lower of the two first."""
    for number in range(len(hits)):
        own, other = signed(records[at(hits[at(number)] >> QUERY_BITS & QUERY_MASK)]), hits[at(number)] & QUERY_MASK
        pairs[at(number), 0], pairs[at(number), 1] = min(own, other), max(own, other)
