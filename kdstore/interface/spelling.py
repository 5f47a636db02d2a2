"""Points, distances and filters as they are written on the command line and in a URL."""

import csv
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from kdstore.base.text import fold
from kdstore.errors import UsageError
from kdstore.interface.filters import Between, any_of, between, other_than
from kdstore.interface.index import Index
from kdstore.interface.info import IndexInfo
from kdstore.interface.periods import EARLIEST, LATEST, Period, is_moment
from kdstore.interface.search import checked_search
from kdstore.spaces.metrics import METRICS, UNIT_NAMES

_TEST = re.compile(r"(.+?)(!=|==?|<=?|>=?)(.*)", re.DOTALL)
_JOINT = re.compile(r'"[^"]*"|\s(or|and)\s', re.IGNORECASE)  # quoted text is matched only to pass over it
_NEXT_COLUMN = re.compile(r"([^=<>!]{1,256})(?:!?=|[<>])")
_NUMBER_END = re.compile(r"[-+\d.e]*")


def parse_numbers(text: str) -> list[float]:
    """Such as "1.5,2", "(1.5, 2)" or "1.5 2"."""
    bare = text.strip("()[] ").replace("\u2212", "-")
    try:
        return list(map(float, bare.split("," if "," in bare else None) or [bare]))
    except ValueError:
        raise UsageError(f"{text!r:.60} is not numbers with commas between them, such as 1.5,2") from None


def parse_distance(text: str, info: IndexInfo) -> float:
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


def in_index_unit(distances: Any, unit: str | None, info: IndexInfo) -> Any:
    if not unit:
        return distances
    known = METRICS[info.metric].named_units
    if unit not in known:
        fix = f"use one of {', '.join(known)}" if known else "give a bare number, in the coordinates' own unit"
        raise UsageError(f"{unit} means nothing on a {info.metric} index; {fix}")
    return distances / known[unit].parts * known[unit].length


def parse_where(filters: Sequence[str], index: Index, brief: bool = False) -> list[Any]:
    """Filters such as "cc=DE,FR or population>1000000", as a `where`. `brief` is as for a `Search`."""
    where: list[Any] = []
    for text in filters:
        alternatives = [[_parse_test(test, index, brief) for test in each] for each in _alternatives(text, index.info)]
        where += alternatives[0] if len(alternatives) == 1 else [any_of(*alternatives)]
    return where


def _alternatives(text: str, info: IndexInfo) -> list[list[str]]:
    """The tests of each. "and" and "or" join only where a test follows, so "Trinidad and Tobago" stays a value."""
    alternatives: list[list[str]] = [[]]
    start = 0
    for joint in _JOINT.finditer(text):
        following = _NEXT_COLUMN.match(text, joint.end()) if joint[1] else None
        if following and _is_column(following[1], info) and _TEST.fullmatch(test := text[start : joint.start()]):
            alternatives[-1].append(test)
            if joint[1].lower() == "or":
                alternatives.append([])
            start = joint.end()
    alternatives[-1].append(text[start:])
    return alternatives


def _is_column(name: str, info: IndexInfo) -> bool:
    """Any single word counts, so that a slip in a column's name is an error and not part of a value."""
    return len(name.split()) == 1 or fold(name) in map(fold, info.kinds)


def _parse_test(test: str, index: Index, brief: bool) -> tuple[str, Any]:
    parts = _TEST.fullmatch(test)
    if not parts:
        raise UsageError(
            f"the filter {test!r:.60} is no test; write COLUMN=A, COLUMN=A,B, COLUMN!=A, COLUMN=1..9 or 'COLUMN>=5'"
        )
    name, sign, value = index.info.resolve(parts[1]), parts[2], parts[3].strip()
    kind = index.info.kinds[name]
    if sign[0] in "<>":
        return name, _beyond(between(value, value), sign, whole=kind == "int")
    allowed = _range(value, kind == "text") or _listed(name, value, index, brief)
    return name, other_than(allowed) if sign == "!=" else allowed


def _beyond(given: Between | Period, sign: str, whole: bool) -> Between | Period:
    """Ranges include their ends, so `<` and `>` step to the next value."""
    step, end = {">": 1, "<": -1}.get(sign, 0), given.high if sign in (">", "<=") else given.low
    if isinstance(given, Period):
        ends = (int(end) + step, LATEST) if sign[0] == ">" else (EARLIEST, int(end) + step)
        return Period(*ends, given.of_day)
    if step:
        end = end + step if whole and isinstance(end, int) else math.nextafter(end, step * math.inf)
    return between(low=end) if sign[0] == ">" else between(high=end)


def _range(value: str, of_text: bool) -> Between | Period | None:
    low, dots, high = (part.strip() for part in value.partition(".."))
    if not dots or not value.strip("."):
        return None
    if of_text and not all(_NUMBER_END.fullmatch(end) or is_moment(end) for end in (low, high)):
        return None  # such as "and so on..."
    return between(low or None, high or None)


def _listed(name: str, value: str, index: Index, brief: bool) -> Sequence[str | None]:
    members = [value]
    if value and "\r" not in value and "\n" not in value and ("," in value or '"' in value):
        try:
            members = next(csv.reader([value], skipinitialspace=True))
        except csv.Error as error:
            raise UsageError(f"the list of values for {name!r} cannot be read: {error}") from None
    listed = [*members, None] if "" in members else members
    may_be_one = len(members) > 1 and '"' not in value and index.info.kinds[name] == "text"  # as "Washington, D.C." is
    if not (may_be_one and index.may_hold_commas(name, brief) and _occurs(index, name, [value], brief)):
        return listed
    if _occurs(index, name, listed, brief):
        raise UsageError(
            f"the filter {name}={value:.80} may mean one value or a list, and the index has both; write "
            f"{name}={_quoted([value])} or {name}={_quoted(members)}, within single quotes"
        )
    return [value]


def _occurs(index: Index, column: str, values: Sequence[str | None], brief: bool) -> bool:
    search = checked_search(index.info, where={column: values}, brief=brief)
    _, rows = index.answer_query(np.ones((1, index.dimensions)), search)
    return bool(rows[0, 0] < index.row_count)


def _quoted(values: Sequence[str]) -> str:
    return ",".join('"' + value.replace('"', '""') + '"' for value in values)
