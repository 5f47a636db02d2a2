"""Moving stored cells and results about."""

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.shape import BLOCK, BLOCK_BITS
from kdstore.kernels.jit import at, kernel, signed
from kdstore.kernels.tree import parent_of, place_in_parent
from kdstore.kernels.vector import prefetch

PREFETCHED_RECORDS = 32


@kernel
def measure_text(bounds: Ints, size: int, places: Ints, starts: Ints, offsets: Ints) -> bool:
    """Where each wanted cell starts and is to go; a place of -1 is an empty cell. False if `bounds` is damaged."""
    offsets[0] = 0
    for cell in range(len(places)):
        start = stop = 0
        if 0 <= places[cell] < len(bounds) - 1:
            start, stop = bounds[places[cell]], bounds[places[cell] + 1]
        if not 0 <= start <= stop <= size:
            return False
        starts[cell], offsets[cell + 1] = start, offsets[cell] + stop - start
    return True


@kernel
def gather_text(text: Array, starts: Ints, offsets: Ints, gathered: Array) -> bool:
    """Copy the cells that begin at `starts` to their offsets, both sound. Returns whether all is ASCII."""
    bits = 0
    for cell in range(len(starts)):
        for byte in range(offsets[cell + 1] - offsets[cell]):
            gathered[at(offsets[cell] + byte)] = value = text[at(starts[cell] + byte)]
            bits |= value
    return bits < 128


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
def mark_passing(records: Array, matches: Array, leaf_size: int, passing: Array, live: Array) -> None:
    """From a bit per record to a bit per position and a bit per leaf. Both start as zeros."""
    for leaf in range((len(records) + leaf_size - 1) // leaf_size):
        alive = 0
        for position in range(leaf * leaf_size, min((leaf + 1) * leaf_size, len(records))):
            record = min(signed(records[at(position)]), len(records) - 1)
            bit = matches[at(record >> 3)] >> (record & 7) & 1
            passing[at(position >> BLOCK_BITS)] |= bit << (position & (BLOCK - 1))
            alive |= bit
        live[at(parent_of(leaf))] |= alive << place_in_parent(leaf)


@kernel
def records_to_rows(source_rows: Ints, missing: int, found: Ints, start: int, stop: int) -> None:
    """In place. The point count, which marks a missing neighbour, becomes `missing`."""
    for place in range(start, stop):
        prefetch(source_rows, found[at(min(place + PREFETCHED_RECORDS, stop - 1))])
        record = at(found[at(place)])
        found[at(place)] = source_rows[record] if record < at(len(source_rows)) else missing
