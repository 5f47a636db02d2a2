"""Sorting candidates by (measure, record)."""

from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats
from kdstore.kernels.jit import at, inline, out_of_line
from kdstore.kernels.keys import (
    NO_LONG_KEY,
    RUNG,
    ascending,
    backwards,
    half_ascending,
    higher,
    long_keys_of,
    long_lane,
    lower,
)
from kdstore.kernels.memory import viewed_as
from kdstore.kernels.vector import Lanes, below, choose, equal, first_lanes, highest_bit, load, store

FEW = 2048  # candidates that one network sorts; more are first dealt into buckets
BUCKET_SIZE = 128  # on average
PATIENCE = 16  # moves for each candidate, after which insertion gives way to a heap
NARROWEST = 1e-290  # a range of measures that can be divided into buckets without overflow


class Candidates(NamedTuple):
    measures: Floats
    records: Array  # uint32


class Workspace(NamedTuple):
    spare: Candidates
    keys: Floats  # FEW, or as many as `spare` holds if that is less
    buckets: Floats  # one for every BUCKET_SIZE that `spare` holds
    record_bits: int  # enough for any record


@inline
def precedes(measure: float, record: int, other_measure: float, other_record: int) -> bool:
    return (measure < other_measure) | ((measure == other_measure) & (record < other_record))


@inline
def lanes_before(measures: Lanes, records: Lanes, measure: float, record: int) -> int:
    """The mask of the lanes that precede (measure, record)."""
    return below(measures, measure) | (equal(measures, measure) & below(records, record))


@inline
def rank(work: Workspace, count: int, target: Candidates, wanted: int) -> None:
    """Sort at least the `wanted` best of the first `count` spare candidates into `target`."""
    if count <= FEW:
        _sort_few(work, count, target)
        return
    ends, start, bucket = viewed_as(work.buckets, np.int64, count // BUCKET_SIZE), 0, 0
    _deal(work.spare, count, target, ends)
    while start < wanted:
        own, size = Candidates(target.measures[start:], target.records[start:]), ends[at(bucket)] - start
        if size > FEW:
            _heap_sort(own, size)
        elif size:
            for index in range(size):
                _put(work.spare, index, own.measures[at(index)], own.records[at(index)])
            _sort_few(work, size, own)
        start, bucket = start + size, bucket + 1


@inline
def _put(items: Candidates, place: int, measure: float, record: int) -> None:
    items.measures[at(place)] = measure
    items.records[at(place)] = record


@inline
def _deal(source: Candidates, count: int, target: Candidates, ends: Array) -> None:
    """Into buckets of equal ranges of measures. `ends` gets where each bucket ends."""
    low = high = source.measures[0]
    for index in range(count):
        low, high = min(low, source.measures[at(index)]), max(high, source.measures[at(index)])
    scale = (len(ends) - 1) / max(high - low, NARROWEST)
    for bucket in range(len(ends)):
        ends[at(bucket)] = 0
    for index in range(count):
        ends[at(int((source.measures[at(index)] - low) * scale))] += 1
    start = 0
    for bucket in range(len(ends)):
        ends[at(bucket)], start = start, start + ends[at(bucket)]
    for index in range(count):
        bucket = at(int((source.measures[at(index)] - low) * scale))
        _put(target, ends[bucket], source.measures[at(index)], source.records[at(index)])
        ends[bucket] += 1


@inline
def _sort_few(work: Workspace, count: int, target: Candidates) -> None:
    """By long keys, which misplace only unequal measures that share their high bits. Insertion then mends those."""
    out_of_line()
    source, keys, tag_bits = work.spare, work.keys, highest_bit(count) + 1
    low_mask = first_lanes(work.record_bits + tag_bits)
    for first in range(0, count, RUNG):
        measures, records = load(source.measures, first, RUNG), load(source.records, first, RUNG)
        rung = long_keys_of(measures, records, first, tag_bits, low_mask)
        store(keys, first, ascending(choose(first_lanes(min(count - first, RUNG)), rung, NO_LONG_KEY)))
    _merge_rungs(keys, count)

    bits, in_order, previous = viewed_as(keys, np.int64, len(keys)), True, 0.0
    for place in range(count):
        tag = at(bits[at(long_lane(place))] & first_lanes(tag_bits))
        measure = source.measures[tag]
        _put(target, place, measure, source.records[tag])
        in_order &= previous <= measure
        previous = measure
    if not in_order and not _insertion_sort(target, count):
        _heap_sort(target, count)


@inline
def _merge_rungs(keys: Floats, count: int) -> None:
    """A bitonic merge sort of sorted rungs. A rung past the end would hold inf and never move, so it is left out."""
    run = RUNG
    while run < count:
        for second in range(run, count, 2 * run):
            for high in range(second, min(second + run, count), RUNG):
                low = 2 * second - RUNG - high
                one, other = load(keys, low, RUNG), backwards(load(keys, high, RUNG))
                store(keys, low, lower(one, other))
                store(keys, high, backwards(higher(one, other)))
        gap = run // 2
        while gap >= RUNG:
            high = gap
            while high < count:
                one, other = load(keys, high - gap, RUNG), load(keys, high, RUNG)
                store(keys, high - gap, lower(one, other))
                store(keys, high, higher(one, other))
                high = high + RUNG | gap
            gap //= 2
        for first in range(0, count, RUNG):
            store(keys, first, half_ascending(load(keys, first, RUNG)))
        run *= 2


@inline
def _insertion_sort(items: Candidates, count: int) -> bool:
    """Returns False if it gives up."""
    (measures, records), moves = items, 0
    for index in range(1, count):
        measure, record, place = measures[at(index)], records[at(index)], index
        while place > 0 and precedes(measure, record, measures[at(place - 1)], records[at(place - 1)]):
            _put(items, place, measures[at(place - 1)], records[at(place - 1)])
            place -= 1
        _put(items, place, measure, record)
        moves += index - place
        if moves > PATIENCE * count:
            return False
    return True


@inline
def _heap_sort(items: Candidates, count: int) -> None:
    out_of_line()
    (measures, records), unheaped = items, count // 2
    while count > 1:
        if unheaped:
            unheaped -= 1
            measure, record = measures[at(unheaped)], records[at(unheaped)]
        else:
            count -= 1
            measure, record = measures[at(count)], records[at(count)]
            _put(items, count, measures[0], records[0])
        place = unheaped
        while 2 * place + 1 < count:
            child = 2 * place + 1
            sibling = at(min(child + 1, count - 1))
            child += precedes(measures[at(child)], records[at(child)], measures[sibling], records[sibling])
            if not precedes(measure, record, measures[at(child)], records[at(child)]):
                break
            _put(items, place, measures[at(child)], records[at(child)])
            place = child
        _put(items, place, measure, record)
