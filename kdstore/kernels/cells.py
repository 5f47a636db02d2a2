"""Moving stored cells and results about."""

from kdstore.arrays import Array, Floats, Ints
from kdstore.kernels.jit import at, kernel, signed


@kernel
def gather_text(text: Array, starts: Ints, offsets: Ints, gathered: Array) -> None:
    """Copy the cells that begin at `starts` to their offsets. The caller has checked both."""
    for cell in range(len(starts)):
        for byte in range(offsets[cell + 1] - offsets[cell]):
            gathered[at(offsets[cell] + byte)] = text[at(starts[cell] + byte)]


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
            passing[at(position >> 4)] |= bit << (position & 15)
            alive |= bit
        live[at(leaf >> 3)] |= alive << (leaf & 7)
