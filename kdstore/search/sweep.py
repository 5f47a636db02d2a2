"""Driving the sweep kernel: cutting a batch into spans, each with its own centre and scale."""

import math

import numpy as np

from kdstore.arrays import Floats, aligned, spans
from kdstore.kernels.batch import OUT_OF_RANGE, Answers, Queries, all_in_range
from kdstore.kernels.best import FLOATS_SIZE, INTS_SIZE, room_for
from kdstore.kernels.sweep import GROUP, NOTES_SIZE, Sweep, sweep_nearest
from kdstore.kernels.tree import Tree
from kdstore.shape import BLOCK, groups
from kdstore.threads import for_each, usable_cores


def run_sweep(
    tree: Tree, extent: tuple[Floats, Floats], queries: Queries, answers: Answers, threads: int | None
) -> int:
    """Answer by turn: in tree order a span's queries lie near its centre, which keeps the filter sharp.

    Returns 0, or a negative failure.
    """
    (count, dimensions), room, failures = queries.points.shape, room_for(answers.k), [0]
    order = queries.visits & 0xFFFFFFFF if len(queries.visits) else np.arange(count)
    bounds = np.broadcast_to(queries.bounds, count)

    def answer(span: tuple[int, int]) -> None:
        own = order[slice(*span)]
        points, padded = queries.points[own], groups(len(own), GROUP)
        if queries.unchecked and not all_in_range(points):
            failures.append(OUT_OF_RANGE)
            return
        sample = np.sort(points[:: len(own) // 8 + 1], axis=0)
        centre = sample[len(sample) // 2]
        reach = max(np.abs(np.stack([*extent, points.min(axis=0), points.max(axis=0)]) - centre).max(), 1e-140)
        sweep = Sweep(
            points,
            bounds[own],
            centre,
            math.ldexp(1, -math.frexp(reach)[1]),
            np.zeros((padded, dimensions, GROUP), np.float32),
            np.full(padded * GROUP, -np.inf, np.float32),
            aligned((dimensions + GROUP, BLOCK), "f4"),
            np.empty((len(own), NOTES_SIZE)),
            np.empty((len(own), FLOATS_SIZE + 4 * room)),
            np.empty((len(own), INTS_SIZE + room), np.int64),
        )
        failures.append(sweep_nearest(tree, sweep, answers, span[0]))

    # Enough queries to pay for converting each block, yet a span stays in the cache and ends within about a second.
    most = max(24, min(384, 2**18 // max(dimensions, room), 2**35 // (tree.size * dimensions)))
    sharers = threads or usable_cores()
    size = groups(count, groups(count, most * sharers) * sharers)
    for_each(answer, spans(count, groups(size, GROUP) * GROUP), threads)
    return min(failures)
