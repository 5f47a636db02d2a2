"""Arrays, columns, searches and descriptions to messages and back."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from google.protobuf.descriptor import Descriptor, FieldDescriptor

from kdstore.base.arrays import Array, offsets_of
from kdstore.base.column import DTYPES, Column, Kind
from kdstore.errors import UsageError
from kdstore.interface.filters import AnyOf, Between, Condition, Either, any_of, between, other_than
from kdstore.interface.index import Index
from kdstore.interface.info import IndexInfo
from kdstore.interface.periods import Period
from kdstore.interface.results import Hits
from kdstore.interface.search import Search, checked_search
from kdstore.v1 import kdstore_pb2 as pb

_WIRE_DTYPES = {
    FieldDescriptor.TYPE_DOUBLE: "<f8",
    FieldDescriptor.TYPE_SFIXED64: "<i8",
    FieldDescriptor.TYPE_FIXED32: "<u4",
    FieldDescriptor.TYPE_BOOL: "?",
}
_FEW = 24
_KINDS: dict[str, Any] = {kind: pb.Kind.Value(f"KIND_{kind.upper()}") for kind in DTYPES}
_OF_A_LIST = frozenset(("values", "or_null"))
_PLAIN_INFO = ("version", "points", "row_count", "dtype", "metric", "p", "split", "leaf_size", "class_count", "named")
_LISTED_INFO = ("coords", "layout", "built_from", "updated_from")
_OPTIONAL_INFO = ("scale", "angle_unit", "key", "k", "weights", "ties", "classes_as_text", "built_at", "shards")


def fill(message: Any, **arrays: Array) -> Any:
    """Append arrays to repeated fields. For many values, merging packed bytes is 30 times as fast as `extend`."""
    for name, values in arrays.items():
        if values.size < _FEW or values.dtype == object:
            getattr(message, name).extend(values.ravel().tolist())
            continue
        tag, dtype = _packing(message.DESCRIPTOR, name)
        data = values.astype(dtype, copy=False).tobytes()
        message.MergeFromString(tag + _varint(len(data)) + data)
    return message


@cache
def _packing(descriptor: Any, name: str) -> tuple[bytes, np.dtype[Any]]:
    field = descriptor.fields_by_name[name]
    return _varint(field.number << 3 | 2), np.dtype(_WIRE_DTYPES[field.type])


def _varint(number: int) -> bytes:
    return bytes((number,)) if number < 128 else bytes((number & 127 | 128,)) + _varint(number >> 7)


def array(field: Any, dtype: Any) -> Array:
    """A repeated field. A short one converts faster through a list."""
    return np.asarray(field[:] if len(field) < 64 else field, dtype)


def joined(messages: Iterable[Any], name: str, dtype: Any) -> Array:
    """One repeated field of one or more messages, as a new array."""
    return np.concatenate([array(getattr(message, name), dtype) for message in messages])


def enum_name(prefix: str, choice: str) -> Any:
    """("ties", "lowest") -> "TIES_LOWEST", which a message takes for the value."""
    return f"{prefix}_{choice}".upper()


def _enum_word(enum: Any, number: int) -> Any:
    """The Python word for an enum's value. An unknown value stays a number, for the checks to refuse."""
    value = enum.values_by_number.get(number)
    return number if value is None else value.name.partition("_")[2].lower()


def put_texts(field: Any, column: Column) -> None:
    """Append cells of any kind to a repeated string, which takes UTF-8 bytes too. Null is empty."""
    if column.offsets is not None:
        text, ends = column.values.tobytes(), column.offsets.tolist()
        field.extend([text[start:stop] for start, stop in pairwise(ends)])
        return
    cells = list(map(("false", "true").__getitem__ if column.kind == "bool" else repr, column.values.tolist()))
    field.extend(cells if column.valid is None else np.where(column.valid, np.array(cells, object), "").tolist())


def column_of_texts(cells: Sequence[str], kind: Kind, valid: Array | None) -> Column:
    """The inverse of `put_texts`."""
    if kind == "text":
        return replace(Column.of_texts(cells), valid=valid)
    parse: Any = {"int": int, "float": float, "bool": "true".__eq__}[kind]
    values = np.zeros(len(cells), DTYPES[kind])
    values[slice(None) if valid is None else valid] = np.fromiter(map(parse, filter(None, cells)), values.dtype)
    return Column(kind, values, None, valid)


def put_column(message: pb.Column, name: str, column: Column) -> None:
    message.name, message.kind = name, _KINDS[column.kind]
    if column.kind == "text":
        put_texts(message.texts, column)
    else:
        fill(message, **{f"{column.kind}s": column.values})
    if column.valid is not None:
        message.nullable = True
        fill(message, valid=column.valid)


def get_column(parts: Sequence[pb.Column]) -> Column:
    """The column that consecutive replies hold."""
    kind = _enum_word(pb.Kind.DESCRIPTOR, parts[0].kind)
    cells = [getattr(part, f"{kind}s") for part in parts]
    valid = None
    if any(part.nullable for part in parts):
        flags = [part.valid if part.nullable else np.ones(len(own)) for part, own in zip(parts, cells, strict=True)]
        valid = np.concatenate([np.asarray(own, bool) for own in flags])
    if kind == "text":
        return column_of_texts([cell for own in cells for cell in own], kind, valid)
    return Column(kind, joined(parts, f"{kind}s", DTYPES[kind]), None, valid)


def get_hits(message: pb.Hits) -> Hits:
    offsets = offsets_of(array(message.counts, np.int64))
    return Hits(offsets, array(message.rows, np.int64), array(message.distances, np.float64))


def search_fields(search: Search, info: IndexInfo, request_type: Any) -> dict[str, Any]:
    """A search as the fields of a request. Those that the server would assume anyway are left out."""
    usual, fields = Search(p=info.p, weights=info.weights, ties=info.ties), {}
    for name, field in _search_fields(request_type.DESCRIPTOR).items():
        value = getattr(search, name)
        if name == "k":  # its default differs from call to call, and more than every point cannot be found
            fields[name] = min(value, info.points)
        elif value == getattr(usual, name):
            continue
        elif name == "where":
            fields[name] = list(map(_condition_message, value))
        else:
            fields[name] = enum_name(name, value) if field.enum_type else value
    return fields


def get_search(request: Any, info: IndexInfo, **defaults: Any) -> Search:
    """The search that a request asks for, checked. `defaults` are for the options that it leaves out."""
    options, known = defaults, _search_fields(request.DESCRIPTOR)
    for field, value in request.ListFields():
        if field.name == "where":
            options["where"] = [_get_condition(condition) for condition in value]
        elif field.name in known:
            options[field.name] = _enum_word(field.enum_type, value) if field.enum_type else value
    return checked_search(info, **options)


@cache
def _search_fields(request: Descriptor) -> dict[str, FieldDescriptor]:
    return {field.name: field for field in request.fields if field.name in Search._fields}


def _condition_message(condition: Condition | Either) -> pb.Condition:
    """A new kind of condition leaves `column` empty, so that an older server refuses it and does not misread it."""
    if isinstance(condition, Either):
        return pb.Condition(any_of=[pb.AllOf(where=map(_condition_message, each)) for each in condition.alternatives])
    name, allowed, negated = condition
    if negated:
        return pb.Condition(other_than=_condition_message(Condition(name, allowed)))
    if isinstance(allowed, Between | Period):
        low, high = allowed.spelled() if isinstance(allowed, Period) else (str(allowed.low), str(allowed.high))
        return pb.Condition(column=name, between=pb.Range(low=low, high=high))
    values = [str(value) for value in allowed if value is not None]
    return pb.Condition(column=name, values=values, or_null=None in allowed)


def _get_condition(message: pb.Condition) -> Any:
    """One part of a `where`."""
    given = {field.name: value for field, value in message.ListFields()}
    column = given.pop("column", None)
    if given.keys() <= _OF_A_LIST:
        return column or "", [*message.values, None] if "or_null" in given else message.values[:]
    if len(given) > 1 or ("between" not in given and column):
        raise UsageError(
            "a condition takes a `column` with either `between`, or `values` and `or_null`; "
            "or else only `other_than`, or only `any_of`"
        )
    if "any_of" in given:
        return any_of(*([_get_condition(part) for part in each.where] for each in message.any_of))
    if "between" in given:
        return column or "", between(message.between.low or None, message.between.high or None)
    if isinstance(inner := _get_condition(message.other_than), AnyOf):
        raise UsageError("`other_than` takes a condition on one column, not `any_of`")
    return inner[0], other_than(inner[1])


def info_message(name: str, index: Index) -> pb.IndexInfo:
    def heading(column: str, nullable: bool = False) -> pb.Column:
        return pb.Column(name=column, kind=_KINDS[info.kinds[column]], nullable=nullable)

    info = index.info
    return pb.IndexInfo(
        name=name,
        label=None if info.label is None else heading(info.label, index.has_empty_labels),
        columns=map(heading, info.columns),
        **{
            field: getattr(info, field)
            for field in ("dimensions", "period", *_PLAIN_INFO, *_LISTED_INFO, *_OPTIONAL_INFO)
        },
    )


def get_info(message: pb.IndexInfo) -> IndexInfo:
    """A field that an older server lacks gets its default."""
    labelled = message.HasField("label")
    fields: dict[str, Any] = {"scale": None} | {field: getattr(message, field) for field in _PLAIN_INFO}
    fields |= {field: tuple(getattr(message, field)) for field in _LISTED_INFO}
    fields |= {field: value for field in _OPTIONAL_INFO if (value := getattr(message, field))}
    return IndexInfo(
        period=tuple(message.period) or None,
        label=message.label.name if labelled else None,
        label_kind=_enum_word(pb.Kind.DESCRIPTOR, message.label.kind) if labelled else None,
        columns={column.name: _enum_word(pb.Kind.DESCRIPTOR, column.kind) for column in message.columns},
        **fields,
    )
