"""LiDAR point clouds in LAS and LAZ form."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from kdstore.base.cells import arrow_of
from kdstore.errors import DataError, import_extra
from kdstore.tables.formats.input import Input
from kdstore.tables.formats.typed import Piece, cloud_table
from kdstore.tables.table import Table, chunk_rows

_MODEL_TYPE_KEY, _GEOGRAPHIC_MODEL = 1024, 2  # from GeoTIFF


def read(given: Input) -> Table:
    laspy = import_extra("laspy", "cloud", "reading LAS and LAZ")
    reader = given.resources.enter_context(laspy.open(given.seekable(), closefd=False))
    header, count = reader.header, reader.header.point_count
    # X, Y and Z are the stored integers; x, y and z have the file's scale and offset applied.
    fields = [field.lower() if field in ("X", "Y", "Z") else field for field in header.point_format.dimension_names]

    def pieces() -> Iterator[Piece]:
        seen = 0
        for points in reader.chunk_iterator(chunk_rows(header.point_format.size)):
            seen += len(points)
            yield [(field, arrow_of(np.asarray(points[field]))) for field in fields]
        if seen != count:
            raise DataError(f"{given.name} is cut short: it has {seen:,} of its {count:,} points")

    # Some writers name only the geographic system that their projection is based on.
    fits_degrees = bool((np.abs([header.mins[:2], header.maxs[:2]]) <= (360, 90)).all())
    in_degrees = fits_degrees and any(map(_is_geographic, [*header.vlrs, *(header.evlrs or ())]))
    return cloud_table(given.name, pieces(), count, in_degrees)


def _is_geographic(record: Any) -> bool:
    """A file declares its coordinate system as GeoTIFF keys or as WKT."""
    if any(
        (key.id, key.value_offset) == (_MODEL_TYPE_KEY, _GEOGRAPHIC_MODEL) for key in getattr(record, "geo_keys", ())
    ):
        return True
    outermost = re.search(r"(PROJ|GEOG)CR?S", getattr(record, "string", ""))
    return outermost is not None and outermost[1] == "GEOG"
