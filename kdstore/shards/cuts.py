"""Cutting space into cells of equal count: the top of a kd-tree, built on a sample."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints, offsets_of
from kdstore.kernels.routing import find_cells
from kdstore.shards.blocks import read_block
from kdstore.shards.executor import Executor
from kdstore.shards.staging import Portion
from kdstore.spaces.space import Space

SAMPLE_PER_SHARD = 4096  # so sizes differ by about 2%
MAX_SAMPLE_VALUES = 2**22


class Cuts(NamedTuple):
    """Entry n is the cut between shards n - 1 and n, which halves the run of shards whose middle is n.

    Points equal along the axis are told apart by row, so that even copies of one point are shared out evenly.
    """

    axes: Ints
    values: Floats
    rows: Ints

    def cells_of(self, points: Floats, rows: Ints) -> Array:
        cells = np.empty(len(points), np.uint16)
        find_cells(self.axes, self.values, self.rows, points, rows, cells)
        return cells


def choose_cuts(portions: list[Portion], shards: int, space: Space, dtype: str, executor: Executor) -> Cuts:
    """There must be at least as many points as shards; each cell then has one."""
    starts = offsets_of(np.array([portion.points for portion in portions]))
    size = min(starts[-1], SAMPLE_PER_SHARD * shards, MAX_SAMPLE_VALUES // space.tree_dimensions)
    strata = np.linspace(0, starts[-1], size + 1).astype(np.int64)
    picks = np.random.default_rng(0).integers(strata[:-1], strata[1:])
    tasks = (partial(_sample, portions[number], own, dtype) for number, own in _shared_out(picks, starts))
    given, rows = map(np.concatenate, zip(*executor.each(tasks), strict=True))
    points = space.to_tree(given, "point")
    cuts = Cuts(np.zeros(shards, np.int64), np.zeros(shards), np.zeros(shards, np.int64))

    def cut(members: Ints, first: int, end: int) -> None:
        if end - first > 1:
            middle, axis = (first + end) // 2, np.ptp(points[members], axis=0).argmax()
            members = members[np.lexsort((rows[members], points[members, axis]))]
            left = len(members) * (middle - first) // (end - first)
            pivot = members[left]
            cuts.axes[middle], cuts.values[middle], cuts.rows[middle] = axis, points[pivot, axis], rows[pivot]
            cut(members[:left], first, middle)
            cut(members[left:], middle, end)

    cut(np.arange(size), 0, shards)
    return cuts


def _shared_out(picks: Ints, starts: Ints) -> Iterator[tuple[int, Ints]]:
    """Each run that holds some of the ascending picks, with their places in it."""
    for number, own in enumerate(np.split(picks, picks.searchsorted(starts[1:-1]))):
        if len(own):
            yield number, own - starts[number]


def _sample(portion: Portion, picks: Ints, dtype: str) -> tuple[Array, Ints]:
    points, rows = [], []
    for number, own in _shared_out(picks, offsets_of(np.array([block.points for block in portion.blocks]))):
        batch = read_block(portion.blocks[number], dtype, sparsely=True)
        assert batch.rows is not None
        points.append(batch.points[own])
        rows.append(batch.rows[own] + portion.first_row)
    return np.concatenate(points), np.concatenate(rows)
