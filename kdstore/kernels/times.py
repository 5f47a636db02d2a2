"""Dates and times of day in ISO 8601, read where they lie as microseconds."""

import numpy as np

from kdstore.base.arrays import Array
from kdstore.kernels.columns import text_span
from kdstore.kernels.jit import at, inline, kernel, out_of_line, signed
from kdstore.kernels.memory import array_at, is_set

NEITHER, DATE, TIME_OF_DAY = 0, 1, 2  # as masks: a column without any filled cell is both

_SECOND = 10**6
_MINUTE, _HOUR, _DAY = 60 * _SECOND, 3600 * _SECOND, 86_400 * _SECOND
_BAD = -(2**62)
_DASH, _COLON, _POINT, _COMMA, _PLUS, _SPACE, _T, _Z, _ZERO = b"-:.,+ TZ0"


@inline
def _byte(text: Array, place: int) -> int:
    return signed(text[at(place)]) if place < len(text) else 0


@inline
def _two_digits(text: Array, place: int, least: int, most: int) -> int:
    """Their value, or -1."""
    tens, ones = _byte(text, place) - _ZERO, _byte(text, place + 1) - _ZERO
    return 10 * tens + ones if 0 <= tens <= 9 and 0 <= ones <= 9 and least <= 10 * tens + ones <= most else -1


@inline
def _days_since_1970(year: int, month: int, day: int) -> int:
    """Years are counted from March, so that a leap day is the last of its year."""
    year, month = (year - 1, month + 9) if month <= 2 else (year, month - 3)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719_469


@inline
def _clock(text: Array, place: int) -> int:
    """hh:mm, perhaps with seconds, a fraction and an offset from UTC, up to the end of the text. Or _BAD."""
    hours, minutes = _two_digits(text, place, 0, 24), _two_digits(text, place + 3, 0, 59)
    if min(hours, minutes) < 0 or _byte(text, place + 2) != _COLON:
        return _BAD
    total, place = hours * _HOUR + minutes * _MINUTE, place + 5
    if _byte(text, place) == _COLON:
        seconds = _two_digits(text, place + 1, 0, 60)
        if seconds < 0:
            return _BAD
        total, place = total + seconds * _SECOND, place + 3
        if _byte(text, place) == _POINT or _byte(text, place) == _COMMA:
            worth, place = _SECOND // 10, place + 1
            while 0 <= _byte(text, place) - _ZERO <= 9:
                total, worth, place = total + (_byte(text, place) - _ZERO) * worth, worth // 10, place + 1
    sign = _byte(text, place)
    if sign == _Z:
        place += 1
    elif sign == _PLUS or sign == _DASH:  # noqa: SIM109 (Numba compiles `in` to a loop)
        hours, minutes, place = _two_digits(text, place + 1, 0, 23), 0, place + 3
        if place < len(text):
            place += _byte(text, place) == _COLON
            minutes, place = _two_digits(text, place, 0, 59), place + 2
        if min(hours, minutes) < 0:
            return _BAD
        offset = hours * _HOUR + minutes * _MINUTE
        total += -offset if sign == _PLUS else offset
    return total if place == len(text) else _BAD


@inline
def read_time(text: Array) -> tuple[int, int]:
    """(DATE, microseconds since 1970), (TIME_OF_DAY, microseconds since midnight), or NEITHER. No offset means UTC."""
    out_of_line()
    kind, days, place = TIME_OF_DAY, 0, 0
    if _byte(text, 4) == _DASH:
        century, year, month = _two_digits(text, 0, 0, 99), _two_digits(text, 2, 0, 99), _two_digits(text, 5, 1, 12)
        day = 1 if len(text) == 7 else _two_digits(text, 8, 1, 31) if _byte(text, 7) == _DASH else -1
        if min(century, year, month, day) < 0:
            return NEITHER, 0
        kind, days, place = DATE, _days_since_1970(100 * century + year, month, day), 11
        if len(text) <= 10:
            return DATE, days * _DAY
        if _byte(text, 10) != _T and _byte(text, 10) != _SPACE:
            return NEITHER, 0
    clock = _clock(text, place)
    return (NEITHER, 0) if clock == _BAD else (kind, days * _DAY + clock)


@kernel
def kind_of_times(columns: Array, number: int, interrupt: int) -> tuple[int, int]:
    """What every filled cell of a text column is, and the first cell that is not, if there is one."""
    column, kinds = columns[number], DATE | TIME_OF_DAY
    values = array_at(column.values, np.uint8)
    for cell in range(column.cells):
        start, stop = text_span(column, cell)
        if start < stop:
            kinds &= read_time(values[start:stop])[0]
            if kinds == NEITHER or is_set(interrupt):
                return NEITHER, cell
    return kinds, 0
