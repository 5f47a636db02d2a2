"""The command line's spelling of filters and distances, as the keywords of an index's methods."""

import csv
import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from kdstore.errors import UsageError
from kdstore.spaces.metrics import METRICS, UNIT_NAMES
from kdstore_client.options.shared import grouped, p_option, threads_option

if TYPE_CHECKING:
    from kdstore.interface.index import Index
    from kdstore.interface.info import IndexInfo

where_option = click.option(
    "--where",
    metavar="TEST",
    multiple=True,
    help="Only points that pass: cc=NA, cc=DE,FR, height=1..9 or 'height>=5'. Repeat for more.",
)
max_distance_option = click.option(
    "--max-distance", metavar="DISTANCE", help="Ignore neighbours beyond it. Takes a unit on a geo or sky index."
)


class SearchOptions:
    """The options that were given. Some can be read only once the index is known, as they name its columns or units."""

    def __init__(self, **given: Any) -> None:
        self._given = {name: value for name, value in given.items() if value is not None}

    def keywords(self, index: "Index") -> dict[str, Any]:
        parsers: dict[str, Any] = {
            "where": parse_where,
            "max_distance": lambda text, index: parse_distance(text, index.info),
        }
        return {name: parsers[name](value, index) if name in parsers else value for name, value in self._given.items()}


knn_options = grouped("search", SearchOptions, p_option, max_distance_option, where_option, threads_option)
ball_options = grouped("search", SearchOptions, p_option, where_option, threads_option)


def parse_distance(text: str, info: "IndexInfo") -> float:
    """Such as "0.5" or "300km", in the unit of the index's distances."""
    plain = text.strip().lower()
    unit = max((name for name in UNIT_NAMES if plain.endswith(name)), key=len, default="")
    try:
        number = float(plain.removesuffix(unit))
    except ValueError:
        number = math.nan
    if not number >= 0:
        units = ", ".join(UNIT_NAMES)
        raise UsageError(f"{text!r:.60} is not a distance; give 0 or more, with no unit or one of {units}")
    return in_index_unit(number, unit, info)


def in_index_unit(distances: Any, unit: str | None, info: "IndexInfo") -> Any:
    if not unit:
        return distances
    known = METRICS[info.metric].named_units
    if unit not in known:
        fix = f"use one of {', '.join(known)}" if known else "give a bare number, in the coordinates' own unit"
        raise UsageError(f"{unit} means nothing on a {info.metric} index; {fix}")
    return distances / known[unit].parts * known[unit].length


def parse_where(tests: Sequence[str], index: "Index") -> list[tuple[str, Any]] | None:
    return [_parse_test(test, index) for test in tests] or None


def _parse_test(test: str, index: "Index") -> tuple[str, Any]:
    from kdstore.interface.filters import between

    parts = re.fullmatch(r"(.+?)(?<!!)(==?|<=?|>=?)(.*)", test, re.DOTALL)
    if not parts:
        raise UsageError(f"--where {test!r:.60} is no test; write COLUMN=A, COLUMN=A,B, COLUMN=1..9 or 'COLUMN>=5'")
    name, sign, value = index.info.resolve(parts[1]), parts[2], parts[3].strip()
    kind = index.info.kinds[name]
    if sign[0] in "<>":
        end = between(value, value).low
        if len(sign) == 1:  # ranges include their ends, so step to the next value
            step = 1 if sign == ">" else -1
            end = end + step if kind == "int" and isinstance(end, int) else math.nextafter(end, step * math.inf)
        return name, between(low=end) if sign[0] == ">" else between(high=end)
    ends = re.fullmatch(r"([-+\d.e]*?)\s*\.\.\s*([-+\d.e]*)" if kind == "text" else r"(.*?)\.\.(.*)", value)
    if ends and any(ends.groups()) and value.strip("."):
        return name, between(ends[1] or None, ends[2] or None)
    members = (
        [value] if re.search("[\r\n]", value) else next(csv.reader([value], skipinitialspace=True), None) or [value]
    )
    listed = [*members, None] if "" in members else members
    if (
        kind == "text" and len(members) > 1 and '"' not in value and _occurs(index, name, [value])
    ):  # as in "Washington, D.C."
        if _occurs(index, name, listed):
            raise UsageError(
                f"--where {test!r:.80} may mean one value or a list, and the index has both; write "
                f"{name}={_quoted([value])} or {name}={_quoted(members)}, within single quotes"
            )
        return name, [value]
    return name, listed


def _occurs(index: "Index", column: str, values: Sequence[str | None]) -> bool:
    _, rows = index.query([[1] * index.dimensions], where={column: values})
    return bool(rows[0, 0] < index.row_count)


def _quoted(values: Sequence[str]) -> str:
    return ",".join('"' + value.replace('"', '""') + '"' for value in values)
