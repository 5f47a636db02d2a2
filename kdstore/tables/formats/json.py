"""One JSON document that holds an array of objects, or GeoJSON features. It is loaded whole."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

from kdstore.base.arrays import spans
from kdstore.errors import DataError, LimitError
from kdstore.tables.formats.input import Input
from kdstore.tables.formats.objects import as_row, is_feature, objects_of, objects_table
from kdstore.tables.formats.text import utf8
from kdstore.tables.table import LONGITUDE_LATITUDE, Table, chunk_rows

MAX_CHARACTERS = 2**30


def read(given: Input) -> Table:
    text = given.text().read(MAX_CHARACTERS + 1).removeprefix("\ufeff")
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"{given.name} is over the limit of {MAX_CHARACTERS:,} characters; save it as JSON Lines")
    size = len(utf8(text, given.name, 1))
    try:
        document = json.loads(text) if text.strip() else []
    except json.JSONDecodeError as error:
        invalid = DataError(f"{given.name}, line {error.lineno}, character {error.colno} is not JSON: {error.msg}.")
        raise invalid.offering(*([{"input_format": "jsonl"}] if error.msg == "Extra data" else [])) from None
    values = _rows_in(document, given.name)
    keys = dict.fromkeys(chain.from_iterable(map(as_row, values)))
    parts = spans(len(values), chunk_rows(size // max(len(values), 1)))
    blocks = (objects_of(values[start:stop], range(start + 1, stop + 1), keys) for start, stop in parts)
    crs = _crs_of(document) if any(map(is_feature, values)) else None
    return objects_table(given.name, "object", blocks, len(values), crs)


def _rows_in(document: Any, name: str) -> list[Any]:
    """The document's array, or the one array of objects in it, or else the document itself."""
    if isinstance(document, dict) and not is_feature(document):
        kind = document.get("type")
        if kind == "FeatureCollection":
            return document["features"]
        arrays = list(_arrays_of_objects(document))
        if len(arrays) == 1 and kind != "Topology":
            return arrays[0]
        if arrays or kind == "Topology" or all(isinstance(value, dict | list) for value in document.values()):
            document = None
    rows = document if isinstance(document, list) else [document]
    if rows and not any(isinstance(row, dict) for row in rows):
        raise DataError(f"{name} is in a format that kdstore does not read: it is JSON, but not one array of objects")
    return rows


def _arrays_of_objects(document: dict[str, Any]) -> Iterator[list[Any]]:
    """At any depth, as in {"data": {"stations": [...]}}."""
    for value in document.values():
        if isinstance(value, dict):
            yield from _arrays_of_objects(value)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield value


def _crs_of(document: Any) -> str:
    """Older GeoJSON may name its coordinate system."""
    named = ((document.get("crs") or {}).get("properties") or {}) if isinstance(document, dict) else {}
    return str(named.get("name") or (f"EPSG:{named['code']}" if "code" in named else LONGITUDE_LATITUDE))
