"""Ranges of dates, or of times of day, for a column that holds them as ISO 8601 text."""

import calendar
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from kdstore.errors import UsageError

EARLIEST, LATEST = -(2**62), 2**62  # for an open end
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_DAY = timedelta(days=1) // _MICROSECOND
_TIME_OF_DAY = re.compile(r"\d\d:\d\d")
_DATE = re.compile(r"\d{4}-\d\d")


@dataclass(frozen=True)
class Period:
    """Both ends are included, and count microseconds from the start of 1970 in UTC, or else from midnight."""

    low: int
    high: int
    of_day: bool

    def spelled(self) -> tuple[str, str]:
        """The ends as text that `period` reads back, or empty if open."""
        low, high = ("" if end in (EARLIEST, LATEST) else _spelled(end, self.of_day) for end in (self.low, self.high))
        return low, high


def is_moment(value: Any) -> bool:
    """Whether a value looks like a date or a time, as Python's, NumPy's and pandas's all do when they are printed."""
    if value is None or isinstance(value, (int, float)):
        return False
    return bool(_DATE.match(text := str(value).strip()) or _TIME_OF_DAY.match(text))


def period(low: Any, high: Any) -> Period:
    """An end without a time covers its whole day or month."""
    ends = [_span_of(end) for end in (low, high) if end is not None]
    if len({of_day for _, _, of_day in ends}) > 1:
        raise UsageError(f"the range {low} to {high} mixes a date with a time of day")
    return Period(EARLIEST if low is None else ends[0][0], LATEST if high is None else ends[-1][1], ends[0][2])


def _span_of(value: Any) -> tuple[int, int, bool]:
    """Its first and last microsecond, and whether it is a time of day."""
    text = str(value).strip()
    of_day, is_month = bool(_TIME_OF_DAY.match(text)), bool(_DATE.fullmatch(text))
    try:
        moment = datetime.fromisoformat(f"1970-01-01T{text}" if of_day else f"{text}-01" if is_month else text)
    except ValueError:
        raise UsageError(
            f"{value!r:.60} is not a date or a time in ISO 8601, such as 2020-01-31 or 2020-01-31T14:30Z"
        ) from None
    first = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MICROSECOND
    if of_day or len(text) > len("2020-01-31"):
        return first, first, of_day
    days = calendar.monthrange(moment.year, moment.month)[1] if is_month else 1
    return first, first + days * _DAY - 1, False


def _spelled(microseconds: int, of_day: bool) -> str:
    """An end that its offset has moved out of the day, or out of the calendar, gets an offset again."""
    first, last = (
        (0, _DAY - 1)
        if of_day
        else ((limit.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND for limit in (datetime.min, datetime.max))
    )
    within = min(max(microseconds, first), last)
    minutes = -(-abs(within - microseconds) // 60_000_000) * (1 if within > microseconds else -1)
    zone = timezone(timedelta(minutes=minutes))
    moment = (_EPOCH + timedelta(microseconds=microseconds, minutes=minutes)).replace(tzinfo=zone)
    return (moment.timetz() if of_day else moment).isoformat(timespec="microseconds")
