"""Astropy's tables, whose columns have units."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from kdstore.base.arrays import spans
from kdstore.errors import import_extra
from kdstore.tables.angles import DEGREES_PER_UNIT
from kdstore.tables.formats.typed import Piece, python_column, typed_table
from kdstore.tables.table import Table, chunk_rows

# Spellings that catalogues use and the FITS standard does not. Astropy takes "h" for an hour of time.
_SPELLINGS = dict.fromkeys(("deg", "degree"), "degrees") | dict.fromkeys(("rad", "radian"), "radians")
_SPELLINGS |= dict.fromkeys(("h", "hr", "hour"), "hours")


def angle_units(units: Iterable[Any]) -> dict[int, float]:
    """Degrees per unit, by position, for those of the units that are angles."""
    library, factors = import_extra("astropy.units", "sky", "reading units"), {}
    for column, unit in enumerate(units):
        spelling = re.sub(r"^\w*\[(.*)\]$|s$", r"\1", str(unit or "").strip().lower())  # as in Angle[deg] and degrees
        if spelling in _SPELLINGS:
            factors[column] = DEGREES_PER_UNIT[_SPELLINGS[spelling]]
        elif unit and (known := library.Unit(unit, parse_strict="silent")).is_equivalent("deg"):
            factors[column] = known.to("deg")
    return factors


def read_astropy(table: Any) -> Table:
    columns: dict[str, Any] = {}
    for name, column in table.columns.items():
        if hasattr(column, "representation_component_names"):  # a SkyCoord
            columns |= {f"{name}_{part}": getattr(column, part) for part in column.representation_component_names}
        else:
            columns[name] = column if isinstance(column, np.ndarray) else np.asarray(column.value)

    def pieces() -> Iterator[Piece]:
        for start, stop in spans(max(len(table), 1), chunk_rows(8 * len(columns))):
            yield [(name, python_column(_bare(column[start:stop]))) for name, column in columns.items()]

    units = angle_units(getattr(column, "unit", None) for column in columns.values())
    return typed_table("the table", pieces(), len(table), degrees_per_unit=units)


def _bare(column: Any) -> Any:
    return np.ma.masked_array(np.asarray(column), getattr(column, "mask", False))
