"""Marking Python functions for the compiler, without importing it.

Importing Numba takes longer than all else in a one-point command, so a process that compiles nothing never does. These
decorators only take notes, which `compiler.py` reads.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)


class Intrinsic:
    """Stands for one of Numba's intrinsics. Only compiled code can call it."""

    def __init__(self, definition: Callable[..., Any], prefer_literal: bool) -> None:
        self.definition, self.prefer_literal = definition, prefer_literal


class Marked(NamedTuple):
    """What the compiler has not yet been told of."""

    modules: list[str]
    helpers: list[Callable[..., Any]]
    classes: list[type]


marked = Marked([], [], [])


def inline(function: Function) -> Function:
    """A helper that becomes part of its callers."""
    marked.helpers.append(function)
    return function


def with_methods(cls: Class) -> Class:
    """Let kernels call a NamedTuple's methods. The class picks the code at compile time, at no cost in a loop."""
    marked.classes.append(cls)
    return cls


def intrinsic(definition: Callable[..., Any]) -> Any:
    """As `numba.extending.intrinsic`."""
    return Intrinsic(definition, prefer_literal=False)


def intrinsic_of_constants(definition: Callable[..., Any]) -> Any:
    """An intrinsic that can read a constant argument's `literal_value`."""
    return Intrinsic(definition, prefer_literal=True)


class _CompilersModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


def when_compiling(module: str) -> Any:
    """A module for the bodies of intrinsics, which is imported only once something is compiled."""
    marked.modules.append(module)
    return _CompilersModule(module)
