"""The type of each column after an update."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdstore.base.arrow import matches
from kdstore.base.column import Column, Kind
from kdstore.errors import DataError
from kdstore.interface.scan import scan
from kdstore.interface.source import Source
from kdstore.search.local import LocalIndex
from kdstore.tables.cells import NUMBER_LIKE

_TYPES = {"int": pa.int64(), "float": pa.float64(), "bool": pa.bool_(), "text": pa.large_string()}
_CONTENTS = {"int": "whole numbers", "float": "numbers", "bool": "true or false", "text": "text"}


def is_blank(index: LocalIndex, name: str) -> bool:
    """A build makes a column without any value text."""
    return index.info.kinds[name] == "text" and not any(store.text_of(name).size for store in index.stores)


def merged_kinds(old: LocalIndex, changes: LocalIndex, source: Source) -> dict[str, Kind]:
    """Whole numbers widen as in a build. Other types stay, because the index no longer knows how they were written."""
    kinds, converted = {}, []
    for name in old.info.stored_names:
        was, given = old.info.kinds[name], changes.info.kinds[name]
        widens = is_blank(old, name) or (was == "int" and given != "bool")
        kinds[name] = given if widens and not is_blank(changes, name) else was
        if kinds[name] not in (given, "text"):
            converted.append(name)
    checks: dict[str, Callable[[Any], bool]] = {name: partial(_fit, kind=kinds[name]) for name in converted}
    if (key := old.info.key) is not None and kinds[key] != old.info.kinds[key]:
        checks[key] = _are_plain_or_words
    for batch in scan(changes) if checks else ():
        assert batch.rows is not None
        for name, fit in checks.items():
            if not fit(cells := batch.cells[name]):
                first = _first_misfit(cells, fit)
                raise DataError(
                    f"{source.place_or_row(int(batch.rows[first]))}: column {name!r} holds "
                    f"{_CONTENTS[old.info.kinds[name]]}, not {cells[first].as_py()!r:.60}; mend the cell"
                )
    for name, kind in kinds.items():
        if kind != old.info.kinds[name] and not is_blank(old, name):
            contents = _CONTENTS[old.info.kinds[name]], _CONTENTS[kind]
            logging.getLogger("kdstore").warning("column %r held %s, and with the changes holds %s", name, *contents)
    return kinds


def as_kind(cells: Any, kind: Kind) -> Any:
    """By way of text, so that nothing is rounded and no number passes for true."""
    if cells.type == _TYPES[kind]:
        return cells
    if kind == "float" and cells.type == pa.int64():
        if np.abs(Column.from_arrow(cells).values.astype(float)).max(initial=0) >= 2**53:
            raise DataError("a column would hold both fractions and whole numbers from 2^53 up, which no type can")
        return cells.cast(pa.float64())
    text = cells.cast(pa.large_string())
    return text if kind == "text" else pc.utf8_trim_whitespace(text).cast(_TYPES[kind])


def _fit(cells: Any, kind: Kind) -> bool:
    try:
        as_kind(cells, kind)
    except pa.ArrowInvalid:
        return False
    return True


def _are_plain_or_words(keys: Any) -> bool:
    """Among whole numbers, 007 or 1,042 is likelier an old key in another spelling than a new one."""
    return not pc.and_not(matches(keys, NUMBER_LIKE), matches(keys, r"0|-?[1-9]\d*")).true_count


def _first_misfit(cells: Any, fit: Callable[[Any], bool]) -> int:
    low, high = 0, len(cells)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fit(cells[low:middle]) else (low, middle)
    return low
