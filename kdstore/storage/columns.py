"""Describing an index's columns to the kernels that read them."""

from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array
from kdstore.base.column import Kind
from kdstore.kernels.columns import COLUMN, Stored
from kdstore.kernels.memory import span_of
from kdstore.storage.layout import CLASSES, Header

_MOST_TYPICAL_BYTES = 4096


class Reading(NamedTuple):
    """What it takes to make room for some of a column's cells."""

    group: str
    kind: Kind
    nullable: bool
    typical_bytes: int  # of text: somewhat more than the mean


def describe_columns(
    header: Header, arrays: dict[str, Array], groups: dict[str, str]
) -> tuple[Array, dict[int, Reading]]:
    """A COLUMN for each name in `info.kinds`, and after those one for the classes themselves."""
    info = header.info
    described, readings = np.zeros(len(info.kinds) + 1, COLUMN), {}
    coords, source = described[: info.dimensions], arrays.get("originals", arrays["points"])
    coords["stored"] = Stored.FLOAT32 if source.itemsize == 4 else Stored.FLOAT
    coords["cells"], coords["values"] = info.points, span_of(source)
    coords["axis"], coords["axes"] = range(info.dimensions), info.dimensions
    coords["by_position"] = "originals" not in arrays
    if header.holds_lengths:
        coords["lengths"] = span_of(arrays["lengths"])

    stored = list(groups.values()) if info.label is None else [CLASSES, *groups.values(), CLASSES]
    for number, group in enumerate(stored, info.dimensions):
        column, cells = described[number], header.cells[group]
        column["stored"], column["cells"], column["axes"] = Stored[cells.kind.upper()], cells.length, 1
        for part in ("values", "offsets", "valid"):
            column[part] = span_of(arrays.get(f"{group}/{part}"))
        typical_bytes = min(2 * cells.text_bytes // max(cells.length, 1) + 1, _MOST_TYPICAL_BYTES)
        readings[number] = Reading(group, cells.kind, cells.nullable, typical_bytes)
    if info.label is not None:
        label = described[info.dimensions]
        label["codes"], label["code_bytes"] = span_of(arrays["labels"]), arrays["labels"].itemsize
    return described, readings
