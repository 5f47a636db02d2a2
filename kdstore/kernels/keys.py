"""Sorting measures in registers, sixteen at a time and without a branch.

A key is a measure's high bits, with a tag in its low bits that says where it came from. Keys order as their measures
do, except that measures which share their high bits may be swapped. A short key has 32 bits. A long key has the record
between the measure and the tag, so it orders ties too, and is held as a float64.

A rung is sixteen keys. In a sorted rung, `_lane_of` says which lane holds each place.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kdstore.kernels.jit import inline, signed
from kdstore.native.marks import intrinsic, when_compiling

ir, types = when_compiling("llvmlite.ir"), when_compiling("numba.core.types")
emit = when_compiling("kdstore.kernels.emit")

RUNG = 16
HIGH_BITS_SHIFT = 32  # from a measure's bits to its short key's
LOW_BITS = 2**HIGH_BITS_SHIFT - 1
NO_KEY = 0x7FF00000  # that of inf, which is after every measure's
NO_LONG_KEY = np.inf

# A rung fills two AVX2 registers, or four. The sort is laid out for these, and is right on any processor.
SHORT_REGISTER_BITS, LONG_REGISTER_BITS = 1, 2


@inline
def measure_range(key: int, tag_mask: int) -> tuple[float, float]:
    """The least and the largest measure with this short key. They are inf and NaN for NO_KEY."""
    lowest = signed(key) & ~tag_mask
    low, high = lowest << HIGH_BITS_SHIFT, (lowest | tag_mask) << HIGH_BITS_SHIFT | LOW_BITS
    return float(signed(low).view(np.float64)), float(signed(high).view(np.float64))


@inline
def _lane_of(place: int, register_bits: int) -> int:
    """Neighbouring places lie in different registers, and so compare without a shuffle."""
    rung, register, within = place & -RUNG, place & (1 << register_bits) - 1, (place & RUNG - 1) >> register_bits
    return rung | register * (RUNG >> register_bits) | within


@inline
def short_lane(place: int) -> int:
    return _lane_of(place, SHORT_REGISTER_BITS)


@inline
def long_lane(place: int) -> int:
    return _lane_of(place, LONG_REGISTER_BITS)


@intrinsic
def keys_of(_: Any, measures: Any, first_tag: Any, tag_mask: Any) -> Any:
    """In no particular order. Lane i gets the tag first_tag + i, where first_tag is a multiple of 16."""
    vector = emit.Vector(types.uint32, RUNG)
    lanes = [lane & ~6 | (lane & 2) << 1 | (lane & 4) >> 1 for lane in range(RUNG)]  # one AVX shuffle gives this

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first_tag, tag_mask = (emit.spread(context, builder, value, types.int64, vector) for value in args[1:])
        halves = builder.bitcast(args[0], ir.VectorType(emit.I32, 2 * RUNG))
        high = emit.shuffle(builder, halves, halves, [2 * lane + 1 for lane in lanes])
        return builder.or_(builder.and_(high, builder.not_(tag_mask)), builder.or_(first_tag, high.type(lanes)))

    return vector(measures, types.int64, types.int64), generate


@intrinsic
def long_keys_of(_: Any, measures: Any, records: Any, first_tag: Any, tag_bits: Any, low_mask: Any) -> Any:
    """Of finite measures. Record and tag take the bits of `low_mask`."""
    vector = emit.Vector(types.int64, RUNG)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(vector)
        first_tag, tag_bits, low_mask = (
            emit.spread(context, builder, value, types.int64, vector) for value in args[2:]
        )
        tags = builder.add(first_tag, kind(list(range(RUNG))))
        low = builder.and_(builder.or_(builder.shl(builder.zext(args[1], kind), tag_bits), tags), low_mask)
        # Kept clear of the subnormal numbers, which some libraries tell the processor to treat as 0.
        bits = builder.add(builder.lshr(builder.bitcast(args[0], kind), kind([1] * RUNG)), kind([2**61] * RUNG))
        high = builder.and_(bits, builder.not_(low_mask))
        return builder.bitcast(builder.or_(high, low), args[0].type)

    return measures(measures, records, types.int64, types.int64, types.int64), generate


def _extreme(builder: Any, end: str, left: Any, right: Any) -> Any:
    """Not `pick`: LLVM would shuffle its comparisons in place of its results, at four times the cost."""
    if left.type.element == emit.I32:
        return emit.call(builder, f"llvm.u{end}.v{RUNG}i32", left.type, [left, right])
    return emit.call(builder, f"llvm.{end}num.v{RUNG}f64", left.type, [left, right], ("nnan", "nsz"))


def _lanes(keys: Any) -> list[int]:
    return list(map(short_lane if keys.type.element == emit.I32 else long_lane, range(RUNG)))


def _exchange(builder: Any, keys: Any, lanes: Sequence[int], flip: int) -> Any:
    """Order each pair of places that differ in the bits of `flip`; `lanes` gives each place's lane."""
    places = [lanes.index(lane) for lane in range(RUNG)]
    partners = emit.shuffle(builder, keys, keys, [lanes[place ^ flip] for place in places])
    lower, higher = (_extreme(builder, end, keys, partners) for end in ("min", "max"))
    return emit.shuffle(builder, lower, higher, [lanes[place] + RUNG * (place > place ^ flip) for place in places])


def _finish(builder: Any, keys: Any, lanes: Sequence[int], size: int = RUNG) -> Any:
    """Sort each run of `size` places that rises and then falls."""
    while size := size // 2:
        keys = _exchange(builder, keys, lanes, size)
    return keys


def _bitonic_sort(builder: Any, keys: Any, lanes: Sequence[int]) -> Any:
    for size in (2**level for level in range(1, RUNG.bit_length())):
        keys = _finish(builder, _exchange(builder, keys, lanes, size - 1), lanes, size // 2)
    return keys


def _on_a_rung(code: Any) -> Any:
    return intrinsic(lambda _, keys: (keys(keys), emit.lanewise(code)))


def _on_two_rungs(end: str) -> Any:
    def code(builder: Any, left: Any, right: Any) -> Any:
        return _extreme(builder, end, left, right)

    return intrinsic(lambda _, left, right: (left(left, right), emit.lanewise(code)))


# A rung in any order, sorted.
ascending = _on_a_rung(lambda builder, keys: _bitonic_sort(builder, keys, _lanes(keys)))
descending = _on_a_rung(lambda builder, keys: _bitonic_sort(builder, keys, _lanes(keys)[::-1]))
backwards = _on_a_rung(lambda builder, keys: emit.shuffle(builder, keys, keys, list(range(RUNG))[::-1]))

# Lane by lane. Of an ascending and a descending rung, these are the smaller sixteen keys and the larger sixteen.
lower, higher = _on_two_rungs("min"), _on_two_rungs("max")

# Such a half rises and then falls, so that a few steps sort it.
half_ascending = _on_a_rung(lambda builder, keys: _finish(builder, keys, _lanes(keys)))
half_descending = _on_a_rung(lambda builder, keys: _finish(builder, keys, _lanes(keys)[::-1]))
