"""Arrays that a kernel finds by their address.

Passing an array to a kernel takes about 50 ns, and a kernel cannot take a list of arrays of different types. So an
index's arrays are described once, in a structure, and only that is passed. Whoever holds such a description must also
keep its arrays alive.
"""

from typing import Any

import numpy as np

from kdstore.base.arrays import Array, address_of
from kdstore.kernels.jit import structure
from kdstore.native.marks import intrinsic, when_compiling

cgutils, types = when_compiling("numba.core.cgutils"), when_compiling("numba.core.types")

SPAN = structure(address=np.uint64, length=np.int64)  # in elements


def span_of(array: Array | None) -> tuple[int, int]:
    """For a SPAN field. The array must be contiguous, and None gives an empty span."""
    return (0, 0) if array is None else (address_of(array), array.size)


def _flat_array(context: Any, builder: Any, kind: Any, address: Any, length: Any) -> Any:
    """As `numba.carray` makes, which kernels cannot call because they count no references."""
    array, element = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
    size = context.get_constant(types.intp, context.get_abi_sizeof(element))
    data = builder.inttoptr(address, element.as_pointer())
    context.populate_array(array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None)
    return array._getvalue()


@intrinsic
def array_at(_: Any, span: Any, dtype: Any) -> Any:
    """The array that a SPAN describes."""
    kind = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, length = (
            context.get_getattr(span, field)(context, builder, span, args[0], field) for field in ("address", "length")
        )
        return _flat_array(context, builder, kind, address, length)

    return kind(span, dtype), generate


@intrinsic
def viewed_as(_: Any, array: Any, dtype: Any, length: Any) -> Any:
    """The start of a contiguous array's memory, as a flat array of any type."""
    kind = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.ptrtoint(context.make_array(array)(context, builder, args[0]).data, cgutils.intp_t)
        return _flat_array(context, builder, kind, address, args[2])

    return kind(array, dtype, types.intp), generate


@intrinsic
def is_set(_: Any, address: Any) -> Any:
    """Whether an `Interrupt`'s flag is set. The load is atomic, so that it stays inside the loop that asks."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flag = builder.load_atomic(builder.inttoptr(args[0], cgutils.intp_t.as_pointer()), "monotonic", 8)
        return cgutils.is_not_null(builder, flag)

    return types.boolean(types.intp), generate
