"""The command line's spelling of filters and distances, as the keywords of an index's methods."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kdstore.errors import UsageError
from kdstore.limits import EARTH_RADIUS
from kdstore_client.commands.options import grouped, max_distance_option, p_option, threads_option, where_option

if TYPE_CHECKING:
    from kdstore.info import IndexInfo

_METRES = {"m": 1.0, "km": 1000.0, "mi": 1609.344}
_PER_DEGREE = {"deg": 1, "arcmin": 60, "arcsec": 3600}
UNITS = (*_METRES, *_PER_DEGREE)


@dataclass(frozen=True)
class SearchOptions:
    p: float | None
    where: Sequence[str]
    threads: int | None
    max_distance: str | None = None

    def keywords(self, info: "IndexInfo") -> dict[str, Any]:
        keywords: dict[str, Any] = {"p": self.p, "where": parse_where(self.where, info), "threads": self.threads}
        if self.max_distance is not None:
            keywords["max_distance"] = parse_distance(self.max_distance, info)
        return keywords


knn_options = grouped("search", SearchOptions, p_option, max_distance_option, where_option, threads_option)
ball_options = grouped("search", SearchOptions, p_option, where_option, threads_option)


def parse_distance(text: str, info: "IndexInfo") -> float:
    """Such as "0.5" or "300km", in the unit of the index's distances."""
    unit = next((unit for unit in sorted(UNITS, key=len, reverse=True) if text.strip().lower().endswith(unit)), "")
    try:
        number = float(text.strip().lower().removesuffix(unit))
    except ValueError:
        number = math.nan
    if not number >= 0:
        raise UsageError(f"{text!r:.60} is not a distance; give 0 or more, with no unit or one of {', '.join(UNITS)}")
    return in_index_unit(number, unit, info)


def in_index_unit(distances: Any, unit: str | None, info: "IndexInfo") -> Any:
    """Metres for geo, and degrees for sky."""
    if not unit:
        return distances
    if info.metric == "geo" and unit in _METRES:
        return distances * _METRES[unit]
    if info.metric in ("geo", "sky") and unit in _PER_DEGREE:
        return distances / _PER_DEGREE[unit] * (math.radians(EARTH_RADIUS) if info.metric == "geo" else 1)
    fix = "use deg, arcmin or arcsec" if info.metric == "sky" else "give a bare number, in the coordinates' own unit"
    raise UsageError(f"{unit} means nothing on a {info.metric} index; {fix}")


def parse_where(tests: Sequence[str], info: "IndexInfo") -> list[tuple[str, Any]] | None:
    return [_parse_test(test, info) for test in tests] or None


def _parse_test(test: str, info: "IndexInfo") -> tuple[str, Any]:
    from kdstore.filters import between

    parts = re.fullmatch(r"(.+?)(?<!!)(==?|<=?|>=?)(.*)", test, re.DOTALL)
    if not parts:
        raise UsageError(f"--where {test!r:.60} is no test; write COLUMN=A, COLUMN=A,B, COLUMN=1..9 or 'COLUMN>=5'")
    name, sign, value = info.resolve(parts[1]), parts[2], parts[3].strip()
    kind = info.kinds[name]
    if sign[0] in "<>":
        end = between(value, value).low
        if len(sign) == 1:  # ranges include their ends, so step to the next value
            step = 1 if sign == ">" else -1
            end = end + step if kind == "int" and isinstance(end, int) else math.nextafter(end, step * math.inf)
        return name, between(low=end) if sign[0] == ">" else between(high=end)
    ends = re.fullmatch(r"([-+\d.e]*?)\s*\.\.\s*([-+\d.e]*)" if kind == "text" else r"(.*?)\.\.(.*)", value)
    if ends and any(ends.groups()) and value.strip("."):
        return name, between(ends[1] or None, ends[2] or None)
    members = next(csv.reader([value], skipinitialspace=True), None) if "\n" not in value else None
    members = members or [value]
    # In text a comma may be part of the value, as in "Washington, D.C.".
    return name, [*members, *[value] * (kind == "text"), *[None] * ("" in members)]
