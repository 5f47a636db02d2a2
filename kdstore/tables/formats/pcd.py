"""The Point Cloud Library's PCD files, which pypcd4 loads whole."""

import io
import re

import numpy as np

from kdstore.base.arrays import spans
from kdstore.errors import DataError, import_extra
from kdstore.tables.formats.input import Input
from kdstore.tables.formats.typed import cloud_table, record_piece
from kdstore.tables.table import Table, chunk_rows

_PADDING = "#$%&~~"  # how pypcd4 starts the random name of a field that only fills space


def read(given: Input) -> Table:
    pypcd4, content = import_extra("pypcd4", "cloud", "reading PCD"), given.stream.read()
    if re.search(rb"(?m)^DATA ascii", content):  # pypcd4 takes exactly one space between values
        content = re.sub(rb"(?m)^ | (?=\r?$)", b"", re.sub(rb"[ \t]+", b" ", content))
    cloud = pypcd4.PointCloud.from_fileobj(io.BytesIO(content))
    points, count = np.atleast_1d(cloud.pc_data), cloud.metadata.points
    if len(points) != count:
        raise DataError(f"{given.name} has {len(points):,} points, but its header says {count:,}")
    points = points[[name for name in points.dtype.names or () if not name.startswith(_PADDING)]]
    parts = spans(count, chunk_rows(points.itemsize))
    return cloud_table(given.name, (record_piece(points[start:stop]) for start, stop in parts), count)
