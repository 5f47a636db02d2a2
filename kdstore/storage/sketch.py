"""The points' sketch, as an index of many dimensions stores it."""

import numpy as np

from kdstore.base.arrays import Array, Floats, aligned
from kdstore.base.shape import BLOCK, ceil_div
from kdstore.kernels.sketch import Sketch, sketch_blocks

CENTRE, LENGTHS, CODES = "sketch/centre", "sketch/lengths", "sketch/codes"


def centre_of(sample: Array) -> Floats:
    """Each axis's median, which no outlier moves."""
    return np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)


def empty_sketch(centre: Floats, blocks: int) -> Sketch:
    return Sketch(centre, np.empty((blocks, BLOCK)), aligned((blocks, ceil_div(len(centre), 2), BLOCK), "u4"))


def sketch_of(blocks: Array, centre: Floats) -> dict[str, Array]:
    """Of (n, dimensions, 16) points: their rows of the two arrays that have one for each block."""
    sketch_blocks(blocks, sketch := empty_sketch(centre, len(blocks)))
    return {LENGTHS: sketch.lengths, CODES: sketch.codes[..., None].view(np.int16)}


def stored_sketch(arrays: dict[str, Array]) -> Sketch | None:
    if CODES not in arrays:
        return None
    return Sketch(arrays[CENTRE], arrays[LENGTHS], arrays[CODES].view(np.uint32)[..., 0])
