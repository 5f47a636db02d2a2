"""`where` filters, checked against an index's columns and put in one hashable form."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from kdstore.base.column import Kind
from kdstore.errors import UsageError
from kdstore.interface.info import IndexInfo

Value = str | int | float | None

# A text file's column of true and false stays text, in whatever letter case it was typed.
_BOOLEAN_SPELLINGS: dict[str, list[Value]] = {
    word: list(map("".join, product(*zip(word, word.upper(), strict=True)))) for word in ("true", "false")
}
_SURROGATE = re.compile("[\ud800-\udfff]")  # which is in no UTF-8 text


@dataclass(frozen=True)
class Between:
    low: int | float
    high: int | float


class Condition(NamedTuple):
    column: str
    allowed: tuple[Value, ...] | Between  # None among the values matches null


Where = Mapping[str, Any] | Iterable[tuple[str, Any]] | None


def between(low: Any = None, high: Any = None) -> Between:
    """Make a test for `where` that passes the numbers in a range, both ends included.

    Args:
        low: The lowest value, or `None` for no lower limit.
        high: The highest value, or `None` for no upper limit.
    """
    ends = Between(-math.inf if low is None else _number(low), math.inf if high is None else _number(high))
    if ends.low > ends.high:
        raise UsageError(f"the range {low} to {high} is empty; give the lower end first")
    return ends


def conditions(where: Where, info: IndexInfo) -> tuple[Condition, ...]:
    """Check a mapping, or (column, test) pairs. Values may be given as text, as on the command line."""
    try:
        pairs = [(column, test) for column, test in (where.items() if isinstance(where, Mapping) else where or ())]
    except (TypeError, ValueError):
        raise UsageError(f"where takes a mapping such as {{'cc': 'NA'}}, not {where!r:.60}") from None
    return tuple(_condition(info.resolve(column), test, info) for column, test in pairs)


def _condition(name: str, test: Any, info: IndexInfo) -> Condition:
    kind = info.kinds[name]
    is_single = info.dtype == "float32" and name in info.coords
    if isinstance(test, Between):
        if kind == "text":
            raise UsageError(f"column {name!r} holds text, and a range needs numbers; list the values instead")
        return Condition(name, Between(min(_as_stored(test.low)), max(_as_stored(test.high))) if is_single else test)
    given = test if isinstance(test, Iterable) and not isinstance(test, str | bytes) else [test]
    try:
        values = [_value(value, kind) for value in given]
    except UsageError as error:
        raise UsageError(f"where on column {name!r}: {error}") from None
    if kind == "text":
        values = [spelling for value in values for spelling in _BOOLEAN_SPELLINGS.get(str(value).lower(), [value])]
    elif is_single:
        values += [stored for value in values if isinstance(value, float) for stored in _as_stored(value)]
    return Condition(name, tuple(dict.fromkeys(values)))


def _as_stored(number: int | float) -> tuple[int | float, ...]:
    """The number, and the float32 that is written with the same digits, if there is one."""
    with np.errstate(over="ignore"):
        single = np.float32(number)
    return (number, float(single)) if float(str(single)) == number else (number,)


def _value(value: Any, kind: Kind) -> Value:
    if value is None or (isinstance(value, str) and not value and kind != "text"):
        return None
    if kind == "text":
        if not isinstance(value, str | Real | np.bool_) or _SURROGATE.search(str(value)):
            raise UsageError(f"{value!r:.60} is not text")
        return str(value)
    if kind == "bool" and str(value).lower() in ("true", "false"):
        return int(str(value).lower() == "true")
    return _number(value)


def _number(value: Any) -> int | float:
    """Whole numbers stay integers, so that ids above 2^53 match exactly. A float32 stands for its digits."""
    if isinstance(value, np.float32):
        value = str(value)
    is_whole = isinstance(value, Integral | np.bool_)
    for parse in (int,) if is_whole else (int, float) if isinstance(value, str) else (float,):
        try:
            number = parse(value)
            if not math.isnan(number):
                return number
        except OverflowError:
            raise UsageError("a number in a filter is too large for any column") from None
        except (TypeError, ValueError):
            continue
    raise UsageError(f"{value!r:.60} is not a number")
