"""A point's sketch: its length as seen from a centre, and its direction from there in 16-bit integers, the codes.

A direction is a vector of length CODE_LENGTH, rounded. So no code, and no sum of products of codes, can overflow.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats
from kdstore.base.shape import BLOCK
from kdstore.kernels.jit import at, inline, kernel
from kdstore.kernels.vector import Lanes, load, splat, store, widen
from kdstore.native.marks import intrinsic, when_compiling

ir, types = when_compiling("llvmlite.ir"), when_compiling("numba.core.types")
emit = when_compiling("kdstore.kernels.emit")

CODE_LENGTH = 32000.0
SHORTEST = 1e-150  # a shorter length may have lost its precision, and gets codes of 0
ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in the low bits


class Sketch(NamedTuple):
    centre: Floats
    lengths: Floats  # (blocks, 16)
    codes: Array  # (blocks, pairs of axes, 16) uint32, each the codes of two axes


@intrinsic
def _paired(_: Any, first: Any, second: Any) -> Any:
    """The low 16 bits of each lane of two vectors, side by side."""

    def code(builder: Any, *both: Any) -> Any:
        wide, kind = ir.VectorType(emit.I64, BLOCK), ir.VectorType(emit.I32, BLOCK)
        low, high = (builder.trunc(builder.bitcast(values, wide), kind) for values in both)
        return builder.or_(builder.and_(low, kind([0xFFFF] * BLOCK)), builder.shl(high, kind([16] * BLOCK)))

    return emit.Vector(types.uint32, BLOCK)(first, second), emit.lanewise(code)


@intrinsic
def add_products(_: Any, totals: Any, pairs: Any, factors: Any) -> Any:
    """Add both products of each lane's two codes with two factors. LLVM knows this pattern as one instruction."""

    def code(builder: Any, totals: Any, *both: Any) -> Any:
        codes, wide = ir.VectorType(ir.IntType(16), 2 * BLOCK), ir.VectorType(emit.I32, 2 * BLOCK)
        products = builder.mul(*(builder.sext(builder.bitcast(values, codes), wide) for values in both))
        halves = (emit.shuffle(builder, products, products, list(range(half, 2 * BLOCK, 2))) for half in (0, 1))
        return builder.add(totals, builder.add(*halves))

    return totals(totals, pairs, factors), emit.lanewise(code)


@intrinsic
def as_float32(_: Any, totals: Any) -> Any:
    def code(builder: Any, values: Any) -> Any:
        return builder.sitofp(values, ir.VectorType(ir.FloatType(), BLOCK))

    return emit.Vector(types.float32, BLOCK)(totals), emit.lanewise(code)


@inline
def _stretch(length: float) -> float:
    return CODE_LENGTH / length if length >= SHORTEST else 0.0


@inline
def _offsets(points: Array, centre: Floats, block: int, axis: int) -> Lanes:
    if axis == len(centre):  # an odd axis has no partner
        return splat(0.0, BLOCK)
    return widen(load(points, (block * len(centre) + axis) * BLOCK, BLOCK)) - centre[at(axis)]


@inline
def sketch_block(points: Array, block: int, sketch: Sketch, place: int) -> None:
    """Put a block of the points into a place of the sketch."""
    centre, lengths, pairs = sketch.centre, sketch.lengths[at(place)], sketch.codes.shape[1]
    squares = splat(0.0, BLOCK)
    for axis in range(len(centre)):
        squares = squares + _offsets(points, centre, block, axis) * _offsets(points, centre, block, axis)
    store(lengths, 0, squares)
    for lane in range(BLOCK):
        lengths[at(lane)] = _stretch(math.sqrt(lengths[at(lane)]))
    stretches = load(lengths, 0, BLOCK)
    for pair in range(pairs):
        first = _offsets(points, centre, block, 2 * pair) * stretches + ROUNDER
        second = _offsets(points, centre, block, 2 * pair + 1) * stretches + ROUNDER
        store(sketch.codes, (place * pairs + pair) * BLOCK, _paired(first, second))
    store(lengths, 0, squares)
    for lane in range(BLOCK):
        lengths[at(lane)] = math.sqrt(lengths[at(lane)])


@inline
def sketch_query(query: Floats, centre: Floats, codes: Array) -> float:
    """Fill int16 codes, and return the length."""
    squares = 0.0
    for axis in range(len(centre)):
        squares += (query[at(axis)] - centre[at(axis)]) ** 2
    stretch = _stretch(math.sqrt(squares))
    codes[at(len(codes) - 1)] = 0
    for axis in range(len(centre)):
        codes[at(axis)] = np.rint((query[at(axis)] - centre[at(axis)]) * stretch)
    return math.sqrt(squares)


@kernel
def sketch_blocks(points: Array, sketch: Sketch) -> None:
    for block in range(len(points)):
        sketch_block(points, block, sketch, block)
