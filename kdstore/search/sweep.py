"""Driving the sweep kernel: cutting a batch into spans, each with its own centre and scale."""

import math

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints, aligned, spans
from kdstore.base.interrupts import current_interrupt
from kdstore.base.machine import usable_cores
from kdstore.base.shape import BLOCK, ceil_div
from kdstore.base.threads import for_each
from kdstore.kernels.batch import OUT_OF_RANGE, Order, Wanted, all_in_range
from kdstore.kernels.order import QUERY_MASK
from kdstore.kernels.pool import LISTS, pool_room
from kdstore.kernels.sweep import GROUP, MEMBER, Sweep, sweep_nearest
from kdstore.kernels.tree import NO_PROGRAM

# A span has enough queries to pay for converting each block, yet stays in the cache and ends within about a second.
FEWEST_QUERIES, MOST_QUERIES = 24, 384
CACHED_VALUES = 2**18
TERMS_IN_A_SECOND = 2**35
SMALLEST_REACH = 1e-140  # so that the scale is finite where every point and query is the same


def run_sweep(
    handle: Array,
    extent: tuple[Floats, Floats],
    queries: Floats,
    order: Order,
    wanted: Wanted,
    distances: Floats,
    records: Ints,
    threads: int | None,
) -> int:
    """Answer by turn: in tree order a span's queries lie near its centre, which keeps the filter sharp.

    Returns 0, or a negative failure.
    """
    (count, dimensions), room, failures = queries.shape, pool_room(distances.shape[1]), [0]
    by_turn = order.visits & QUERY_MASK if len(order.visits) else np.arange(count)
    bounds = wanted.reaches if len(wanted.reaches) else np.broadcast_to(wanted.reach, count)

    def answer(span: tuple[int, int]) -> None:
        own = by_turn[slice(*span)]
        points, padded = queries[own], ceil_div(len(own), GROUP)
        if not all_in_range(points):
            failures.append(OUT_OF_RANGE)
            return
        sample = np.sort(points[:: len(own) // 8 + 1], axis=0)
        centre = sample[len(sample) // 2]
        reach = max(np.abs(np.stack([*extent, points.min(axis=0), points.max(axis=0)]) - centre).max(), SMALLEST_REACH)
        sweep = Sweep(
            queries=points,
            bounds=bounds[own],
            centre=centre,
            scale=math.ldexp(1, -math.frexp(reach)[1]),
            factors=np.zeros((padded, dimensions, GROUP), np.float32),
            limits=np.full(padded * GROUP, -np.inf, np.float32),
            panel=aligned((dimensions + GROUP, BLOCK), "f4"),
            members=np.empty(len(own), MEMBER),
            lists=np.empty((len(own), LISTS, room)),
            interrupt=current_interrupt().address,
        )
        failures.append(sweep_nearest(handle, NO_PROGRAM, sweep, wanted.unit, distances, records, span[0]))

    affordable = min(
        CACHED_VALUES // max(dimensions, room), TERMS_IN_A_SECOND // (int(handle["size"][0]) * dimensions + 1)
    )
    most = max(FEWEST_QUERIES, min(MOST_QUERIES, affordable))
    sharers = threads or usable_cores()
    size = ceil_div(count, ceil_div(count, most * sharers) * sharers)
    for_each(answer, spans(count, ceil_div(size, GROUP) * GROUP), threads)
    return min(failures)
