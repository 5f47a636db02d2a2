"""`where` filters, checked against an index's columns and put in one hashable form."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import chain, product
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from kdstore.base.column import Kind
from kdstore.base.limits import MAX_FILTER_DEPTH
from kdstore.errors import LimitError, UsageError
from kdstore.interface.info import IndexInfo
from kdstore.interface.periods import Period, is_moment, period

Value = str | int | float | None

# A text file's column of true and false stays text, in whatever letter case it was typed.
_BOOLEAN_SPELLINGS: dict[str, list[Value]] = {
    word: list(map("".join, product(*zip(word, word.upper(), strict=True)))) for word in ("true", "false")
}
_ONE_VALUE = (str, int, float, bytes)
_AS_TEXT = (str, int, Real, np.bool_, date)
_SURELY_FINITE = 1e308
_SHORT_TEXT = 100
_SURROGATE = re.compile("[\ud800-\udfff]")  # which is in no UTF-8 text


@dataclass(frozen=True, slots=True)
class Between:
    low: int | float
    high: int | float


@dataclass(frozen=True, slots=True)
class OtherThan:
    test: Any


@dataclass(frozen=True, slots=True)
class AnyOf:
    alternatives: tuple["Where", ...]


Where = Mapping[str, Any] | AnyOf | Iterable[tuple[str, Any] | Mapping[str, Any] | AnyOf] | None


class Condition(NamedTuple):
    """A test on one column, checked."""

    column: str
    allowed: tuple[Value, ...] | Between | Period  # None among the values matches null
    negated: bool = False


class Either(NamedTuple):
    """A choice of filters, checked."""

    alternatives: tuple["Conditions", ...]


Conditions = tuple[Condition | Either, ...]  # all of which must hold


def between(low: Any = None, high: Any = None) -> Between | Period:
    """Make a test for `where` that passes the values in a range, both ends included.

    The ends are numbers, or else dates or times, either as Python's own or as ISO 8601 text. An end without a time
    covers its whole day, and a time without an offset is in UTC.

    Args:
        low: The lowest value, or `None` for no lower limit.
        high: The highest value, or `None` for no upper limit.
    """
    ends: Between | Period
    if is_moment(low) or is_moment(high):
        ends = period(low, high)
    else:
        try:
            ends = Between(-math.inf if low is None else _number(low), math.inf if high is None else _number(high))
        except UsageError as error:
            raise UsageError(f"{error}; a range takes numbers, or dates such as 2020-01-31") from None
    if ends.low > ends.high:
        raise UsageError(f"the range {low} to {high} is empty; give the lower end first")
    return ends


def other_than(*values: Any) -> OtherThan:
    """Make a test for `where` that passes every cell that another test does not, empty ones included.

    Args:
        *values: The values to leave out, or one list of them, or one range from `between`.
    """
    test = values[0] if len(values) == 1 else values
    return OtherThan(list(test) if isinstance(test, Iterator) else test)


def any_of(*wheres: Where) -> AnyOf:
    """Make a filter that passes the points which pass at least one of several. Give it as `where`, or in a list there.

    Args:
        *wheres: The filters, each in any form that `where` takes.
    """
    if not wheres:
        raise UsageError("any_of takes at least one filter")
    return AnyOf(tuple(map(repeatable, wheres)))


def repeatable(where: Any) -> Any:
    """The filter with lists in place of its iterators, so that it can be read more than once."""
    if isinstance(where, Mapping):
        return {column: list(test) if isinstance(test, Iterator) else test for column, test in where.items()}
    if not isinstance(where, Iterator | list | tuple):
        return where
    return [repeatable(dict([part]) if _is_pair(part) else part) for part in where]


def conditions(where: Where, info: IndexInfo, depth: int = 0) -> Conditions:
    """Check a filter. Values may be given as text, as on the command line."""
    checked: list[Condition | Either] = []
    if type(where) is dict or isinstance(where, Mapping):
        for column, test in where.items():
            checked.append(_condition(column, test, info))
        return tuple(checked)
    if depth > MAX_FILTER_DEPTH:
        raise LimitError(f"a filter may be nested {MAX_FILTER_DEPTH} deep at the most")
    if isinstance(where, AnyOf):
        alternatives = tuple(conditions(each, info, depth + 1) for each in where.alternatives)
        return (Either(alternatives),) if all(alternatives) else ()  # an empty filter passes every point
    if isinstance(where, str | bytes) or not isinstance(where, Iterable | None):
        raise UsageError(f"where takes a mapping such as {{'cc': 'NA'}}, not {where!r:.60}")
    part: Any
    for part in where or ():
        # A choice counts once, with or without a list around it.
        inner = depth if isinstance(part, AnyOf) else depth + 1
        checked += [_condition(*part, info)] if _is_pair(part) else conditions(part, info, inner)
    return tuple(checked)


def each_condition(where: Conditions) -> list[Condition]:
    found = []
    for part in where:
        if isinstance(part, Condition):
            found.append(part)
        else:
            found += chain.from_iterable(map(each_condition, part.alternatives))
    return found


def listed_values(where: Conditions, column: str) -> list[Value] | None:
    """Values of which a point must have one in a column, if the filter lists such."""
    for part in where:
        if isinstance(part, Either):
            each = [listed_values(alternative, column) for alternative in part.alternatives]
            if None not in each:
                return [value for values in each for value in values or ()]
        elif part.column == column and type(part.allowed) is tuple and not part.negated:
            return list(part.allowed)
    return None


def _is_pair(part: Any) -> TypeGuard[tuple[str, Any]]:
    return isinstance(part, tuple | list) and len(part) == 2 and isinstance(part[0], str | int)


def _condition(column: str, test: Any, info: IndexInfo) -> Condition:
    kinds, form = info.kinds, type(test)
    name = column if column in kinds else info.resolve(column)
    check = _remembered if (form is str and len(test) <= _SHORT_TEXT) or form is int else _checked
    return check(name, test, kinds[name], info.dtype == "float32" and name in info.coords)


def _checked(name: str, test: Any, kind: Kind, is_single: bool) -> Condition:
    """`is_single` says that the column is stored as float32."""
    negated = False
    while type(test) is OtherThan:
        test, negated = test.test, not negated
    try:
        return Condition(name, _allowed(test, kind, is_single), negated)
    except UsageError as error:
        raise UsageError(f"where on column {name!r}: {error}") from None


_remembered = lru_cache(1024)(_checked)


def _allowed(test: Any, kind: Kind, is_single: bool) -> tuple[Value, ...] | Between | Period:
    if type(test) is Period:
        if kind != "text":
            raise UsageError("it holds numbers, and the range is of dates or times")
        return test
    if type(test) is Between:
        if kind == "text":
            raise UsageError(
                "it holds text, and a range needs numbers, or dates such as 2020-01-31; list the values instead"
            )
        return Between(min(_as_stored(test.low)), max(_as_stored(test.high))) if is_single else test
    values: list[Value] = []
    for given in (test,) if isinstance(test, _ONE_VALUE) or not isinstance(test, Iterable) else test:
        value = _value(given, kind)
        if type(value) is str:
            values += _BOOLEAN_SPELLINGS.get(value.lower()) or (value,)
        elif is_single and type(value) is float:
            values += _as_stored(value)
        else:
            values.append(value)
    return tuple(values)


def _as_stored(number: int | float) -> tuple[int | float, ...]:
    """The number, and the float32 that is written with the same digits, if there is one."""
    with np.errstate(over="ignore"):
        single = np.float32(number)
    return (number, float(single)) if float(str(single)) == number else (number,)


def _value(value: Any, kind: Kind) -> Value:
    if value is None:
        return None
    if kind == "text":
        text = str(value)
        if not isinstance(value, _AS_TEXT) or (not text.isascii() and _SURROGATE.search(text)):
            raise UsageError(f"{value!r:.60} is not text")
        return text
    if isinstance(value, str) and not value:
        return None
    if kind == "bool" and str(value).lower() in ("true", "false"):
        return int(str(value).lower() == "true")
    return _number(value)


def _number(value: Any) -> int | float:
    """Whole numbers stay integers, so that ids above 2^53 match exactly. A float32 stands for its digits."""
    if type(value) in (int, float) and abs(value) < _SURELY_FINITE:
        return value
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
