"""Reading a whole index back, in the order of its rows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kdstore.base.allowance import in_pieces
from kdstore.base.arrays import Ints
from kdstore.base.column import Column
from kdstore.interface.index import Index
from kdstore.interface.source import Batch

_BATCH_CELLS = 2**19


def scan(index: Index, scratch: Path | None = None) -> Iterator[Batch]:
    """Every row that has a point, with its number. `scratch` is a folder to use in place of the system's."""
    info = index.info

    def cells_of(start: int, stop: int) -> tuple[Ints, dict[str, Column]]:
        return (rows := np.arange(start, stop)), index.answer_take(rows, info.stored_names)

    with index.reading_in_order(scratch) as points_of:
        for _, (rows, columns) in in_pieces(info.row_count, _BATCH_CELLS // len(info.kinds), cells_of):
            points, present = points_of(rows)
            cells = {name: column.to_arrow() for name, column in columns.items()}
            if present is not None:
                kept = Column("bool", present).to_arrow()
                points, rows, cells = points[present], rows[present], {name: cells[name].filter(kept) for name in cells}
            if len(rows):
                yield Batch(points.astype(info.dtype, copy=False), cells, rows)
