"""The files of an update: rows that have an index's columns, and a list of keys."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from kdstore.base.text import fold
from kdstore.errors import DataError, KdstoreError
from kdstore.interface.info import IndexInfo
from kdstore.tables.angles import input_factors
from kdstore.tables.cells import Typing
from kdstore.tables.formats.text import LINE_END, line_count, open_text, text_blocks, utf8
from kdstore.tables.geometry import Geometry
from kdstore.tables.names import listed, unique_names
from kdstore.tables.opening import inputs_of, open_stream, open_table
from kdstore.tables.options import ReadOptions, RoleOptions
from kdstore.tables.plan import Layout, Plan
from kdstore.tables.positions import Position, geometry_columns, geometry_position
from kdstore.tables.source import TableSource
from kdstore.tables.survey import Survey
from kdstore.tables.table import Table


class Changes(TableSource):
    """Its plan is the index's, so of the ways past an error only those about reading apply."""

    def keep_as_typed(self, name: str) -> None:
        self.typings[name] = Typing(self.typings[name].role, whole=False, real=False, boolean=False)

    def asking(self, error: KdstoreError) -> KdstoreError:
        return _about_reading(error)


def open_changes(data: Any, info: IndexInfo, options: dict[str, Any]) -> Changes | None:
    """None if there are no rows. `data` is as for `open_source`, and `options` are the fields of `ReadOptions`."""
    inputs, reading = inputs_of(data), ReadOptions.of(options)
    for number, item in enumerate(inputs):
        with ExitStack() as stack:
            try:
                table = stack.enter_context(open_table(item, reading))
                if table.sample is None:
                    continue
                if table.declared.is_array and not reading.angle_unit:
                    options = options | {"angle_unit": info.angle_unit}
                changes = Changes(inputs[number:], options, _plan(table, info), table)
            except KdstoreError as error:
                raise _about_reading(error) from None
            changes.dtype = info.dtype
            changes.resources.push(stack.pop_all())
            return changes
    return None


def read_keys(path: Any, column: str, encoding: str | None) -> Iterator[list[str]]:
    """One key a line, as a spreadsheet saves a column: perhaps under its name, and perhaps in quotes."""
    with open_stream(path) as (stream, name):
        line, reader = 1, open_text(stream, encoding)
        for block in text_blocks(reader, name):
            utf8(block, name, line)
            cells = filter(None, map(str.strip, re.split(LINE_END, block)))
            keys = [cell[1:-1].replace('""', '"') if cell[0] == cell[-1] == '"' else cell for cell in cells]
            yield keys[1:] if line == 1 and keys and fold(keys[0]) == fold(column) else keys
            line += line_count(block)
        reader.detach()


def _about_reading(error: KdstoreError) -> KdstoreError:
    allowed = {"data", *vars(ReadOptions())}
    return error.offering(*(choice for choice in error.choices if choice.keys() <= allowed))


def _plan(table: Table, info: IndexInfo) -> Plan:
    geometry = _geometry(table, info)
    names = unique_names((*table.header, *geometry.added_names(table))) if geometry else table.names
    layout = _layout(table, names, info, geometry.name if geometry else None)
    column = {name: number for number, name in enumerate(layout.names)}
    return Plan(
        layout,
        Position(tuple(column[name] for name in info.coords), info.metric, "option", geometry),
        None if info.label is None else column[info.label],
        tuple(column[name] for name in info.columns),
        None if info.key is None else column[info.key],
        input_factors(info),
    )


def _geometry(table: Table, info: IndexInfo) -> Geometry | None:
    """The column that the coordinates come from, if they have no columns of their own."""
    own = set(map(fold, table.names))
    if not table.named or set(map(fold, info.coords)) <= own:
        return None
    survey = Survey(table)
    shapes = geometry_columns(survey) if table.declared.geometry is None else [table.declared.geometry]
    if len(shapes) != 1:
        return None
    geometry = geometry_position(survey, shapes[0], RoleOptions(metric=info.metric)).geometry
    assert geometry
    third = replace(geometry, has_z=True).added_names(table)[-1]
    return replace(geometry, has_z=third in info.kinds)  # even if the changes happen to lie at height 0


def _layout(table: Table, names: tuple[str, ...], info: IndexInfo, geometry: str | None) -> Layout:
    """The table's columns under the index's names. Those that the build left out may be there or not."""
    known = {fold(name): name for name in (*info.layout, *info.kinds)}
    own = tuple(known.get(fold(name), name) for name in names)
    missing, unknown = (
        [n for n in info.kinds if n not in own],
        [n for n in own if fold(n) not in known and n != geometry],
    )
    if table.named and not missing and not unknown:
        return Layout(own, named=True)
    if not (table.named and info.named):
        for order in (info.layout, info.table_names):
            if len(order) == len(names) and info.kinds.keys() <= set(order):
                return Layout(order, named=False)
        problems = [f"it has {len(names)}"]
    else:
        problems = [f"{what} {listed(some)}" for what, some in (("it lacks", missing), ("it adds", unknown)) if some]
    raise DataError(
        f"{table.name} must have the index's columns, {listed(info.table_names)}, but {' and '.join(problems)}"
    )
