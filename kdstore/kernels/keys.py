"""Sorting 8 or 16 measures in registers, without a branch.

A short key is a measure's high 32 bits, with the lowest of them given over to a tag that says where it came
from. Keys order as their measures do, except that measures which share their high bits may be swapped.
A long key has the record between those bits and the tag, and is held as a float64.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kdstore.kernels.jit import inline, signed
from kdstore.native.marks import intrinsic, when_compiling

ir, types = when_compiling("llvmlite.ir"), when_compiling("numba.core.types")
emit = when_compiling("kdstore.kernels.emit")

TAG_BITS = 8  # which leaves a key 12 bits of its measure's fraction
TAG_MASK = 2**TAG_BITS - 1
HIGH_BITS_SHIFT = 32  # from a measure's bits to its key's
LOW_BITS = 2**HIGH_BITS_SHIFT - 1
NO_KEY = 2**31 - 1  # after every key
NO_LONG_KEY = np.inf
WIDTH = 16  # the keys that `merged` keeps in order

# AVX2 registers that 16 keys fill. The merge is laid out for these, and is right on any processor.
SHORT_REGISTERS, LONG_REGISTERS = 2, 4


@inline
def largest_key(measure: float) -> int:
    """No key of a measure up to this one is larger."""
    return int(np.float64(measure).view(np.int64)) >> HIGH_BITS_SHIFT | TAG_MASK


@inline
def largest_measure(key: int) -> float:
    """No measure with this key is larger. NaN for NO_KEY."""
    return float(signed((signed(key) | TAG_MASK) << HIGH_BITS_SHIFT | LOW_BITS).view(np.float64))


@inline
def shortened(long_key: float) -> int:
    """The short key of the same point."""
    if long_key == NO_LONG_KEY:
        return NO_KEY
    bits = int(np.float64(long_key).view(np.int64))
    return (bits >> HIGH_BITS_SHIFT & ~TAG_MASK) | (bits & TAG_MASK)


@inline
def _lane_of(place: int, registers: int) -> int:
    """Where `merged` keeps the key in a place: neighbours lie in different registers, and compare without a shuffle."""
    register, within = place % registers, place // registers
    return register * (WIDTH // registers) + within


@inline
def short_lane(place: int) -> int:
    return _lane_of(place & (WIDTH - 1), SHORT_REGISTERS)


@inline
def long_lane(place: int) -> int:
    return _lane_of(place & (WIDTH - 1), LONG_REGISTERS)


@intrinsic
def keys_of(_: Any, measures: Any, mask: Any, first_tag: Any) -> Any:
    """In no particular order. Lane i gets the tag first_tag + i, or NO_KEY if the mask leaves it out."""
    count, vector = measures.count, emit.Vector(types.uint32, measures.count)
    lanes = [lane & ~6 | (lane & 2) << 1 | (lane & 4) >> 1 for lane in range(count)]  # one AVX shuffle gives this

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(vector)
        mask, first_tag = (emit.spread(context, builder, value, types.int64, vector) for value in args[1:])
        halves = builder.bitcast(args[0], ir.VectorType(emit.I32, 2 * count))
        high = emit.shuffle(builder, halves, halves, [2 * lane + 1 for lane in lanes])
        keys = builder.or_(builder.and_(high, kind([~TAG_MASK] * count)), builder.or_(first_tag, kind(lanes)))
        unused = builder.icmp_signed("==", builder.and_(mask, kind([1 << lane for lane in lanes])), kind(None))
        return builder.select(unused, kind([NO_KEY] * count), keys)

    return vector(measures, types.int64, types.int64), generate


@intrinsic
def long_keys_of(_: Any, measures: Any, records: Any, first_tag: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, shift = ir.VectorType(emit.I64, WIDTH), HIGH_BITS_SHIFT + TAG_BITS
        high = builder.and_(builder.bitcast(args[0], kind), kind([-1 << shift] * WIDTH))
        middle = builder.shl(builder.zext(args[1], kind), kind([TAG_BITS] * WIDTH))
        tags = builder.or_(
            emit.spread(context, builder, args[2], types.int64, emit.Vector(types.int64, WIDTH)),
            kind(list(range(WIDTH))),
        )
        keys = builder.bitcast(builder.or_(high, builder.or_(middle, tags)), args[0].type)
        # The key of an inf measure would be a signalling NaN, which Arm's minimum does not ignore. So ask the measure.
        none = keys.type([NO_LONG_KEY] * WIDTH)
        return builder.select(emit.compare(builder, "<", args[0], none), keys, none)

    return measures(measures, records, types.int64), generate


def _extreme(builder: Any, end: str, left: Any, right: Any) -> Any:
    """Not `pick`: LLVM would shuffle its comparisons in place of its results, at four times the cost."""
    if left.type.element == emit.I32:
        return emit.call(builder, f"llvm.u{end}.v{left.type.count}i32", left.type, [left, right])
    return emit.call(builder, f"llvm.{end}num.v{left.type.count}f64", left.type, [left, right], ("nnan", "nsz"))


def _exchange(builder: Any, keys: Any, lanes: Sequence[int], flip: int) -> Any:
    """Order each pair of places that differ in the bits of `flip`; `lanes` gives each place's lane."""
    places = [lanes.index(lane) for lane in range(len(lanes))]
    partners = emit.shuffle(builder, keys, keys, [lanes[place ^ flip] for place in places])
    lower, higher = (_extreme(builder, end, keys, partners) for end in ("min", "max"))
    return emit.shuffle(
        builder, lower, higher, [lanes[place] + len(lanes) * (place > place ^ flip) for place in places]
    )


def _finish(builder: Any, keys: Any, lanes: Sequence[int], size: int) -> Any:
    """Sort each run of `size` places that rises and then falls."""
    while size := size // 2:
        keys = _exchange(builder, keys, lanes, size)
    return keys


def _bitonic_sort(builder: Any, keys: Any, lanes: Sequence[int]) -> Any:
    for size in (2**level for level in range(1, len(lanes).bit_length())):
        keys = _finish(builder, _exchange(builder, keys, lanes, size - 1), lanes, size // 2)
    return keys


@intrinsic
def ascending(_: Any, keys: Any) -> Any:
    return keys(keys), lambda context, builder, _, args: _bitonic_sort(builder, args[0], range(keys.count))


def _half_of_merge(end: str) -> Any:
    def typed(_: Any, held: Any, keys: Any) -> Any:
        registers = SHORT_REGISTERS if held.dtype == types.uint32 else LONG_REGISTERS
        lanes = [_lane_of(place, registers) for place in range(WIDTH)]

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            half = _extreme(builder, end, args[0], _bitonic_sort(builder, args[1], lanes[::-1]))
            return _finish(builder, half, lanes, WIDTH) if end == "min" else half

        return held(held, keys), generate

    return intrinsic(typed)


# Of `held`, which ascends by `_lane_of`, and 16 keys in any order: the smaller 16, ascending, and the others.
merged, displaced = _half_of_merge("min"), _half_of_merge("max")
