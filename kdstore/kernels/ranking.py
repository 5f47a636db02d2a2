"""Sorting candidates by (measure, record). Records are held as float64, beside the measures."""

from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Floats, Ints
from kdstore.base.shape import BLOCK
from kdstore.kernels.jit import at, inline, signed
from kdstore.kernels.vector import below, count_bits, load, splat, store

CROWDED = 8  # a bucket too full for insertion sort
NARROWEST = 1e-290  # a range of measures that can be divided into buckets without overflow
COUNTABLE = 400  # ties up to which counting beats a heap


class Candidates(NamedTuple):
    measures: Floats
    records: Floats


@inline
def precedes(measure: float, record: float, other_measure: float, other_record: float) -> bool:
    return (measure < other_measure) | ((measure == other_measure) & (record < other_record))


@inline
def rank(source: Candidates, count: int, target: Candidates, wanted: int, buckets: Ints) -> None:
    """Sort the `wanted` best into `target`, in linear time unless measures crowd together."""
    bits, lowest, highest = source.measures.view(np.int64), 2**63 - 1, 0  # they order alike, and vectorise
    for index in range(count):
        lowest, highest = min(lowest, bits[at(index)]), max(highest, bits[at(index)])
        buckets[at(index)] = 0
    low, high = signed(lowest).view(np.float64), signed(highest).view(np.float64)
    scale = (count - 1) / max(high - low, NARROWEST)
    for index in range(count):
        buckets[at(int((source.measures[at(index)] - low) * scale))] += 1
    start = fullest = 0
    for bucket in range(count):
        size = buckets[at(bucket)]
        buckets[at(bucket)], start, fullest = start, start + size, max(fullest, size)
    for index in range(count):
        measure = source.measures[at(index)]
        bucket = at(int((measure - low) * scale))
        place = buckets[bucket]
        buckets[bucket] = place + 1
        target.measures[at(place)], target.records[at(place)] = measure, source.records[at(index)]

    last = int((target.measures[at(wanted - 1)] - low) * scale)
    if fullest > CROWDED:
        start = 0
        for bucket in range(last + 1):
            size = buckets[at(bucket)] - start
            if size > CROWDED and not (size <= COUNTABLE and sort_ties(target, start, size, source.records)):
                heap_sort(target, start, size)
            start = buckets[at(bucket)]
    insertion_sort(target, buckets[at(last)])


@inline
def sort_ties(items: Candidates, start: int, count: int, spare: Floats) -> bool:
    """If all measures are equal, put each record after as many as are below it, and return True."""
    tied = True
    for index in range(count):
        tied &= items.measures[at(start + index)] == items.measures[at(start)]
        spare[at(index)] = items.records[at(start + index)]
    if tied:
        store(spare, count, splat(np.inf, BLOCK))
        for index in range(count):
            place = start
            for first in range(0, count, BLOCK):
                place += count_bits(below(load(spare, first, BLOCK), spare[at(index)]))
            items.records[at(place)] = spare[at(index)]
    return tied


@inline
def insertion_sort(items: Candidates, count: int) -> None:
    measures, records = items
    for index in range(1, count):
        measure, record, place = measures[at(index)], records[at(index)], index
        while place > 0 and precedes(measure, record, measures[at(place - 1)], records[at(place - 1)]):
            measures[at(place)], records[at(place)] = measures[at(place - 1)], records[at(place - 1)]
            place -= 1
        measures[at(place)], records[at(place)] = measure, record


@inline
def heap_sort(items: Candidates, start: int, count: int) -> None:
    measures, records = items.measures[start:], items.records[start:]
    unheaped = count // 2
    while count > 1:
        if unheaped:
            unheaped -= 1
            measure, record = measures[at(unheaped)], records[at(unheaped)]
        else:
            count -= 1
            measure, record = measures[at(count)], records[at(count)]
            measures[at(count)], records[at(count)] = measures[0], records[0]
        place = unheaped
        while 2 * place + 1 < count:
            child = 2 * place + 1
            sibling = at(min(child + 1, count - 1))
            child += precedes(measures[at(child)], records[at(child)], measures[sibling], records[sibling])
            if not precedes(measure, record, measures[at(child)], records[at(child)]):
                break
            measures[at(place)], records[at(place)], place = measures[at(child)], records[at(child)], child
        measures[at(place)], records[at(place)] = measure, record
