"""Keys as callers give them, in the kind that an index stores."""

import re
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from kdstore.base.arrays import INT64
from kdstore.base.column import Column
from kdstore.errors import UsageError
from kdstore.interface.info import IndexInfo

_LEAST, _MOST = -(2**63), 2**63 - 1
_AS_A_BUILD_READS_IT = re.compile(r"\s*(0|-?[1-9][0-9]{0,18})(\.0+)?\s*")  # 007 is text, and so another key than 7


def key_name(info: IndexInfo) -> str:
    if info.key is None:
        raise UsageError(
            "this index has no key; build it again, from its table or from itself, and name one with `key=`"
        )
    return info.key


def key_column(keys: Any, info: IndexInfo) -> Column:
    """From one key or any collection of them. What cannot be a key of this index is null."""
    is_text = info.columns[key_name(info)] == "text"
    if type(keys) is not list:
        if isinstance(keys, np.ndarray) and keys.dtype.kind == "i" and not is_text:
            return Column("int", np.ascontiguousarray(keys.ravel(), INT64))
        keys = _listed(keys)
    if is_text:
        return Column.of_texts([key if type(key) is str else _text(key) for key in keys])
    numbers = [key if type(key) is int and _LEAST <= key <= _MOST else _number(key) for key in keys]
    if None not in numbers:
        return Column("int", np.array(numbers, INT64))
    valid = np.array([number is not None for number in numbers])
    return Column("int", np.array([number or 0 for number in numbers], INT64), None, valid)


def _listed(keys: Any) -> list[Any]:
    if isinstance(keys, str | bytes) or not isinstance(keys, Iterable):
        return [keys]
    return keys.to_pylist() if hasattr(keys, "to_pylist") else list(keys.flat if isinstance(keys, np.ndarray) else keys)


def _text(key: Any) -> str:
    """No index has the empty key."""
    if isinstance(key, bytes):
        return key.decode(errors="replace")
    if isinstance(key, Real):
        whole: Any = key if isinstance(key, Integral) or float(key).is_integer() else None
        return "" if whole is None else str(int(whole))
    if isinstance(key, Iterable) and not isinstance(key, str):
        raise UsageError(f"a key is text or a whole number, not {key!r:.60}")
    return "" if key is None else str(key)


def _number(key: Any) -> int | None:
    match = _AS_A_BUILD_READS_IT.fullmatch(_text(key))
    return int(match[1]) if match and _LEAST <= int(match[1]) <= _MOST else None
