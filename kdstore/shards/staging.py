"""A build's first step: one pass over the input, into scratch blocks.

Only after it are the things known that all shards must agree on: row numbers, column types and scaling.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kdstore.arrays import spans
from kdstore.building.pipeline import check_points
from kdstore.kernels.batch import all_in_range
from kdstore.progress import Meter
from kdstore.shards.blocks import Block, as_table, new_block_file
from kdstore.shards.executors import Executor
from kdstore.source import Source
from kdstore.space import Space, Statistics
from kdstore.tables.formats import locate
from kdstore.tables.source import TableSource

Settle = Callable[[str, Any], Any]


class Part(NamedTuple):
    """As much of the input as one task routes."""

    blocks: list[Block]
    first_row: int = 0  # what its rows are numbered from

    @property
    def points(self) -> int:
        return sum(block.points for block in self.blocks)


@dataclass
class Staged:
    parts: list[Part]
    statistics: Statistics | None
    settle: Settle | None = None  # where it can be sent to a worker


def stage(source: Source, space: Space, scratch: Path, part_bytes: int, executor: Executor, meter: Meter) -> Staged:
    """Workers read a file each. A pipe, or data in the caller's memory, can only be read by the caller."""
    if not (executor.remote and isinstance(source, TableSource) and all(map(_is_shared, source.inputs))):
        return _stage(source, space, scratch, part_bytes, meter)
    source.resources.close()
    whole = Staged([], Statistics(space.dimensions) if space.scale else None, partial(_settle, source.typings))
    files = (
        partial(_OneFile, [Path(item).absolute()], source.options, source.roles, source.skipped is not None)
        for item in source.inputs
    )
    for staged, row_count, typings, skipped in executor.each(
        partial(_stage_file, file, source.dtype, space, scratch, part_bytes) for file in files
    ):
        whole.parts += [part._replace(first_row=source.row_count) for part in staged.parts]
        source.row_count += row_count
        if whole.statistics:
            whole.statistics.merge(staged.statistics)
        if source.skipped:
            source.skipped.count += skipped.count
            source.skipped.first = source.skipped.first or skipped.first
        for name, typing in typings.items():
            source.typings[name].merge(typing)
        meter.advance(sum(part.points for part in staged.parts))
    source.check_skipped()
    return whole


class _OneFile(TableSource):
    def check_skipped(self) -> None:
        """Another file may have good rows."""


def _is_shared(item: Any) -> bool:
    path, _ = locate(item)
    return path is not None and path.is_file() and not str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))


def _settle(typings: dict[str, Any], name: str, cells: Any) -> Any:
    return typings[name].settle(cells)


def _stage_file(file: Callable[[], TableSource], dtype: str, space: Space, scratch: Path, part_bytes: int) -> Any:
    source = file()
    source.dtype = dtype
    staged = _stage(source, space, scratch, part_bytes, Meter(None, "", None))
    return staged, source.row_count, source.typings, source.skipped


def _stage(source: Source, space: Space, scratch: Path, part_bytes: int, meter: Meter) -> Staged:
    staged, room, next_row = Staged([], Statistics(space.dimensions) if space.scale else None), 0, 0
    with new_block_file(scratch) as file:
        for batch in source.batches():
            if not len(batch.points):
                continue
            rows = np.arange(next_row, next_row + len(batch.points)) if batch.rows is None else batch.rows
            points, next_row = np.require(batch.points, source.dtype, ["C", "W"]), int(rows[-1]) + 1
            if space.metric != "minkowski" or not all_in_range(points):
                check_points(source, batch.points, rows.__getitem__)
            if staged.statistics:
                staged.statistics.add(points)
            table = as_table(points, rows, batch.cells)
            row_bytes = table.nbytes / len(table)
            for start, stop in spans(len(table), max(1, int(part_bytes / row_bytes))):
                if (room := room - int((stop - start) * row_bytes)) < 0:
                    staged.parts.append(Part([]))
                    room = part_bytes - int((stop - start) * row_bytes)
                staged.parts[-1].blocks.append(file.write(table[start:stop]))
            meter.advance(len(points))
    return staged
