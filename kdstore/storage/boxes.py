"""A level of wide nodes from the level below."""

import numpy as np

from kdstore.base.arrays import Array
from kdstore.base.shape import FAN, ceil_div
from kdstore.kernels.jit import entry_for
from kdstore.kernels.pack import enclose_nodes


def enclose(boxes: Array, first_rows: Array) -> tuple[Array, Array]:
    """From (n, axes, 2, 8) boxes and (n, 8) first rows to those of their ceil(n / 8) parents."""
    count = ceil_div(len(boxes), FAN)
    parents = np.empty((count, *boxes.shape[1:]), boxes.dtype), np.empty((count, FAN), first_rows.dtype)
    entry_for(enclose_nodes, boxes.dtype).call(boxes, first_rows, *parents)
    return parents
