"""Euclidean k-NN for many queries in one pass over the points, for when boxes no longer prune.

A float32 matrix product estimates every squared distance, and only a shortlist is measured exactly.
With x and q centred and scaled into [-1, 1], u = 2^-24 and e = (4 * dimensions + 32) * u, rounding x and q
and summing in any order moves the estimate A from the true D by at most e * (|x|^2 + |q|^2). As
|x|^2 <= 2 * |q|^2 + 2 * D, that is at most 3 * e * |q|^2 + 2 * e * D: `cutoff` allows for more than that.
"""

from typing import NamedTuple

import numpy as np

from kdstore.arrays import Array, Floats, Ints
from kdstore.kernels.batch import NO_SUCH_RECORD, Answers, places
from kdstore.kernels.best import (
    BOUND,
    HELD,
    TAKEN,
    Best,
    append,
    cut_back_if_full,
    list_lanes,
    new_best,
    reset,
    room_for,
    write_out,
)
from kdstore.kernels.jit import at, inline, kernel, out_of_line
from kdstore.kernels.leaders import LADDER, LOG, TIED, climb
from kdstore.kernels.metrics import Euclidean, block_values
from kdstore.kernels.tree import Tree, block_range, usable_lanes
from kdstore.kernels.vector import (
    at_most,
    count_bits,
    greater,
    load,
    lowest_bit,
    multiply_add,
    narrow,
    splat,
    store,
    widen,
)
from kdstore.shape import BLOCK

GROUP = 6  # queries against one block: 12 of AVX2's 16 registers
SHORTLIST = 256
FIRST_BLOCKS = 16  # these pass in full only because there is no bound yet
# A query's row of Sweep.notes: a bound on its k-th best estimate; |q|^2; the shortlist.
KTH, NORM, LISTED, ESTIMATES = range(4)
POSITIONS = ESTIMATES + SHORTLIST + BLOCK
NOTES_SIZE = POSITIONS + SHORTLIST + BLOCK


class Sweep(NamedTuple):
    queries: Floats  # (m, dimensions)
    bounds: Floats
    centre: Floats
    scale: float  # a power of two
    factors: Array  # (groups, dimensions, GROUP) float32: -2q
    limits: Array  # (groups * GROUP,) float32: a point passes if |x|^2 - 2 q.x is within this; -inf for padding
    panel: Array  # (dimensions + GROUP, BLOCK) float32: one block as x, then a group's estimates
    notes: Floats  # (queries, NOTES_SIZE)
    floats: Floats  # (queries, ...) a collector each
    ints: Ints


@inline
def cutoff(sweep: Sweep, notes: Floats, best: Best) -> float:
    """No point among the k best has a larger estimate."""
    error = (4 * len(sweep.centre) + 32) * 2.0**-24
    slack = 3 * error * notes[NORM] + 1e-30  # float32 underflows below this
    reach = min(best.floats[BOUND] * sweep.scale**2, (notes[KTH] + slack) / (1 - 2 * error))
    return reach * (1 + 3 * error) + 1.5 * slack


@inline
def measure_shortlist(tree: Tree, query: Floats, notes: Floats, best: Best, limit: float) -> None:
    out_of_line()
    for entry in range(int(notes[LISTED])):
        if notes[at(ESTIMATES + entry)] <= limit:
            position, total = int(notes[at(POSITIONS + entry)]), 0.0
            start = (position >> 4) * tree.dimensions * BLOCK + (position & (BLOCK - 1))
            for axis in range(tree.dimensions):
                gap = tree.points[at(start + axis * BLOCK)] - query[at(axis)]
                total += gap * gap
            if total <= best.floats[BOUND]:
                best.ints[HELD] = append(best, best.ints[HELD], total, tree.records[at(position)])
                cut_back_if_full(best)
    notes[LISTED] = 0


@inline
def measure_block(tree: Tree, query: Floats, best: Best, block: int, mask: int) -> None:
    """Where rounding lets most points through, measuring all at once costs no more than in the tree."""
    out_of_line()
    measures = Euclidean(2.0).to_points(tree, query, block, np.inf)
    store(best.floats, LOG, measures)
    list_lanes(best, tree.records, block, LOG, mask & at_most(measures, best.floats[BOUND]))
    cut_back_if_full(best)


@inline
def shorten(notes: Floats, limit: float) -> int:
    out_of_line()
    listed = 0
    for entry in range(int(notes[LISTED])):
        if notes[at(ESTIMATES + entry)] <= limit:
            notes[at(ESTIMATES + listed)], notes[at(POSITIONS + listed)] = (
                notes[at(ESTIMATES + entry)],
                notes[at(POSITIONS + entry)],
            )
            listed += 1
    notes[LISTED] = listed
    return listed


@inline
def collector(sweep: Sweep, answers: Answers, member: int) -> Best:
    return new_best(room_for(answers.k), answers.after, sweep.floats[at(member)], sweep.ints[at(member)])


@inline
def shortlist(tree: Tree, sweep: Sweep, answers: Answers, query: Floats, member: int, block: int, mask: int) -> None:
    notes, best = sweep.notes[at(member)], collector(sweep, answers, member)
    listed, estimates = int(notes[LISTED]), (tree.dimensions + member % GROUP) * BLOCK
    if answers.k <= LADDER:
        limit = climb(
            best.leaders, answers.k, greater(widen(load(sweep.panel, estimates, BLOCK)) + notes[NORM], 0.0), mask
        )
        notes[KTH] = limit if limit < notes[KTH] else notes[KTH]
    if count_bits(mask) > BLOCK // 2 and best.ints[TAKEN] > FIRST_BLOCKS:
        measure_block(tree, query, best, block, mask)
        mask = 0
    best.ints[TAKEN] += 1
    while mask:
        lane = lowest_bit(mask)
        mask &= mask - 1
        estimate = sweep.panel[at(tree.dimensions + member % GROUP), at(lane)] + notes[NORM]
        notes[at(ESTIMATES + listed)], notes[at(POSITIONS + listed)] = estimate, block * BLOCK + lane
        listed += 1
    notes[LISTED] = listed
    if listed >= SHORTLIST and (answers.k > LADDER or shorten(notes, cutoff(sweep, notes, best)) > SHORTLIST * 3 // 4):
        measure_shortlist(tree, query, notes, best, cutoff(sweep, notes, best))
    sweep.limits[at(member)] = cutoff(sweep, notes, best) - notes[NORM]


@kernel
def sweep_nearest(tree: Tree, sweep: Sweep, answers: Answers, start: int) -> int:
    """Answer the sweep's queries as the turns from `start` on. Returns 0, or NO_SUCH_RECORD."""
    dimensions, factors, panel, limits = tree.dimensions, sweep.factors, sweep.panel, sweep.limits
    for member in range(len(sweep.queries)):
        notes, best = sweep.notes[member], collector(sweep, answers, member)
        best.ints[TIED] = False
        reset(best, answers.k, sweep.bounds[member])
        norm = 0.0
        for axis in range(dimensions):
            value = (sweep.queries[member, at(axis)] - sweep.centre[at(axis)]) * sweep.scale
            factors[at(member // GROUP), at(axis), at(member % GROUP)] = -2 * value
            norm += value * value
        notes[KTH], notes[NORM], notes[LISTED] = np.inf, norm, 0
        limits[member] = cutoff(sweep, notes, best) - norm

    for block in range(block_range(0, tree.size)[1]):
        usable = usable_lanes(tree, block, 0, tree.size)
        if not usable:
            continue
        norms = splat(np.float32(0), BLOCK)
        for axis in range(dimensions):
            values = narrow((block_values(tree, block, axis) - sweep.centre[at(axis)]) * sweep.scale)
            store(panel, axis * BLOCK, values)
            norms = multiply_add(values, values, norms)
        for group in range(len(factors)):
            a = b = c = d = e = f = norms
            for axis in range(dimensions):
                values, row = load(panel, axis * BLOCK, BLOCK), factors[at(group), at(axis)]
                a, b = multiply_add(values, row[0], a), multiply_add(values, row[1], b)
                c, d = multiply_add(values, row[2], c), multiply_add(values, row[3], d)
                e, f = multiply_add(values, row[4], e), multiply_add(values, row[5], f)
            first, passed = group * GROUP, 0
            for member, estimates in enumerate((a, b, c, d, e, f)):
                store(panel, (dimensions + member) * BLOCK, estimates)
                passed |= (at_most(estimates, limits[at(first + member)]) != 0) << member
            while passed:
                member = lowest_bit(passed)
                passed &= passed - 1
                mask = usable & at_most(load(panel, (dimensions + member) * BLOCK, BLOCK), limits[at(first + member)])
                if first + member < len(sweep.queries):
                    shortlist(tree, sweep, answers, sweep.queries[first + member], first + member, block, mask)

    for member in range(len(sweep.queries)):
        notes, best = sweep.notes[member], collector(sweep, answers, member)
        measure_shortlist(tree, sweep.queries[member], notes, best, cutoff(sweep, notes, best))
        first, end = places(answers, start + member)
        if not write_out(best, tree, answers.unit, answers.distances, answers.records, first, end):
            return NO_SUCH_RECORD
    return 0
