"""A level of wide nodes from the level below."""

import numpy as np

from kdstore.base.arrays import Array
from kdstore.base.shape import FAN
from kdstore.kernels.tree import NO_RECORD


def enclose(boxes: Array, first_rows: Array) -> tuple[Array, Array]:
    """From (n, axes, 2, 8) boxes and (n, 8) first rows to those of their ceil(n / 8) parents."""

    def grouped(values: Array, empty: float) -> Array:
        padding = np.full((-len(values) % FAN, *values.shape[1:]), empty, values.dtype)
        return np.moveaxis(np.concatenate([values, padding]).reshape(-1, FAN, *values.shape[1:]), 1, -1)

    def over_children(reduce: np.ufunc, values: Array) -> Array:
        return reduce.reduce(np.ascontiguousarray(np.moveaxis(values, -1, 0)))

    low = grouped(over_children(np.minimum, boxes[:, :, 0]), np.inf)
    high = grouped(over_children(np.maximum, boxes[:, :, 1]), -np.inf)
    return np.stack([low, high], axis=2), grouped(over_children(np.minimum, first_rows), NO_RECORD)
