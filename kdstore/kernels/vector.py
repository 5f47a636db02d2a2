"""Explicit vectors for Numba, as generic LLVM IR: the same code runs on AVX2, AVX-512 and NEON.

`+`, `-` and `*` work lane by lane, and a number beside a vector stands for every lane.
A comparison gives an integer mask whose bit i is lane i.
"""

from typing import Any

from kdstore.kernels.jit import inline
from kdstore.native.marks import intrinsic, intrinsic_of_constants, when_compiling

ir, emit = when_compiling("llvmlite.ir"), when_compiling("kdstore.kernels.emit")
cgutils, types = when_compiling("numba.core.cgutils"), when_compiling("numba.core.types")

LINE = 8  # 64-bit values in a cache line
Lanes = Any  # in signatures: a vector, which exists only inside kernels


def _extreme(comparison: str) -> Any:
    def code(builder: Any, left: Any, right: Any) -> Any:
        return emit.pick(builder, comparison, left, right)

    return intrinsic(lambda _, left, right: (left(left, right), emit.lanewise(code)))


def _comparison(comparison: str) -> Any:
    def code(builder: Any, left: Any, right: Any) -> Any:
        flags = emit.compare(builder, comparison, left, right)
        return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), emit.I64)

    return intrinsic(lambda _, left, right: (types.int64(left, right), emit.lanewise(code)))


def _conversion(dtype: str, instruction: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if signature.args[0] == signature.return_type:
            return args[0]
        return getattr(builder, instruction)(args[0], context.get_value_type(signature.return_type))

    return intrinsic(lambda _, lanes: (emit.Vector(getattr(types, dtype), lanes.count)(lanes), generate))


lesser, greater = _extreme("<"), _extreme(">")
below, at_most, equal = _comparison("<"), _comparison("<="), _comparison("==")
widen, narrow = _conversion("float64", "fpext"), _conversion("float32", "fptrunc")


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, vector: Any, reach: Any = None) -> Any:
    view = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, builder.sub(reach or emit.I64(vector.count), emit.I64(1)))):
            cgutils.do_boundscheck(context, builder, index, view.nitems)
    return builder.bitcast(builder.gep(view.data, [start]), context.get_value_type(vector).as_pointer())


@intrinsic_of_constants
def load(_: Any, array: Any, start: Any, count: Any) -> Any:
    """array.flat[start:start + count], for a constant count."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], signature.return_type), align=1)

    return emit.Vector(array.dtype, count.literal_value)(array, types.int64, count), generate


@intrinsic
def load_spaced(_: Any, array: Any, start: Any, step: Any, last: Any) -> Any:
    """Eight lanes, lane i from array.flat[start + min(i, last) * step]."""
    vector, one = emit.Vector(array.dtype, 8), emit.Vector(array.dtype, 1)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = context.get_value_type(vector)(None)
        for lane in range(vector.count):
            steps = builder.select(builder.icmp_signed("<", args[3], emit.I64(lane)), args[3], emit.I64(lane))
            address = _address(context, builder, array, args[0], builder.add(args[1], builder.mul(steps, args[2])), one)
            value = builder.load(builder.bitcast(address, lanes.type.element.as_pointer()))
            lanes = builder.insert_element(lanes, value, emit.I32(lane))
        return lanes

    return vector(array, types.int64, types.int64, types.int64), generate


def _flags(builder: Any, mask: Any, count: int) -> Any:
    return builder.bitcast(builder.trunc(mask, ir.IntType(count)), ir.VectorType(ir.IntType(1), count))


@intrinsic
def load_some(_: Any, array: Any, start: Any, mask: Any, others: Any) -> Any:
    """As `load`, reading only the masked lanes; the rest come from the vector `others`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(
            context,
            builder,
            array,
            args[0],
            args[1],
            others,
            builder.sub(emit.I64(64), builder.ctlz(builder.or_(args[2], emit.I64(1)), cgutils.false_bit)),
        )
        values = [address, emit.I32(1), _flags(builder, args[2], others.count), args[3]]
        return emit.call(builder, f"llvm.masked.load.v{others.count}i32.p0", args[3].type, values)

    return others(array, types.int64, types.int64, others), generate


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], lanes), align=1)
        return context.get_dummy_value()

    return (types.none(array, types.int64, lanes), generate) if array.dtype == lanes.dtype else None


@intrinsic
def store_packed(_: Any, array: Any, start: Any, lanes: Any, mask: Any) -> Any:
    """Store the masked lanes side by side. The rest of a whole vector's room may be overwritten.

    LLVM's own `compress` is slow without AVX-512, and crashes on a vector of two registers.
    """
    each = 8 * 32 // lanes.dtype.bitwidth  # lanes to a piece of eight words

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], lanes)
        address = builder.bitcast(address, args[2].type.element.as_pointer())
        words = builder.bitcast(args[2], ir.VectorType(emit.I32, lanes.count // each * 8))
        for piece in range(lanes.count // each):
            own = builder.and_(builder.lshr(args[3], emit.I64(piece * each)), emit.I64(2**each - 1))
            eight = emit.shuffle(builder, words, words, list(range(8 * piece, 8 * piece + 8)))
            packed = emit.masked_first(context, builder, eight, own, each)
            builder.store(packed, builder.bitcast(address, packed.type.as_pointer()), align=1)
            address = builder.gep(address, [builder.ctpop(own)])
        return context.get_dummy_value()

    return (types.none(array, types.int64, lanes, types.int64), generate) if array.dtype == lanes.dtype else None


@intrinsic_of_constants
def splat(_: Any, value: Any, count: Any) -> Any:
    """A constant count of lanes that all hold `value`."""
    vector = emit.Vector(value, count.literal_value)
    return vector(value, count), lambda context, builder, _, args: emit.spread(context, builder, args[0], value, vector)


@intrinsic
def choose(_: Any, mask: Any, lanes: Any, other: Any) -> Any:
    """`lanes` where the mask is set, `other` elsewhere."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            _flags(builder, args[0], lanes.count), args[1], emit.spread(context, builder, args[2], other, lanes)
        )

    return lanes(types.int64, lanes, other), generate


def _folded(builder: Any, values: Any, count: int) -> Any:
    """The lesser of two halves, until so many lanes are left."""
    while (half := values.type.count // 2) >= count:
        halves = (emit.shuffle(builder, values, values, list(range(start, start + half))) for start in (0, half))
        values = emit.pick(builder, "<", *halves)
    return values


@intrinsic
def least(_: Any, lanes: Any) -> Any:
    """The smallest lane."""

    def code(builder: Any, values: Any) -> Any:
        return builder.extract_element(_folded(builder, values, 1), emit.I32(0))

    return lanes.dtype(lanes), emit.lanewise(code)


@intrinsic
def any_at_most(_: Any, lanes: Any, limit: Any) -> Any:
    """Without AVX-512, this is known much sooner than the mask is."""

    def code(builder: Any, values: Any, limits: Any) -> Any:
        limits = emit.shuffle(builder, limits, limits, [0] * 4)
        flags = builder.bitcast(emit.compare(builder, "<=", _folded(builder, values, 4), limits), ir.IntType(4))
        return builder.icmp_unsigned("!=", flags, flags.type(0))

    return types.boolean(lanes, limit), emit.lanewise(code)


@intrinsic
def pairwise_sum(_: Any, lanes: Any) -> Any:
    """The sum of the lanes: first of neighbours, then of neighbouring sums, and so on."""

    def code(builder: Any, values: Any) -> Any:
        while (count := values.type.count) > 1:
            values = builder.fadd(
                *(emit.shuffle(builder, values, values, list(range(start, count, 2))) for start in (0, 1))
            )
        return builder.extract_element(values, emit.I32(0))

    return lanes.dtype(lanes), emit.lanewise(code)


@intrinsic
def either(_: Any, condition: Any, first: Any, second: Any) -> Any:
    """`first if condition else second` for integers, never as a branch."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64, types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching array.flat[index]. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        emit.call(
            builder,
            "llvm.prefetch.p0",
            ir.VoidType(),
            [builder.bitcast(address, cgutils.voidptr_t), emit.I32(0), emit.I32(3), emit.I32(1)],
        )
        return context.get_dummy_value()

    return types.none(array, types.int64), generate


@intrinsic
def count_bits(_: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The position of the lowest set bit; 64 for none."""
    return types.int64(types.int64), lambda context, builder, _, args: builder.cttz(args[0], cgutils.false_bit)


@intrinsic
def highest_bit(_: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(emit.I64(63), builder.ctlz(args[0], cgutils.false_bit))

    return types.int64(types.int64), generate


@inline
def first_lanes(count: int) -> int:
    """The mask of so many lanes."""
    return (1 << count) - 1


@inline
def take_lowest(mask: int) -> tuple[int, int]:
    """The position of the lowest set bit, and the mask without it."""
    return lowest_bit(mask), mask & (mask - 1)
