"""Running Numba: from a function and a signature to object code. This module owns all compiler options."""

import functools
import inspect
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, overload, overload_method, typeof_impl

from kdstore.native.loader import Code, target_machine
from kdstore.native.marks import Intrinsic, marked
from kdstore.native.signature import ArrayType, Signature, TupleType, Type
from kdstore.native.targets import Target

# No reference counting (so no allocation), and no fastmath: answers are exact.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINE = {**_OPTIONS, "forceinline": True}

_methods: dict[str, dict[type, Callable[..., Any]]] = {}


def compile_for(targets: Sequence[Target], function: Callable[..., Any], signature: Signature) -> list[Code]:
    """Numba's work is shared, and only LLVM's last step is taken for each target. The code releases the GIL."""
    _read_marks()
    dispatcher, kinds = numba.njit(nogil=True, **_OPTIONS)(function), tuple(map(_numba_type, signature))
    dispatcher.compile(kinds)
    compiled = dispatcher.overloads[kinds]
    assert not compiled.library.has_dynamic_globals, "an address of this process would be stored"
    names, text = compiled.fndesc, compiled.library.get_llvm_str()
    objects = (target_machine(target).emit_object(llvm.parse_assembly(text)) for target in targets)
    return [Code(names.llvm_cpython_wrapper_name, names.env_name, each) for each in objects]


def _numba_type(kind: Type) -> Any:
    if isinstance(kind, ArrayType):
        return types.Array(numba.from_dtype(kind.dtype), kind.dimensions, "C" if kind.contiguous else "A")
    if isinstance(kind, TupleType):
        return types.BaseTuple.from_types(list(map(_numba_type, kind.members)), kind.cls)
    return numba.typeof(bytearray()) if kind == "buffer" else getattr(types, kind)


def _read_marks() -> None:
    while marked.modules:
        import_module(marked.modules.pop())
    while marked.helpers:
        _add_helper(marked.helpers.pop())
    while marked.classes:
        cls = marked.classes.pop()
        for name, method in vars(cls).items():
            if inspect.isfunction(method) and not name.startswith("_"):
                _add_method(cls, name, method)


def _add_helper(function: Callable[..., Any]) -> None:
    overload(function, jit_options=_INLINE, strict=False)(functools.wraps(function)(lambda *_: function))


def _add_method(cls: type, name: str, method: Callable[..., Any]) -> None:
    @functools.wraps(method)
    def choose(self: Any, *_: Any) -> Any:
        return _methods[name].get(getattr(self, "instance_class", tuple))

    if name not in _methods:
        overload_method(types.BaseNamedTuple, name, jit_options=_INLINE, strict=False)(choose)
    _methods.setdefault(name, {})[cls] = method


@typeof_impl.register(Intrinsic)
def _typeof_intrinsic(stand_in: Intrinsic, _: Any) -> Any:
    return _intrinsic_type(stand_in)


@functools.cache
def _intrinsic_type(stand_in: Intrinsic) -> Any:
    real = intrinsic(prefer_literal=stand_in.prefer_literal)(stand_in.definition)
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(real)
