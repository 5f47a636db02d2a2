"""Checking a request's options against an index, within the server's limits."""

from typing import Any, NamedTuple

import numpy as np

from kdstore.base.arrays import Floats, Ints
from kdstore.errors import DataError, UsageError
from kdstore.interface import checks
from kdstore.interface.checks import Radii
from kdstore.interface.index import Index
from kdstore.interface.info import IndexInfo
from kdstore.interface.search import Search, checked_search
from kdstore.interface.spelling import in_index_unit, parse_distance, parse_numbers, parse_where
from kdstore.interface.titles import averaged_names
from kdstore.v1 import protocol
from kdstore_server.answering.request import Request, at_most, limit_filter, limited
from kdstore_server.http.records import Layout
from kdstore_server.http.routes import OPTIONS, Route
from kdstore_server.http.sent import Given

_FLAGS = {"": True, "true": True, "1": True, "false": False, "0": False}
_AS_GIVEN = ("p", "algorithm", "weights", "ties", "power")


class Options(NamedTuple):
    search: Search
    layout: Layout
    radii: Radii


def search_of(route: Route, given: Given, index: Index, threads: int, brief: bool) -> Search:
    info, keywords = index.info, {name: given[name] for name in _AS_GIVEN if name in given}
    if route.kind == "Classify":
        checks.has_labels(info)
    if route.kind == "Regress":
        keywords["column"], *keywords["more_columns"] = averaged_names(info, list(map(str, given.get("column", []))))
    if "max-distance" in given:
        keywords["max_distance"] = parse_distance(str(given["max-distance"]), info)
    if "limit" in given:
        keywords["limit"] = _whole(given["limit"])
    k = _whole(given.get("k", info.k if route.kind in ("Classify", "Regress") else 1))
    where = _where(given.get("where", []), index, brief)
    return limited(checked_search(info, k=k, where=where, threads=threads, brief=brief, **keywords), info)


def shown_of(given: Given) -> tuple[str | tuple[str, ...], bool, bool]:
    """The columns, and whether the queries and the probabilities are wanted."""
    columns = given.get("columns", "all")
    columns = tuple(map(str, columns)) if isinstance(columns, list) else str(columns)
    at_most(
        columns.count(",") if isinstance(columns, str) else len(columns), protocol.MAX_COLUMNS, "the number of columns"
    )
    return columns, _flag(given, "with-input"), _flag(given, "probabilities")


def radii_of(route: Route, given: Given, info: IndexInfo) -> Radii:
    if "radius" not in route.required:
        return 0.0
    radius, unit = _required(given, "radius"), given.get("unit")
    unit = unit and checks.choice("unit", unit, OPTIONS["unit"].choices)
    if isinstance(radius, list | np.ndarray):
        return in_index_unit(checks.numbers(radius, "radii").astype(np.float64), unit, info)
    return parse_distance(f"{radius}{unit or ''}", info)


def request_of(route: Route, given: Given, options: Options, info: IndexInfo) -> Request:
    if route.kind == "Box":
        low, high = (_points([_required(given, corner)], info) for corner in route.required)
        return Request(route.kind, options.search, np.array(checks.box_corners(low, high, info)))
    if route.kind == "Get":
        at_most(len(keys := _required(given, "key")), protocol.MAX_KEYS, "the number of keys")
        return Request(route.kind, options.search, np.fromiter(keys, object))
    if route.required[0] == "row":
        return Request(route.kind, options.search, _rows(_required(given, "row"), info))
    points, radii = _points(_required(given, "point"), info), options.radii
    if not isinstance(radii, float):
        radii = checks.radii(radii, len(points), info.metric)
    return Request(route.kind, options.search, points, radii)


def _required(given: Given, name: str) -> Any:
    if name not in given:
        raise UsageError(f"the option `{name}` is missing. {OPTIONS[name].description}")
    return given[name]


def _points(points: Any, info: IndexInfo) -> Floats:
    if len(points) and isinstance(points[0], str):
        points = [parse_numbers(str(point)) for point in points]
    return checks.query_matrix(points, info)


def _rows(rows: Any, info: IndexInfo) -> Ints:
    if len(rows) and isinstance(rows[0], str):
        rows = [_whole(number) for each in rows for number in str(each).split(",")]
    if not isinstance(rows, np.ndarray) and any(type(row) is not int for row in rows):
        raise DataError("rows must be whole numbers")
    return checks.row_numbers(rows, info.row_count)


def _where(filters: list[Any], index: Index, brief: bool) -> list[Any]:
    """A filter is text, or an object with a value or a list of them for each column."""
    texts, objects = [each for each in filters if isinstance(each, str)], [e for e in filters if isinstance(e, dict)]
    tests = [test for each in objects for test in each.values()]
    if len(texts) + len(objects) < len(filters) or any(isinstance(test, dict) for test in tests):
        raise UsageError('where takes text such as "height>=5", an object such as {"cc": ["DE", "FR"]}, or a list')
    values = sum(text.count(",") + 1 for text in texts) + sum(len(test) for test in tests if isinstance(test, list))
    limit_filter(len(texts) + len(tests), values)
    return [*parse_where(texts, index, brief), *objects]


def _whole(value: Any) -> Any:
    """Anything but digits is left for the checks to refuse."""
    return int(value) if isinstance(value, str) and value.strip().isdecimal() and len(value) < 20 else value


def _flag(given: Given, name: str) -> bool:
    flag = _FLAGS.get(str(given.get(name, False)).lower())
    if flag is None:
        raise UsageError(f"{name} must be true or false, not {given[name]!r:.40}")
    return flag
