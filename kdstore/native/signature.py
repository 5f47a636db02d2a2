"""The types of a call's arguments, worked out without Numba."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

SCALARS = {int: "int64", float: "float64", bool: "boolean"}


class ArrayType(NamedTuple):
    """Whether an array is read-only is no part of its type, so that a map and a copy share their code."""

    dtype: np.dtype[Any]
    dimensions: int
    contiguous: bool

    def __repr__(self) -> str:
        """The same under every NumPy, as stored code is found by it."""
        return f"{self.dtype.descr}[{self.dimensions}, {self.contiguous}]"


class TupleType(NamedTuple):
    cls: type
    members: "Signature"


Type = ArrayType | TupleType | str  # text is the name of one of Numba's types
Signature = tuple[Type, ...]


def signature_of(receiver: Callable[..., Any], values: Sequence[Any]) -> Signature:
    """For a function's arguments, or a NamedTuple's fields. An annotation of int, float or bool decides its type."""
    return tuple(scalar or _type_of(value) for scalar, value in zip(_annotated(receiver), values, strict=True))


@functools.cache
def _annotated(receiver: Callable[..., Any]) -> list[str | None]:
    return [SCALARS.get(parameter.annotation) for parameter in inspect.signature(receiver).parameters.values()]


def _type_of(value: Any) -> Type:
    if isinstance(value, np.ndarray):
        return ArrayType(value.dtype, value.ndim, value.flags.c_contiguous)
    if type(value) is tuple:
        return TupleType(tuple, tuple(map(_type_of, value)))
    if isinstance(value, tuple):
        return TupleType(type(value), signature_of(type(value), value))
    return "buffer" if isinstance(value, bytes | bytearray) else SCALARS[type(value)]
