"""Reading a request's message, within the server's limits."""

from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.errors import DataError, UsageError
from kdstore.interface import checks
from kdstore.interface.info import IndexInfo
from kdstore.interface.search import Search
from kdstore.v1 import codec, protocol
from kdstore.v1 import kdstore_pb2 as pb
from kdstore_server.answering.request import KINDS, Request, at_most, limit_filter, limited
from kdstore_server.grpc.bulk import split_off

_MESSAGES = {method: getattr(pb, f"{method}Request") for method in (*KINDS, "Describe", "Hold")}
_ARRAYS = {"coordinates": float, "radii": float, "low": float, "high": float, "rows": np.int64, "codes": np.int64}
_ARRAYS_OF = {  # by the field's number
    kind: {fields[name].number: (name, dtype) for name, dtype in _ARRAYS.items() if name in fields}
    for kind in KINDS
    for fields in [_MESSAGES[kind].DESCRIPTOR.fields_by_name]
}
_BULK_BYTES = 2**16
_NO_LISTS: dict[int, memoryview] = {}


class Options(NamedTuple):
    search: Search
    dimensions: int
    columns: tuple[str, ...]
    label: str | None  # if it is wanted
    fetched: tuple[str, ...]  # both of those
    with_shares: bool


def parse(method: str, data: bytes) -> Any:
    try:
        return _MESSAGES[method].FromString(data)
    except DecodeError:
        raise UsageError(f"the message is not a valid {method}Request") from None


def parse_apart(kind: str, data: bytes) -> tuple[Any, list[Array]]:
    """A request's message, which keeps only the options, and the arrays that it asks about."""
    fields, arrays = _ARRAYS_OF[kind], []
    rest, lists = split_off(data, fields) if len(data) > _BULK_BYTES else (data, _NO_LISTS)
    message = parse(kind, rest)
    for number, (name, dtype) in fields.items():
        if number in lists:
            arrays.append(np.frombuffer(lists[number], dtype))
        else:
            arrays.append(codec.array(getattr(message, name), dtype))
            message.ClearField(name)
    if kind == "Get":
        at_most(len(message.keys), protocol.MAX_KEYS, "the number of keys")
        arrays.append(np.array(message.keys[:], object))
        message.ClearField("keys")
    return message, arrays


def options_of(kind: str, message: Any, info: IndexInfo, threads: int, brief: bool) -> Options:
    if kind == "Classify":
        checks.has_labels(info)
    limit_filter(*_size_of(getattr(message, "where", ())))
    defaults = {"k": info.k} if kind == "Classify" else {"k": info.k, "column": ""} if kind == "Regress" else {}
    search = codec.get_search(message, info, threads=threads, brief=brief, **defaults)
    asked = getattr(message, "columns", ())
    at_most(len(asked), protocol.MAX_COLUMNS, "the number of columns")
    columns = tuple(dict.fromkeys(map(info.resolve, asked))) or (info.stored_names if kind == "Take" else ())
    if kind == "Get":
        columns = () if message.rows_only else columns or tuple(info.kinds)
    label = None if getattr(message, "omit_labels", True) else info.label
    fetched = columns if label is None or label in columns else (*columns, label)
    dimensions, with_shares = getattr(message, "dimensions", 0), getattr(message, "with_shares", False)
    return Options(limited(search, info), dimensions, columns, label, fetched, with_shares)


def request_of(kind: str, arrays: list[Array], options: Options, info: IndexInfo) -> Request:
    if kind == "Box":
        return Request(kind, options.search, np.array(checks.box_corners(arrays[0], arrays[1], info)))
    if kind == "Get":
        return Request(kind, options.search, arrays[0])
    if kind == "Classes":
        return Request(kind, options.search, _codes(arrays[0], info))
    if kind in ("Neighbors", "Take"):
        rows = checks.row_numbers(arrays[0], info.row_count)
        return Request(kind, options.search, rows if len(rows) or kind == "Take" else range(info.row_count))
    points = _points(arrays[0], options.dimensions, info)
    radii = checks.radii(arrays[1], len(points), info.metric) if len(arrays) > 1 else 0.0
    return Request(kind, options.search, points, radii)


def _size_of(where: Any) -> tuple[int, int]:
    """A filter's conditions and values, counted before any is checked."""
    limit_filter(len(where), 0)
    conditions = values = 0
    for condition in where:
        inner = [[condition.other_than]] if condition.HasField("other_than") else [e.where for e in condition.any_of]
        conditions, values = conditions + (not inner), values + len(condition.values)
        for more_conditions, more_values in map(_size_of, inner):
            conditions, values = conditions + max(more_conditions, 1), values + more_values
            limit_filter(conditions, values)
    return conditions, values


def _points(values: Floats, width: int, info: IndexInfo) -> Floats:
    if not width and len(values) != len(info.coords):
        raise DataError(
            f"the query has {len(values)} dimensions, but the index has {len(info.coords)}; "
            "to send several points, set `dimensions`"
        )
    if width and len(values) % width:
        raise DataError(f"{len(values)} coordinates are not a whole number of points of {width} dimensions")
    return checks.query_matrix(values.reshape(-1, width or len(values)), info)


def _codes(codes: Ints, info: IndexInfo) -> Ints | range:
    if info.label is None:
        raise UsageError("this index has no labels, and so no classes")
    if len(wrong := codes[(codes < -1) | (codes >= info.class_count)]):
        raise DataError(f"there is no class {wrong[0]}: codes run from 0 to {info.class_count - 1}")
    return codes if len(codes) else range(info.class_count)
