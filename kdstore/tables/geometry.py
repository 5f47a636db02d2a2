"""Columns that hold a whole position in each cell: WKT, WKB, GeoJSON, or a latitude and a longitude as text."""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow.compute as pc

from kdstore.base.arrays import Floats
from kdstore.base.arrow import from_numpy, is_text, matches, to_flags
from kdstore.base.text import fold
from kdstore.errors import DataError, import_extra
from kdstore.tables.cells import missing_cells, numbers_of
from kdstore.tables.table import Chunk, Faults, Table

_SRID = r"SRID=(\d+);"
_DEGREES = r"[-+]?\d{1,3}\.\d{3,}"
_SHAPES = r"(multi)?(point|linestring|polygon)|geometrycollection"
# How a cell of each kind looks. Shapely reads the first three.
SPELLINGS = {
    "wkt": rf"({_SRID})? *({_SHAPES}) *(z|m|zm)? *(\(.*|empty)",
    "wkb": r"(01[0-9a-f]{4}00[02468ace]0|00[02468ace]000[0-9a-f]{4})([0-9a-f]{8}){4,}[0-9a-f]*",
    "geojson": rf'\{{.*"type": *"({_SHAPES})".*\}}',
    "object": r'\{.*("lat(itude)?":.*"(lo?ng|lon|longitude)":|"(lo?ng|lon|longitude)":.*"lat(itude)?":).*\}',
    "pair": rf"[(\[]? *{_DEGREES}°? *[,; ] *{_DEGREES}°? *[)\]]?",
}
# Where the longitude and the latitude stand in the other two.
_TEXT_AXES = {
    "object": [rf'(?i)"(?:{key})": *"?(?P<value>[-+.\de]+)' for key in ("lo?ng|lon|longitude", "lat|latitude")],
    "pair": [rf"[,; ](?P<value>{_DEGREES})°? *[)\]]?$", f"(?P<value>{_DEGREES})"],
}
_LOOKED_AT = 100  # cells, to tell a column's spelling
_POINT, _MULTIPOINT = 0, 4  # Shapely's numbers for them


@dataclass(frozen=True)
class Geometry:
    """How one column becomes coordinates, which are added to its table as new columns."""

    name: str  # the column's
    geographic: bool
    has_z: bool
    crs: str | None

    def added_names(self, table: Table) -> list[str]:
        names = ["latitude", "longitude", "height"] if self.geographic else ["x", "y", "z"]
        names = names[: 3 if self.has_z else 2]
        taken = set(names) & set(map(fold, table.names))
        return [f"{self.name}_{name}" for name in names] if taken else names

    def coords(self, table: Table) -> tuple[int, ...]:
        """The coordinates among the columns that `table` is to get. A height is only stored."""
        first = len(table.names)
        return tuple(range(first, first + (3 if self.has_z and not self.geographic else 2)))

    def refuse_other_system(self, table: Table) -> None:
        """Another file of the same set must have this column, and its numbers must mean the same."""
        if fold(self.name) not in map(fold, table.names):
            raise DataError(f"{table.name} has no column {self.name!r}, unlike the first file")
        crs = crs_of(table, list(map(fold, table.names)).index(fold(self.name)))
        if crs is None or self.crs is None or crs == self.crs:
            return
        own, theirs = coordinate_system(self.crs, table.name), coordinate_system(crs, table.name)
        if not (own.is_geographic and theirs.is_geographic) and not own.equals(theirs, ignore_axis_order=True):
            raise DataError(
                f"{table.name} is in the coordinate system {theirs.name!r}, but the first file in {own.name!r}"
            )

    def spread(self, table: Table) -> Table:
        column = list(map(fold, table.names)).index(fold(self.name))

        def widen(chunk: Chunk) -> Chunk:
            (x, y, z), faults = read_shapes(chunk.columns[column])
            axes = [y, x, z] if self.geographic else [x, y, z]
            added = [from_numpy(values, ~np.isnan(values)) for values in axes[: 3 if self.has_z else 2]]
            return replace(chunk, columns=[*chunk.columns, *added], faults=faults | chunk.faults)

        wider = table.widened(self.added_names(table), widen)
        in_degrees = dict.fromkeys(self.coords(table), 1.0) if self.geographic else {}
        wider.declared = replace(table.declared, degrees_per_unit={**table.declared.degrees_per_unit, **in_degrees})
        return wider


def spelling_of(cells: Any) -> str | None:
    """The key in SPELLINGS that most of a column's first filled cells follow, if there is one."""
    if not is_text(cells):
        return None
    filled = cells[:_LOOKED_AT]
    if missing_cells(filled).any():
        filled = cells.filter(from_numpy(~missing_cells(cells)))[:_LOOKED_AT]
    filled = pc.utf8_trim_whitespace(filled)
    return next(
        (name for name, pattern in SPELLINGS.items() if 2 * matches(filled, pattern).true_count > len(filled)), None
    )


def holds_points(cells: Any) -> bool:
    """Whether a column's spelling can give points, which is told without Shapely."""
    spelling = spelling_of(cells)
    if spelling in ("wkt", "geojson"):
        return bool(pc.match_substring(cells, "point", ignore_case=True).true_count)
    if spelling == "wkb":
        return bool(matches(cells, "(01(01|e9|d1|b9)|00[0-9a-f]{6}(01|e9|d1|b9)).*").true_count)
    return spelling is not None


def read_shapes(cells: Any) -> tuple[list[Floats], Faults]:
    """Each cell's x, y and z, which are NaN where it has none, and the faults of the cells that are no points."""
    spelling, filled = spelling_of(cells), ~missing_cells(cells)
    x = y = z = np.full(len(cells), np.nan)
    kinds: Any = np.full(len(cells), None)
    if spelling in _TEXT_AXES:
        cells = pc.utf8_trim_whitespace(cells)
        x, y = (numbers_of(pc.extract_regex(cells, axis).flatten()[0], ".") for axis in _TEXT_AXES[spelling])
    elif spelling is not None:
        shapely = import_extra("shapely", "geo", "reading a geometry column")
        texts = pc.replace_substring_regex(cells, f"(?i)^{_SRID}", "").to_numpy(zero_copy_only=False)
        with np.errstate(invalid="ignore"):
            kinds = shapes = getattr(shapely, f"from_{spelling}")(np.where(filled, texts, None), on_invalid="ignore")
        lone = (shapely.get_type_id(shapes) == _MULTIPOINT) & (shapely.get_num_geometries(shapes) == 1)
        shapes[lone] = shapely.get_geometry(shapes[lone], 0)
        filled &= ~shapely.is_empty(shapes)
        shapes = np.where(filled & (shapely.get_type_id(shapes) == _POINT), shapes, None)
        x, y, z = shapely.get_x(shapes), shapely.get_y(shapes), shapely.get_z(shapes)
    faults = {
        int(row): " has a geometry that cannot be read"
        if kinds[row] is None
        else f" is a {kinds[row].geom_type}, not a point"
        for row in np.flatnonzero(filled & np.isnan(x))
    }
    return [x, y, z], faults


def crs_of(table: Table, column: int) -> str | None:
    """The coordinate system that the file declares for a column, or that its cells carry."""
    if column == table.declared.geometry:
        return table.declared.crs
    assert table.sample is not None
    cells = table.sample.columns[column]
    tagged = cells.filter(from_numpy(to_flags(matches(cells, f"{_SRID}.*"))))
    found = re.match(_SRID, tagged[0].as_py(), re.IGNORECASE) if len(tagged) else None
    return f"EPSG:{found[1]}" if found else None


@cache
def coordinate_system(crs: str, name: str) -> Any:
    pyproj = import_extra("pyproj", "geo", "reading a coordinate system")
    try:
        return pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        raise DataError(f"{name} declares the coordinate system {crs!r:.80}, which is unknown") from None


def is_geographic(crs: str, name: str) -> bool:
    system = coordinate_system(crs, name)
    if system.is_geographic and not np.isclose(system.axis_info[0].unit_conversion_factor, np.radians(1)):
        raise DataError(f"{name} has its angles in {system.axis_info[0].unit_name}; convert it to degrees")
    return bool(system.is_geographic)
