"""Splitting a node whose points do not fit in memory, with the kernels that split one in memory.

A pass partitions each piece of the scratch file where it lies. No point moves between pieces: a node is
the list of stretches that hold its points.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array, offsets_of, spans
from kdstore.base.threads import for_each
from kdstore.building.slots import SlotStore, as_slots
from kdstore.kernels.partition import FRAMES, SCRATCH_SIZE, Rule, axis_for, partition_slots, select_slot

SAMPLE = 8192


class Stretches:
    """Parts of the scratch file, taken together as one array of slots."""

    def __init__(self, parts: Iterable[tuple[int, int]]) -> None:
        self.parts = [(start, stop) for start, stop in parts if start < stop]
        self._offsets = offsets_of(np.array([stop - start for start, stop in self.parts], np.int64))

    def __len__(self) -> int:
        return int(self._offsets[-1])

    def __add__(self, other: "Stretches") -> "Stretches":
        return Stretches(self.parts + other.parts)

    def cut(self, start: int, stop: int) -> list[tuple[int, int]]:
        parts, index = [], int(self._offsets.searchsorted(start, "right")) - 1
        while start < stop:
            first = self.parts[index][0] + start - int(self._offsets[index])
            count = min(stop - start, self.parts[index][1] - first)
            parts.append((first, first + count))
            start, index = start + count, index + 1
        return parts

    def read(self, store: SlotStore, start: int, values: Array) -> None:
        for first, end in self.cut(start, start + len(values)):
            store.read(first, values[: end - first])
            values = values[end - first :]

    def write(self, store: SlotStore, start: int, values: Array) -> None:
        for first, end in self.cut(start, start + len(values)):
            store.write(first, values[: end - first])
            values = values[end - first :]

    def load(self, store: SlotStore, buffer: Array, threads: int | None) -> Array:
        for_each(lambda span: self.read(store, span[0], buffer[slice(*span)]), spans(len(self), store.piece), threads)
        return buffer[: len(self)]


class Split(NamedTuple):
    axis: int
    value: float
    left: Stretches
    right: Stretches


def split_on_disk(
    store: SlotStore, node: Stretches, size: int, rule: Rule, buffer: Array, threads: int | None
) -> Split:
    """Put the first `size` points along the node's axis on the left."""
    left, right, axis = Stretches(()), Stretches(()), -1
    frames, random = np.empty(FRAMES, np.int64), np.random.default_rng(len(node))
    while len(node) > len(buffer):
        sample = buffer[: min(SAMPLE, len(buffer))]
        for slot, place in enumerate(random.choice(len(node), len(sample), replace=False).tolist()):
            node.read(store, place, sample[slot : slot + 1])
        if axis < 0:
            axis = axis_for(as_slots(sample), rule, np.empty(SCRATCH_SIZE))
        # Two pivots that nearly always have the wanted point between them, and few others.
        aim, margin = (size - len(left)) * len(sample) // len(node), int(2 * len(sample) ** 0.5)
        pivots = []
        for rank in (max(aim - margin, 0), min(aim + margin, len(sample) - 1)):
            select_slot(as_slots(sample), rank, axis, frames)
            pivots.append((float(sample[rank, axis]), int(as_slots(sample).words[rank, -1])))
        low, middle, high = _partition(store, node, axis, pivots, threads)
        if size <= len(left) + len(low):
            node, right = low, right + middle + high
        elif size <= len(left) + len(low) + len(middle):
            left, node, right = left + low, middle, right + high
        else:
            left, node = left + low + middle, high
    values, size = node.load(store, buffer, threads), size - len(left)
    select_slot(as_slots(values), size - 1, axis, frames)
    node.write(store, 0, values)
    halves = Stretches(node.cut(0, size)), Stretches(node.cut(size, len(node)))
    return Split(axis, float(values[size - 1, axis]), left + halves[0], right + halves[1])


def _partition(
    store: SlotStore, node: Stretches, axis: int, pivots: list[tuple[float, int]], threads: int | None
) -> list[Stretches]:
    """The points before the first pivot, between the two, and from the second on."""
    cuts = {}

    def partition(span: tuple[int, int]) -> None:
        start, stop = span
        values = store.empty(stop - start)
        node.read(store, start, values)
        low = partition_slots(as_slots(values), axis, *pivots[0])
        high = low + partition_slots(as_slots(values[low:]), axis, *pivots[1])
        node.write(store, start, values)
        cuts[start] = start, start + low, start + high, stop

    for_each(partition, spans(len(node), store.piece), threads)
    pieces = sorted(cuts.values())
    return [Stretches(part for cut in pieces for part in node.cut(cut[side], cut[side + 1])) for side in range(3)]
