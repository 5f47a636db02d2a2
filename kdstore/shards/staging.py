"""A build's first step: one pass over the input, into scratch blocks.

Only after it are the things known that all shards must agree on: row numbers, column types and scaling.
"""

from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import spans
from kdstore.base.progress import Meter
from kdstore.building.keys import check_key_cells
from kdstore.building.pipeline import check_points
from kdstore.building.statistics import Statistics
from kdstore.interface.source import Source
from kdstore.kernels.batch import all_in_range
from kdstore.shards.blocks import Block, as_table, new_block_file
from kdstore.shards.executor import Executor
from kdstore.spaces.ranges import Magnitude
from kdstore.spaces.space import Space


class Portion(NamedTuple):
    """As much of the input as one task routes."""

    blocks: list[Block]
    first_row: int = 0  # what its rows are numbered from

    @property
    def points(self) -> int:
        return sum(block.points for block in self.blocks)


@dataclass
class Staged:
    portions: list[Portion]
    statistics: Statistics | None
    magnitude: Magnitude = field(default_factory=Magnitude)
    by_workers: bool = False  # then the source can be sent to a worker too


def stage(source: Source, space: Space, scratch: Path, portion_bytes: int, executor: Executor, meter: Meter) -> Staged:
    """Workers read a piece each, where the source can be split."""
    pieces = source.split() if executor.remote else ()
    if not pieces:
        return _stage(source, space, scratch, portion_bytes, meter)
    whole, read, first_row = Staged([], _new_statistics(space), by_workers=True), [], 0
    for piece, staged in executor.each(partial(_stage_piece, piece, space, scratch, portion_bytes) for piece in pieces):
        whole.portions += [portion._replace(first_row=first_row) for portion in staged.portions]
        if whole.statistics and staged.statistics:
            whole.statistics.merge(staged.statistics)
        whole.magnitude.largest = max(whole.magnitude.largest, staged.magnitude.largest)
        read.append(piece)
        first_row += piece.row_count
        meter.advance(sum(portion.points for portion in staged.portions))
    source.merge(read)
    return whole


def _new_statistics(space: Space) -> Statistics | None:
    return Statistics(space.dimensions) if space.scale else None


def _stage_piece(piece: Source, space: Space, scratch: Path, portion_bytes: int) -> tuple[Source, Staged]:
    piece = deepcopy(piece)  # a task may run twice, and a source is read once
    return piece, _stage(piece, space, scratch, portion_bytes, Meter(None, "", None))


def _stage(source: Source, space: Space, scratch: Path, portion_bytes: int, meter: Meter) -> Staged:
    staged, room, next_row = Staged([], _new_statistics(space)), 0, 0
    with new_block_file(scratch) as file:
        for batch in source.batches():
            if not len(batch.points):
                continue
            rows = np.arange(next_row, next_row + len(batch.points)) if batch.rows is None else batch.rows
            points, next_row = np.ascontiguousarray(batch.points, source.dtype), int(rows[-1]) + 1
            if not space.metric.flat or not all_in_range(points):
                check_points(source, batch.points, rows.__getitem__)
            if source.key is not None:
                check_key_cells(source, batch.cells[source.key], rows.item)
            if staged.statistics:
                staged.statistics.add(points)
            staged.magnitude.see(points)
            table = as_table(points, rows, batch.cells)
            row_bytes = table.nbytes / len(table)
            for start, stop in spans(len(table), max(1, int(portion_bytes / row_bytes))):
                if (room := room - int((stop - start) * row_bytes)) < 0:
                    staged.portions.append(Portion([]))
                    room = portion_bytes - int((stop - start) * row_bytes)
                staged.portions[-1].blocks.append(file.write(table[start:stop]))
            meter.advance(len(points))
    return staged
