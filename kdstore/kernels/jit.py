"""What every kernel is written with, and how Python calls one. `kdstore.native` compiles and loads them."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np

from kdstore.base import limits, shape, units
from kdstore.native.library import Library
from kdstore.native.marks import Function, intrinsic, when_compiling
from kdstore.native.marks import inline as inline
from kdstore.native.marks import with_methods as with_methods
from kdstore.native.signature import signature_of

types = when_compiling("numba.core.types")

Struct = Any  # in signatures: one element of an array whose type comes from `structure`

# An unsigned index spares Numba's test for negative ones.
at: Any = np.uint64
# Mixed with a signed integer, an unsigned one would become a float.
signed: Any = np.int64

_FOLDER = Path(__file__).parent
_WITH_CONSTANTS = [Path(module.__file__ or "") for module in (limits, shape, units)]
LIBRARY = Library(_FOLDER, [*sorted(_FOLDER.glob("*.py")), *_WITH_CONSTANTS])


def structure(**fields: Any) -> np.dtype[Any]:
    """The type of some scratch state. A field is a NumPy type, a (type, length) pair, or another structure.

    Python allocates an array of this type. In a kernel, `array[i]` is a reference to one element: its fields are read
    and written by name, as in `state.bound = 0.5`, at no more cost than a fixed place in an array. Numba would
    copy an element that a helper returns, so pass them only as arguments.
    """
    return np.dtype(list(fields.items()), align=True)


class Kernel:
    """Each call looks at the types of its arguments, and runs the code for those."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        return self.code_for(arguments)(*arguments)

    def code_for(self, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        return LIBRARY.function(self.function, signature_of(self.function, arguments))


def kernel(function: Function) -> Function:
    """An entry point from Python, which releases the GIL. Its signatures belong in `signatures.py`."""
    return cast(Function, Kernel(function))


class Entry:
    """A quicker way into a kernel, for a call that may be short: `entry.call(...)` skips the look at the types.

    The first call fixes them, so every later one must pass C-ordered arrays of the same types and dimensions. Get an
    entry from `entry_for`.
    """

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.call: Callable[..., Any] = self._first_call

    def _first_call(self, *arguments: Any) -> Any:
        self.call = self._kernel.code_for(arguments)
        return self.call(*arguments)


@functools.cache
def entry_for(kernel: Any, *variant: Any) -> Entry:
    """`variant` tells apart the entries of a kernel that takes arguments of several types."""
    return Entry(kernel)


@intrinsic
def out_of_line(_: Any) -> Any:
    """Keeps the helper that calls this, a large or rare one, a function of its own.

    As an option of the decorator, it would make Numba compile all that the helper calls a second time.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.function.attributes.discard("alwaysinline")
        builder.function.attributes.add("noinline")
        return context.get_dummy_value()

    return types.none(), generate
