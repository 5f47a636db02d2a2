"""The JIT defaults: how kernels are compiled, cached and plugged together."""

import functools
import hashlib
import inspect
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event, types
from numba.extending import intrinsic, overload, overload_method

from kdstore.base import limits, shape, units

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

Struct = Any  # in signatures: one element of an array whose type comes from `structure`

# An unsigned index spares Numba's test for negative ones.
at: Any = np.uint64
# Mixed with a signed integer, an unsigned one would become a float.
signed: Any = np.int64

# No reference counting (so no allocation), and no fastmath: answers are exact.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINE = {**_OPTIONS, "forceinline": True}

# Numba's cache key misses edits to callees in other files, and the bounds-check flag.
_FILES = [
    *sorted(Path(__file__).parent.glob("*.py")),
    *(Path(module.__file__ or "") for module in (limits, shape, units)),
]
_SOURCES = b"".join(path.read_bytes() for path in _FILES)
_CACHE_TAG = hashlib.sha256(_SOURCES + bytes(bool(numba.config.BOUNDSCHECK))).hexdigest()[:12]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_methods: dict[str, dict[type, Callable[..., Any]]] = {}


def structure(**fields: Any) -> np.dtype[Any]:
    """The type of some scratch state. A field is a NumPy type, a (type, length) pair, or another structure.

    Python allocates an array of this type. In a kernel, `array[i]` is a reference to one element: its fields are read
    and written by name, as in `state.bound = 0.5`, at no more cost than a fixed place in an array. Numba would
    copy an element that a helper returns, so pass them only as arguments.
    """
    return np.dtype(list(fields.items()), align=True)


def kernel(function: Function) -> Function:
    """An entry point from Python. It releases the GIL, and is cached wherever a folder is writable."""
    function.__qualname__ += f"_{_CACHE_TAG}"
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable folder: compile in each process
        dispatcher.enable_caching()
    return dispatcher


class Entry:
    """A quicker way into a kernel, for a call that may be short: `entry.call(...)` skips Numba's look at the types.

    The first call fixes them, so every later one must pass C-ordered arrays of the same types and dimensions. Whether
    an array is read-only does not matter. Get an entry from `entry_for`.
    """

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self.call: Callable[..., Any] = self._compile

    def _compile(self, *arguments: Any) -> Any:
        hints = (parameter.annotation for parameter in inspect.signature(self._kernel.py_func).parameters.values())
        kinds = (
            _SCALARS.get(hint) or _writable(numba.typeof(value)) for hint, value in zip(hints, arguments, strict=True)
        )
        self.call = self._kernel.compile(tuple(kinds))
        return self.call(*arguments)


@functools.cache
def entry_for(kernel: Any, *variant: Any) -> Entry:
    """`variant` tells apart the entries of a kernel that takes arguments of several types."""
    return Entry(kernel)


def _writable(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types([_writable(member) for member in kind], getattr(kind, "instance_class", None))
    return types.Array(kind.dtype, kind.ndim, "C") if isinstance(kind, types.Array) else kind


def inline(function: Function) -> Function:
    """A helper that becomes part of its callers."""
    overload(function, jit_options=_INLINE, strict=False)(functools.wraps(function)(lambda *_: function))
    return function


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


def with_methods(cls: Class) -> Class:
    """Let kernels call a NamedTuple's methods. The class picks the code at compile time, at no cost in a loop."""
    for name, method in vars(cls).items():
        if callable(method) and not name.startswith("_"):
            if name not in _methods:
                _register(name, method)
            _methods[name][cls] = method
    return cls


def _register(name: str, first: Callable[..., Any]) -> None:
    by_class = _methods[name] = {}

    @functools.wraps(first)
    def choose(self: Any, *_: Any) -> Any:
        return by_class.get(self.instance_class)

    overload_method(types.BaseNamedTuple, name, jit_options=_INLINE, strict=False)(choose)


class _CompileNotice(event.Listener):
    """Says once why a call is slow. Loading from the cache raises no event."""

    said = False

    def on_start(self, compiling: Any) -> None:
        if not self.said and compiling.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.said = True
            logging.getLogger("kdstore").warning(
                "compiling the kernels that this job needs; later runs load them from a cache"
            )

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
