"""The vector type, its arithmetic, and the pieces of LLVM IR that intrinsics share.

It needs Numba, so other modules reach it through `when_compiling`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

Emit = Callable[..., Any]
I32, I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}x{count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.count))


def shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(picks)), picks))


def masked_first(context: Any, builder: Any, words: Any, mask: Any, lanes: int) -> Any:
    """Eight words that hold so many lanes, with the masked lanes in front. On x86 it is a lookup and one shuffle."""
    orders = (sorted(range(8), key=lambda word: ~each >> word * lanes // 8 & 1) for each in range(2**lanes))
    table = context.insert_const_bytes(builder.module, b"".join(map(bytes, orders)), f"orders_of_{lanes}")
    rows = builder.bitcast(table, ir.VectorType(ir.IntType(8), 8).as_pointer())
    order, moved = builder.zext(builder.load(builder.gep(rows, [mask]), align=1), words.type), words
    for place in map(I32, range(8)):
        word = builder.extract_element(words, builder.extract_element(order, place))
        moved = builder.insert_element(moved, word, place)
    return moved


def spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    one = builder.insert_element(
        ir.Constant(context.get_value_type(vector), None), context.cast(builder, value, kind, vector.dtype), I32(0)
    )
    return shuffle(builder, one, one, [0] * vector.count)


def call(builder: Any, name: str, result: Any, values: Any, assume: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, fastmath=assume)


def _vector_among(kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def lanewise(emit: Emit) -> Emit:
    """Code that calls `emit(builder, *vectors)`, with every number spread over the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _vector_among(signature.args)
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(spread(context, builder, value, kind, vector) for value, kind in pairs))

    return generate


def _operator(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda left, right: _vector_among((left, right)))
    for pair in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(operation, *pair)(lanewise(lambda builder, *both: getattr(builder, instruction)(*both)))


_operator(operator.add, "fadd")
_operator(operator.sub, "fsub")
_operator(operator.mul, "fmul")


def compare(builder: Any, comparison: str, left: Any, right: Any) -> Any:
    instruction = builder.icmp_unsigned if left.type.element == I32 else builder.fcmp_ordered
    return instruction(comparison, left, right)


def pick(builder: Any, comparison: str, left: Any, right: Any) -> Any:
    return builder.select(compare(builder, comparison, left, right), left, right)
