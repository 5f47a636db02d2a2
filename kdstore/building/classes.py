"""From labels to sorted classes and a code for each record, for any number of distinct labels of any length.

Each batch is reduced to its distinct labels. If those are too large to sort at once, they are cut into ranges at
sampled labels, and each range is sorted in the same way.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdstore.base.arrays import Array, Ints, offsets_of
from kdstore.base.arrow import from_numpy, is_text, matches, to_flags
from kdstore.base.column import Column
from kdstore.base.shape import ceil_div
from kdstore.base.text import NUMBER
from kdstore.building.spool import Spool

SORTING_BYTES = 100  # for each label, beside three copies of its text
SAMPLES_PER_RANGE = 16
LEAST_MEMORY = 2**16


class _Part(NamedTuple):
    """Some distinct labels in the spool, with the memory that it takes to sort all of them, and the longest."""

    ticket: int
    size: int
    largest: int


def rank_labels(
    batches: Iterable[Any], spool: Spool, memory: int, add_classes: Callable[[Any], object], as_text: bool = False
) -> Iterator[Ints]:
    """Pass the classes to `add_classes` in ascending pieces, then return each batch's codes; -1 for null."""
    tickets, parts, numeric = [], [], not as_text
    for cells in batches:
        if pa.types.is_floating(cells.type):  # Arrow would tell 0.0 from -0.0, which adding 0 turns into it
            column = Column.from_arrow(cells)
            cells = from_numpy(column.values + 0.0, column.valid)
        encoded = cells.dictionary_encode()
        distinct, local = encoded.dictionary, Column.from_arrow(encoded.indices.cast(pa.int64()))
        places = (local.values if local.valid is None else np.where(local.valid, local.values, -1)).astype(np.int32)
        numeric = numeric and is_text(distinct) and matches(distinct, rf"\s*{NUMBER}\s*").false_count == 0
        tickets.append(spool.put(places, places.nbytes))
        parts.append(_spooled(distinct, spool))

    def batch_codes(places: int, codes: int) -> Ints:
        return np.append(spool.take(codes), -1)[spool.take(places)]

    return map(batch_codes, tickets, _Ranking(spool, max(memory, LEAST_MEMORY), numeric, add_classes).codes_of(parts))


class _Ranking:
    """Hands out codes in ascending order, so it must be given the ranges in theirs."""

    def __init__(self, spool: Spool, memory: int, numeric: bool, add_classes: Callable[[Any], object]) -> None:
        self._spool, self._memory, self._numeric, self._add_classes = spool, memory, numeric, add_classes
        self._next_code = 0

    def codes_of(self, parts: Sequence[_Part]) -> list[int]:
        """For each part, a ticket for its labels' codes."""
        if sum(part.size for part in parts) <= self._memory:
            return self._sorted_at_once(parts)
        bounds = self._bounds(parts)
        ranges: list[list[tuple[int, _Part]]] = [[] for _ in range(2 * len(bounds) + 1)]
        orders = [self._share_out(number, part, bounds, ranges) for number, part in enumerate(parts)]
        del bounds
        tickets: list[list[int]] = [[] for _ in parts]
        for place, members in enumerate(ranges):
            if members:
                numbers, pieces = zip(*members, strict=True)
                rank = self._all_alike if place % 2 else self.codes_of
                for number, ticket in zip(numbers, rank(pieces), strict=True):
                    tickets[number].append(ticket)
        return list(map(self._joined, orders, tickets))

    def _sorted_at_once(self, parts: Sequence[_Part]) -> list[int]:
        labels = [self._spool.take(part.ticket) for part in parts]
        encoded = pa.concat_arrays(labels).dictionary_encode()
        order = self._order(encoded.dictionary)
        codes = np.empty(len(order), np.int64)
        codes[order] = self._new_codes(_pick(encoded.dictionary, order))
        ends = offsets_of(np.array(list(map(len, labels))))
        return list(map(self._kept, np.split(codes[_ints(encoded.indices)], ends[1:-1])))

    def _all_alike(self, parts: Sequence[_Part]) -> list[int]:
        """Each part is the same one label."""
        for part in parts:
            label = self._spool.take(part.ticket)
        code = self._new_codes(label)
        return [self._kept(code) for _ in parts]

    def _bounds(self, parts: Sequence[_Part]) -> Any:
        """At least one label, and no more than the memory holds. They cut the parts into ranges of about one size."""
        starts = offsets_of(np.array([part.size for part in parts]))
        ranges = 2 * ceil_div(int(starts[-1]), self._memory)  # most then fit
        count = max(1, min(SAMPLES_PER_RANGE * ranges, self._memory // max(part.largest for part in parts)))
        marks = np.sort(np.random.default_rng(0).integers(starts[-1], size=count))
        samples = []
        for part, start, own in zip(parts, starts, np.split(marks, marks.searchsorted(starts[1:-1])), strict=False):
            if len(own):
                labels = self._spool.look_at(part.ticket)
                samples.append(_pick(labels, np.cumsum(_sizes(labels)).searchsorted(own - start, "right")))
        sample, step = pa.concat_arrays(samples), max(1, count // ranges)
        return _pick(sample, self._order(sample)[step // 2 :: step]).unique()

    def _share_out(self, number: int, part: _Part, bounds: Any, ranges: list[list[tuple[int, _Part]]]) -> int:
        """Add a part's pieces to their ranges, and return a ticket for the order that this puts its labels in.

        Each bound has a range to itself, at the odd places, so that even copies of one huge label come to an end.
        """
        labels = self._spool.take(part.ticket)
        merged = self._order(pa.concat_arrays([labels, bounds]))
        is_label = merged < len(labels)
        order = merged[is_label]
        places = 2 * np.cumsum(~is_label)[is_label] + to_flags(pc.is_in(labels, bounds))[order]
        starts = offsets_of(np.bincount(places))
        for place in np.flatnonzero(np.diff(starts)).tolist():
            piece = _pick(labels, order[starts[place] : starts[place + 1]])
            ranges[place].append((number, _spooled(piece, self._spool)))
        return self._kept(order)

    def _joined(self, order_ticket: int, tickets: list[int]) -> int:
        order = self._spool.take(order_ticket)
        codes = np.empty(len(order), np.int64)
        if tickets:
            codes[order] = np.concatenate([self._spool.take(ticket) for ticket in tickets])
        return self._kept(codes)

    def _new_codes(self, classes: Any) -> Ints:
        self._add_classes(classes)
        self._next_code += len(classes)
        return np.arange(self._next_code - len(classes), self._next_code)

    def _order(self, labels: Any) -> Ints:
        """Stable. Text that is all numbers sorts by value; other text by its UTF-8 bytes."""
        order = _ints(pc.sort_indices(labels))
        if self._numeric:
            values = Column.from_arrow(pc.utf8_trim_whitespace(labels).cast(pa.float64())).values
            order = order[np.argsort(values[order], kind="stable")]
        return order

    def _kept(self, numbers: Ints) -> int:
        return self._spool.put(numbers, numbers.nbytes)


def _spooled(labels: Any, spool: Spool) -> _Part:
    sizes = _sizes(labels)
    return _Part(spool.put_arrow(labels), int(sizes.sum()), int(sizes.max(initial=0)))


def _sizes(labels: Any) -> Ints:
    text_bytes = _ints(pc.binary_length(labels)) if is_text(labels) else np.zeros(len(labels), np.int64)
    return SORTING_BYTES + 3 * text_bytes


def _ints(array: Any) -> Ints:
    return Column.from_arrow(array.cast(pa.int64())).values


def _pick(labels: Any, places: Array) -> Any:
    return labels.take(from_numpy(places))
