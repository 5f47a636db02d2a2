"""Arranging points into a tree, in place.

Points are held in slots: a point's coordinates, padding, and its record in the last four bytes, in a
multiple of four values, so that a point moves as whole vectors. Order along an axis is by (value, record):
no two points tie, so duplicates cost nothing extra, and equal points end up in the order of their records.
"""

from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.limits import SPLITS
from kdstore.kernels.batch import in_range
from kdstore.kernels.jit import at, inline, kernel, out_of_line, signed
from kdstore.kernels.vector import (
    below,
    count_bits,
    equal,
    first_lanes,
    greater,
    highest_bit,
    lesser,
    load,
    load_spaced,
    lowest_bit,
    store,
    widen,
)

QUAD = 4  # values that move as one vector
SPREAD, VARIANCE, CYCLE = (SPLITS.index(rule) for rule in ("spread", "variance", "cycle"))
AXIS_SAMPLE = 128  # at least this many of a node's points choose its axis
SCRATCH_SIZE = 2 * QUAD  # a low and a high vector
RUN = 56  # slots to a mask: whole eights, and clear of an integer's sign
SAMPLED_FROM = 96  # a smaller range takes any of its points as the pivot
FRAMES = 3 * 8  # samples of samples of 2^32 points nest under 8 deep


class Slots(NamedTuple):
    values: Array  # (n, width) float32 or float64
    words: Array  # the same memory as uint32; a row's last is its record


class Rule(NamedTuple):
    split: int  # SPREAD, VARIANCE or CYCLE
    dimensions: int
    leaf_size: int
    first_level: int  # of these slots' root, in the whole tree


@kernel
def fill_slots(points: Array, slots: Slots, first_record: int) -> bool:
    """Copy (n, dimensions) points in. Returns whether all are in range."""
    for point in range(len(points)):
        for axis in range(slots.values.shape[1]):
            slots.values[at(point), at(axis)] = points[at(point), at(axis)] if axis < points.shape[1] else 0.0
        slots.words[at(point), at(slots.words.shape[1] - 1)] = first_record + point
    return in_range(points)


@inline
def record_at(slots: Slots, slot: int) -> int:
    return slots.words[at(slot), at(slots.words.shape[1] - 1)]


@inline
def swap(values: Array, first: int, second: int) -> None:
    width = values.shape[1]
    quad = 0
    while True:
        one, other = load(values, first * width + quad, QUAD), load(values, second * width + quad, QUAD)
        store(values, first * width + quad, other)
        store(values, second * width + quad, one)
        quad += QUAD
        if quad >= width:
            break


@inline
def hashed(value: int) -> int:
    mixed = (at(value) + at(1)) * at(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> at(32)) * at(0xBF58476D1CE4E5B9)
    return signed(mixed ^ mixed >> at(29))


@inline
def scramble(seed: int, count: int) -> int:
    """A fixed but patternless number below count, so that no order of the input is slow."""
    return signed((at(hashed(seed)) >> at(32)) * at(count) >> at(32))


@inline
def eight_before(slots: Slots, first: int, last: int, axis: int, value: float, record: int) -> int:
    """A bit for each of eight slots that comes before (value, record); those past first + last repeat it."""
    width, words = slots.values.shape[1], slots.words.shape[1]
    values = load_spaced(slots.values, first * width + axis, width, last)
    mask, tied = below(values, value), equal(values, value)
    if tied:
        mask |= tied & below(load_spaced(slots.words, (first + 1) * words - 1, words, last), record)
    return mask


@inline
def mask_before(slots: Slots, start: int, count: int, axis: int, value: float, record: int) -> int:
    mask = done = 0
    while done + 8 < count:
        mask |= eight_before(slots, start + done, 7, axis, value, record) << done
        done += 8
    mask |= eight_before(slots, start + done, count - done - 1, axis, value, record) << done
    return mask & first_lanes(count)


@inline
def move_before(slots: Slots, start: int, stop: int, axis: int, value: float, record: int) -> int:
    """Move the points before (value, record) to the front. Returns where the others start.

    It marks the misplaced points of a run at each end in bit masks, then swaps them in pairs: no branch
    depends on a value. Lists of places in memory took three times as long, as loads wait for their stores.
    """
    left = right = left_start = 0
    while start < stop:
        count = min(RUN, stop - start)
        marks = mask_before(slots, start if right else stop - count, count, axis, value, record)
        if right:
            left, left_start, start = marks ^ first_lanes(count), start, start + count
        else:
            right, stop = marks, stop - count
        for _ in range(min(count_bits(left), count_bits(right))):
            swap(slots.values, left_start + lowest_bit(left), stop + lowest_bit(right))
            left, right = left & (left - 1), right & (right - 1)
    while right:
        swap(slots.values, start, stop + lowest_bit(right))
        start, right = start + 1, right & (right - 1)
    while left:
        start -= 1
        swap(slots.values, start, left_start + highest_bit(left))
        left ^= 1 << highest_bit(left)
    return start


@inline
def select(slots: Slots, start: int, stop: int, wanted: int, axis: int, frames: Ints) -> None:
    """Put the point that belongs at `wanted` there, with the earlier ones before it.

    A large range takes its pivot from a sample, by the same selection; `frames` stands in for recursion.
    """
    out_of_line()
    frame = 0
    while True:
        size = stop - start
        if size > SAMPLED_FROM:
            sample = int(np.sqrt(size)) + size // 512
            for drawn in range(sample):
                swap(slots.values, start + drawn, start + drawn + scramble(stop + drawn + size, size - drawn))
            # Aim a little towards the middle, so that the wanted point lands in the smaller part.
            share = (wanted - start) / size
            aim = share * sample + (1 - 2 * share) * 2 * np.sqrt(sample * share * (1 - share) + 0.25)
            frames[frame], frames[frame + 1], frames[frame + 2] = start, stop, wanted
            frame, stop, wanted = frame + 3, start + sample, start + max(0, min(int(aim), sample - 1))
            continue
        pivot = start + scramble(stop + size, size)
        while True:
            swap(slots.values, pivot, stop - 1)
            value, record = slots.values[at(stop - 1), at(axis)], record_at(slots, stop - 1)
            pivot = move_before(slots, start, stop - 1, axis, value, record)
            swap(slots.values, pivot, stop - 1)
            if pivot != wanted:
                break
            if frame == 0:
                return
            frame -= 3
            start, stop, wanted = frames[frame], frames[frame + 1], frames[frame + 2]
        start, stop = (pivot + 1, stop) if pivot < wanted else (start, pivot)


@inline
def choose_axis(values: Array, start: int, stop: int, rule: Rule, level: int, scratch: Floats) -> int:
    """The axis of widest spread or largest variance, judged on an even sample of a large node."""
    if rule.split == CYCLE:
        return (rule.first_level + level) % rule.dimensions
    dimensions = rule.dimensions
    width, step = values.shape[1], (stop - start) // AXIS_SAMPLE // 2 * 2 + 1
    best_axis, best_score = 0, -1.0
    for quad in range(0, dimensions, QUAD):
        low = high = origin = widen(load(values, start * width + quad, QUAD))
        if rule.split == SPREAD:
            for slot in range(start, stop, step):
                point = widen(load(values, slot * width + quad, QUAD))
                low, high = lesser(point, low), greater(point, high)
            store(scratch, 0, high - low)
        else:
            total = squares = origin - origin
            for slot in range(start, stop, step):
                gap = widen(load(values, slot * width + quad, QUAD)) - origin
                total, squares = total + gap, squares + gap * gap
            store(scratch, 0, squares - total * (total * (1 / len(range(start, stop, step)))))
        for axis in range(quad, min(quad + QUAD, dimensions)):
            if scratch[at(axis - quad)] > best_score:
                best_axis, best_score = axis, scratch[at(axis - quad)]
    return best_axis


@kernel
def split_nodes(
    slots: Slots,
    rule: Rule,
    root: int,
    levels: int,
    split_dims: Array,
    split_values: Array,
    scratch: Floats,
    frames: Ints,
) -> None:
    """Split binary node `root` and its descendants, `levels` deep, in depth-first order."""
    root_level = 0
    while root >> (root_level + 1):
        root_level += 1
    node, level = root, root_level
    while True:
        span = rule.leaf_size * (len(split_dims) >> level)
        start = (node - (1 << level)) * span
        middle, stop = start + span // 2, min(start + span, len(slots.values))
        if middle < stop:
            axis = choose_axis(slots.values, start, stop, rule, level, scratch)
            select(slots, start, stop, middle - 1, axis, frames)
            split_dims[node], split_values[node] = axis, slots.values[middle - 1, axis]
        if level + 1 < root_level + levels:
            node, level = 2 * node, level + 1
            continue
        while node & 1 and node != root:
            node, level = node >> 1, level - 1
        if node == root:
            return
        node += 1


@kernel
def axis_for(slots: Slots, rule: Rule, scratch: Floats) -> int:
    return choose_axis(slots.values, 0, len(slots.values), rule, 0, scratch)


@kernel
def select_slot(slots: Slots, wanted: int, axis: int, frames: Ints) -> None:
    select(slots, signed(0), len(slots.values), wanted, axis, frames)


@kernel
def partition_slots(slots: Slots, axis: int, value: float, record: int) -> int:
    return move_before(slots, signed(0), len(slots.values), axis, value, record)
