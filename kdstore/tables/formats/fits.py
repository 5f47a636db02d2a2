"""Tables in FITS files."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from kdstore.base.arrays import spans
from kdstore.errors import DataError, import_extra
from kdstore.tables.formats.astro import angle_units
from kdstore.tables.formats.input import Input
from kdstore.tables.formats.typed import Piece, python_column, typed_table
from kdstore.tables.table import Table, chunk_rows


def read(given: Input) -> Table:
    """The extension that is named or numbered after a colon, else the first table."""
    fits = import_extra("astropy.io.fits", "sky", "reading FITS")
    with warnings.catch_warnings(action="ignore"):  # about keywords that do not follow the standard
        # Astropy takes a file's mode for the mode to open it in, and a temporary copy is open for writing.
        stream = given.resources.enter_context(open(given.seekable().fileno(), "rb", closefd=False))  # noqa: SIM115
        file = given.resources.enter_context(fits.open(stream, memmap=True))
        tables = {
            (hdu.name if [other.name for other in file].count(hdu.name) == 1 else "") or str(number): hdu
            for number, hdu in enumerate(file)
            if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)
        }
        if not tables:
            raise DataError(f"{given.name} is in a format that kdstore does not read: it is a FITS image, not a table")
        chosen = given.chosen_part(list(tables), "table") if given.part else next(iter(tables))
        hdu = tables[chosen]
        rows, columns = hdu.data, hdu.columns

    def pieces() -> Iterator[Piece]:
        for start, stop in spans(max(len(rows), 1), chunk_rows(hdu.header["NAXIS1"])):
            some = rows[start:stop]
            yield [(column.name, python_column(_cells(some[column.name], column.null))) for column in columns]

    table = typed_table(
        given.name, pieces(), len(rows), degrees_per_unit=angle_units(column.unit for column in columns)
    )
    table.declared = replace(table.declared, part=f"table {chosen!r}" if len(tables) > 1 else None)
    return table


def _cells(values: Any, null: Any) -> Any:
    """FITS pads text with blanks, and marks an empty integer with a value that the header names."""
    values = np.asarray(values)
    if values.dtype.kind in "SU":
        return np.strings.rstrip(values)
    return np.ma.masked_equal(values, null) if values.dtype.kind in "iu" and isinstance(null, int) else values
