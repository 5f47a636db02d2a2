"""Making object code a Python function, with LLVM's linker and Numba's two small C modules, but without Numba."""

import ctypes
import functools
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from kdstore.native.targets import Target


class Code(NamedTuple):
    entry: str  # the symbol of the wrapper that takes Python's objects
    environment: str  # the symbol where that wrapper looks for its Numba environment
    object_code: bytes


@functools.cache
def numba_folder() -> Path:
    spec = find_spec("numba")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'numba'", name="numba")
    return Path(spec.origin).parent


def target_machine(target: Target) -> Any:
    """With the settings of Numba's own."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple())
    reloc = "static" if machine.name.startswith("x86") else "default"
    return machine.create_target_machine(*target, opt=3, reloc=reloc, codemodel="jitdefault", jit=True)


def load(name: str, code: Code) -> Callable[..., Any]:
    """Each object gets a linker of its own, as Numba's symbols are unique only within the process that made them."""
    functions = _link_helpers()
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine(Target("")))
    linker.add_object_file(llvm.ObjectFileRef.from_data(code.object_code))
    linker.finalize_object()
    environment = functions.Environment({})
    ctypes.c_void_p.from_address(linker.get_global_value_address(code.environment)).value = id(environment)
    address = linker.get_function_address(code.entry)
    linker.detach()  # it is never freed, so that no thread runs unmapped code while the interpreter ends
    return functions.make_function(sys.modules[__name__], name, "", address, environment, ())


@functools.cache
def _link_helpers() -> Any:
    """Name the C functions that Numba's wrappers call. Returns the module that makes Python functions."""
    helpers, functions = map(_numba_extension, ("_helperlib", "_dynfunc"))
    for name, address in (helpers.c_helpers | functions.c_helpers).items():
        llvm.add_symbol(f"numba_{name}", address)
    return functions


def _numba_extension(name: str) -> Any:
    """Under a name of ours, which leaves a later import of Numba undisturbed."""
    spec = PathFinder.find_spec(f"{__package__}.{name}", [str(numba_folder())])
    assert spec is not None and spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
