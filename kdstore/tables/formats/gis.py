"""A layer of a GeoPackage or a Shapefile, streamed through GDAL."""

import re
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from kdstore.base.arrow import is_text
from kdstore.errors import DataError, import_extra
from kdstore.tables.formats.input import Input
from kdstore.tables.formats.recognition import HEAD_BYTES, SIGNATURES
from kdstore.tables.formats.text import wrong_encoding
from kdstore.tables.formats.typed import Piece, arrow_pieces, typed_table
from kdstore.tables.streams import is_plain_file
from kdstore.tables.table import Table

_BATCH_ROWS = 2**15


def read(given: Input) -> Table:
    pyogrio = import_extra("pyogrio", "geo", "reading GeoPackage and Shapefile")
    if is_plain_file(given.stream) and zipfile.is_zipfile(given.stream):
        path = _unpacked(given, zipfile.ZipFile(given.stream))
        given = replace(given, part=None)
    else:
        path = _on_disk(given)
    # GDAL goes by a file's content, and some of its formats lead on to other files and hosts.
    with path.open("rb") as file:
        if not re.match(SIGNATURES[given.options.input_format or ""], file.read(HEAD_BYTES), re.DOTALL):
            raise DataError(f"{given.name} does not start as a {given.options.input_format} file does")
    with warnings.catch_warnings(action="ignore"):  # about versions, and measures that are left out
        layers = dict(pyogrio.list_layers(path).tolist())
        of_points = [name for name, shape in layers.items() if "Point" in (shape or "")]
        layer = given.chosen_part(of_points if of_points and not given.part else list(layers), "layer")
        opened = pyogrio.open_arrow(
            path,
            layer,
            encoding=given.options.encoding,
            batch_size=_BATCH_ROWS,
            use_pyarrow=True,
            datetime_as_string=True,
        )
        about, batches = given.resources.enter_context(opened)
        geometry = about["geometry_name"] or "wkb_geometry"
        pieces = _checked(arrow_pieces(batches.schema, batches), geometry, given.name)
        table = typed_table(given.name, pieces, None, geometry=about["geometry_name"] or "geometry", crs=about["crs"])
    table.declared = replace(table.declared, part=f"layer {layer!r}" if len(layers) > 1 else None)
    return table


def _checked(pieces: Iterable[Piece], geometry: str, name: str) -> Iterator[Piece]:
    """GDAL passes on the text of a Shapefile that names no encoding as it is."""
    for piece in pieces:
        for column, cells in piece:
            if is_text(cells):
                try:
                    cells.validate(full=True)
                except pa.ArrowInvalid:
                    raw = (cell for cell in cells.cast(pa.large_binary()).to_pylist() if cell)
                    odd = next(cell for cell in raw if cell.decode(errors="ignore").encode() != cell)
                    raise wrong_encoding(f"{name}, column {column!r}", odd) from None
        yield [("geometry" if column == geometry == "wkb_geometry" else column, cells) for column, cells in piece]


def _scratch_folder(given: Input) -> Path:
    return Path(given.resources.enter_context(tempfile.TemporaryDirectory()))


def _on_disk(given: Input) -> Path:
    """GDAL needs a path. A Shapefile's columns lie in files beside it."""
    if given.path and is_plain_file(given.stream):
        return given.path.absolute()
    if given.options.input_format == "shapefile":
        raise DataError(
            f"{given.name}: a Shapefile is several files; give the path of its .shp file, or of a ZIP of all"
        )
    path = _scratch_folder(given) / "input.gpkg"
    with path.open("wb") as copy:
        shutil.copyfileobj(given.stream, copy)
    return path


def _unpacked(given: Input, archive: Any) -> Path:
    """One Shapefile of an archive, with its companions."""
    members = [member for member in archive.namelist() if not member.startswith("__MACOSX/")]
    stem = given.chosen_part([member[:-4] for member in members if member.lower().endswith(".shp")], "Shapefile")
    folder = _scratch_folder(given)
    for member in members:
        if member[:-4] == stem and member[-4:].lower() in (".shp", ".shx", ".dbf", ".prj", ".cpg"):
            with archive.open(member) as source, (folder / f"input{member[-4:].lower()}").open("wb") as copy:
                shutil.copyfileobj(source, copy)
    return folder / "input.shp"
