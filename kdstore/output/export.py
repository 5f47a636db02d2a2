"""An index's rows as the table that it was built from."""

from collections.abc import Iterator

import numpy as np

from kdstore.base.arrays import Floats
from kdstore.base.arrow import from_numpy
from kdstore.base.cells import widened
from kdstore.base.progress import Meter, Progress
from kdstore.interface.hit_table import Rows
from kdstore.interface.index import Index
from kdstore.interface.scan import scan
from kdstore.tables.angles import input_factors

_SURE_DIGITS = 15  # a decimal of up to so many survives being a float64


def exported_rows(index: Index, as_text: bool, progress: Progress | None = None) -> Iterator[Rows]:
    """With `as_text`, a float32 becomes the float64 that is written with the same digits."""
    info, meter = index.info, Meter(progress, "exporting", len(index))
    factors = input_factors(info) or (1.0,) * info.dimensions
    for batch in scan(index):
        cells = dict(batch.cells)
        for name, values, factor in zip(info.coords, batch.points.T, factors, strict=True):
            column = from_numpy(values if factor == 1 else _undone(values, factor))
            cells[name] = widened(column) if as_text else column
        yield {name: cells[name] for name in info.table_names}
        meter.advance(len(batch.points))


def _undone(degrees: Floats, factor: float) -> Floats:
    """The angles that give exactly these when multiplied by the factor. Of several, it takes a short decimal."""
    angles = degrees / factor
    nearby = np.nextafter(angles, np.inf), np.nextafter(angles, -np.inf), angles
    short = np.char.mod(f"%.{_SURE_DIGITS}g", angles).astype(float)
    for candidates in (*nearby, short):
        angles = np.where(candidates * factor == degrees, candidates, angles)
    return angles
