"""From labels to sorted classes and a code for each record, for any number of distinct labels.

Each batch is reduced to its distinct labels. If those are too many to sort at once, they are cut into ranges
at sampled labels, and each range is sorted by itself.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdstore.base.arrays import Array, Ints
from kdstore.base.arrow import from_numpy, is_text, matches
from kdstore.base.column import Column
from kdstore.base.shape import ceil_div
from kdstore.base.text import NUMBER
from kdstore.building.spool import Spool

SORTING_BYTES = 100  # for each label, beside three copies of its text
SAMPLES_PER_RANGE = 16


def rank_labels(
    batches: Iterable[Any], spool: Spool, memory: int, add_classes: Callable[[Any], object]
) -> Iterator[Ints]:
    """Pass the classes to `add_classes` in ascending pieces, then return each batch's codes; -1 for null."""
    tickets, size, count, numeric = [], 0, 0, True
    for cells in batches:
        if pa.types.is_floating(cells.type):  # Arrow would tell 0.0 from -0.0, which adding 0 turns into it
            column = Column.from_arrow(cells)
            cells = from_numpy(column.values + 0.0, column.valid)
        encoded = cells.dictionary_encode()
        distinct, local = encoded.dictionary, Column.from_arrow(encoded.indices.cast(pa.int64()))
        places = (local.values if local.valid is None else np.where(local.valid, local.values, -1)).astype(np.int32)
        numeric = numeric and is_text(distinct) and matches(distinct, rf"\s*{NUMBER}\s*").false_count == 0
        tickets.append((spool.put(places, places.nbytes), spool.put_arrow(distinct)))
        size, count = size + 3 * distinct.nbytes + SORTING_BYTES * len(distinct), count + len(distinct)

    ranges = ceil_div(size, max(memory, 2**16))
    bounds = _bounds(tickets, spool, ranges, count, numeric) if ranges > 1 else None
    orders, pieces = zip(*(_cut(spool.take(ticket), bounds, spool, numeric) for _, ticket in tickets), strict=True)

    first, codes = 0, []
    for same_range in zip(*pieces, strict=True):
        parts = [spool.take(ticket) for ticket in same_range]
        encoded = pa.concat_arrays(parts).dictionary_encode()
        order = _order(encoded.dictionary, numeric)
        add_classes(_pick(encoded.dictionary, order))
        ranks = np.empty(len(order), np.int64)
        ranks[order] = np.arange(first, first + len(order))
        by_batch = np.split(ranks[_ints(encoded.indices)], np.cumsum([len(part) for part in parts[:-1]], dtype=int))
        codes.append([spool.put(part, part.nbytes) for part in by_batch])
        first += len(order)

    def batch_codes(places: int, order: int, by_range: Iterable[int]) -> Ints:
        ranked = np.concatenate([spool.take(ticket) for ticket in by_range])
        of_place = np.full(len(ranked) + 1, -1)
        of_place[spool.take(order)] = ranked
        return of_place[spool.take(places)]

    return map(batch_codes, (places for places, _ in tickets), orders, zip(*codes, strict=True))


def _ints(array: Any) -> Ints:
    return Column.from_arrow(array.cast(pa.int64())).values


def _pick(labels: Any, places: Array) -> Any:
    return labels.take(from_numpy(places))


def _order(labels: Any, numeric: bool) -> Ints:
    """Stable. Text that is all numbers sorts by value; other text by its UTF-8 bytes."""
    order = _ints(pc.sort_indices(labels))
    if numeric:
        values = Column.from_arrow(pc.utf8_trim_whitespace(labels).cast(pa.float64())).values
        order = order[np.argsort(values[order], kind="stable")]
    return order


def _bounds(tickets: list[tuple[int, int]], spool: Spool, ranges: int, count: int, numeric: bool) -> Any:
    random, samples = np.random.default_rng(0), []
    for batch, (places, ticket) in enumerate(tickets):
        distinct = spool.take(ticket)
        samples.append(
            _pick(distinct, np.flatnonzero(random.random(len(distinct)) * count < SAMPLES_PER_RANGE * ranges))
        )
        tickets[batch] = places, spool.put_arrow(distinct)
    sample = pa.concat_arrays(samples)
    return _pick(sample, _order(sample, numeric)[SAMPLES_PER_RANGE::SAMPLES_PER_RANGE])


def _cut(distinct: Any, bounds: Any, spool: Spool, numeric: bool) -> tuple[int, list[int]]:
    """Tickets for the order that groups a batch's labels by range, and for each range's labels."""
    order, cuts = np.arange(len(distinct)), np.empty(0, np.int64)
    if bounds is not None:
        merged = _order(pa.concat_arrays([distinct, bounds]), numeric)
        is_bound = merged >= len(distinct)
        order, cuts = merged[~is_bound], np.flatnonzero(is_bound) - np.arange(len(bounds))
    return spool.put(order, order.nbytes), [spool.put_arrow(_pick(distinct, part)) for part in np.split(order, cuts)]
