"""JSON objects as the rows of a table, for JSON, JSON Lines and GeoJSON."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa

from kdstore.base.arrays import Ints
from kdstore.base.cells import cells_as_json
from kdstore.errors import DataError
from kdstore.tables.formats.typed import Spreading
from kdstore.tables.table import Chunk, Declared, Faults, Table

GEOMETRY = "geometry"
_NUMBERS = {int, float, type(None)}


class Objects(NamedTuple):
    """Consecutive objects, key by key."""

    columns: dict[str, Any]
    mixed: set[str]  # the columns that hold more than one type, as text
    places: Ints | range
    faults: Faults


def is_feature(value: Any) -> bool:
    return isinstance(value, dict) and GEOMETRY in value and (value.get("type") == "Feature" or "properties" in value)


def objects_of(values: list[Any], places: Ints | range, keys: Iterable[str] = ()) -> Objects:
    """From parsed JSON values. `keys` come first among the columns."""
    faults = {row: " is not a JSON object" for row, value in enumerate(values) if not isinstance(value, dict)}
    rows, objects = list(map(as_row, values)), Objects({}, set(), places, faults)
    for key in dict.fromkeys(chain(keys, *rows)):
        cells = [row.get(key) for row in rows]
        objects.columns[key] = _typed(cells)
        if objects.columns[key] is None:
            objects.columns[key] = cells_as_json(cells).cast(pa.string())
            objects.mixed.add(key)
    return objects


def as_row(value: Any) -> dict[str, Any]:
    """A GeoJSON feature's row is its id, its properties and its geometry."""
    if not is_feature(value):
        return value if isinstance(value, dict) else {}
    properties = dict(value.get("properties") or {})
    if GEOMETRY in properties:
        properties[f"{GEOMETRY}_property"] = properties.pop(GEOMETRY)
    own_id = {"feature_id" if "id" in properties else "id": value["id"]} if "id" in value else {}
    return own_id | properties | {GEOMETRY: value[GEOMETRY] and json.dumps(value[GEOMETRY])}


def objects_table(name: str, noun: str, blocks: Iterator[Objects], count: int | None, crs: str | None) -> Table:
    """The keys of the first block are the columns. With `crs`, the objects are GeoJSON features."""
    first = next(blocks, None)
    if first is None:
        return Table(name, 0, iter(()))
    if not first.columns:
        raise DataError(f"{name}, {noun} {first.places[0]} is not a JSON object with keys, so it has no columns")
    keys, spreading = list(first.columns), Spreading(list(first.columns.items()))

    def chunk(block: Objects) -> Chunk:
        for key in block.columns.keys() - keys:
            if (filled := block.columns[key].is_valid()).true_count:
                place = f"{name}, {noun} {block.places[filled.to_pylist().index(True)]}"
                raise DataError(f"{place} has the new key {key!r}; give the first {noun} every key, if only as null")
        piece = [(key, block.columns.get(key, pa.nulls(len(block.places)))) for key in keys]
        columns, column_faults = spreading.spread(piece, block.mixed)
        return Chunk(columns, f"{name}, {noun}", block.places, block.faults, column_faults)

    geometry = spreading.starts[keys.index(GEOMETRY)] if crs else None
    declared = Declared(geometry=geometry, crs=crs, vectors=spreading.vectors, booleans_are_numbers=False)
    return Table(name, spreading.header, map(chunk, chain([first], blocks)), count, declared)


def _typed(cells: list[Any]) -> Any:
    """As Arrow, with any other nesting than a list of numbers as JSON. None if the cells have no one type."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {list} and set(map(type, chain.from_iterable(filter(None, cells)))) <= _NUMBERS:
        kinds = set()
    if kinds and kinds <= {list, dict}:
        return cells_as_json(cells)
    try:
        return pa.array(cells) if len(kinds) <= 1 or kinds <= _NUMBERS else None
    except (pa.ArrowException, OverflowError):  # such as a long integer beside a fraction
        return None
