"""The part of an index that a picture shows: two axes, a range on each, and some of the points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kdstore.base.arrays import Floats, Ints
from kdstore.base.limits import SMALLEST_DATA
from kdstore.errors import UsageError
from kdstore.interface.info import IndexInfo
from kdstore.search.local import LocalIndex
from kdstore.spaces.metrics import METRICS
from kdstore.spaces.ranges import largest_coordinates

MARGIN = 0.04
ZOOM_FROM = 60  # a query's neighbours that span less of the data than one part in this many would be a dot
ZOOM_SPAN = 5  # times their span


def chosen_axes(info: IndexInfo, names: Sequence[str | int] | None) -> list[int]:
    """Positions among the coordinates: across, then up."""
    if info.dimensions < 2:
        raise UsageError("a picture takes two coordinates, and this index has one; see its tree with info --tree")
    if names is None:
        sphere = METRICS[info.metric].sphere
        return [sphere.around, sphere.up] if sphere else [0, 1]
    resolved = [] if isinstance(names, str) else [info.resolve(name) for name in names]
    if len(resolved) != 2 or len(set(resolved) & set(info.coords)) != 2:
        raise UsageError(f"axes takes two different coordinates, out of {', '.join(info.coords):.200}")
    return [info.coords.index(name) for name in resolved]


def placed(index: LocalIndex, points: Floats) -> Floats:
    """Where points are drawn: at their original values, but wrapped into a periodic box."""
    return points if index.info.period is None else index.space.to_tree(points, "point")


def _sampled(index: LocalIndex, sample: int) -> Ints:
    """The same rows each time. Spare ones make up for those that the build skipped."""
    count = min(index.row_count, (sample + 50) * index.row_count // len(index))
    rows = np.random.default_rng(0).choice(index.row_count, count, replace=False)
    present = index.coordinates(rows)[1]
    return np.sort((rows if present is None else rows[present])[:sample])


@dataclass(frozen=True)
class View:
    axes: list[int]
    low: Floats  # (2,)
    high: Floats
    rows: Ints
    points: Floats  # (len(rows), 2)
    anchor: Floats  # (dimensions,) the plane of the picture passes through it
    zoomed: bool

    @classmethod
    def of(cls, index: LocalIndex, axes: list[int], sample: int, marked: Floats | None, p: float | None) -> "View":
        """`marked` is a query and then its neighbours, all of which are to be in view."""
        rows = _sampled(index, sample)
        points = placed(index, index.coordinates(rows)[0])
        spanned = (points if marked is None else np.concatenate([points, marked]))[:, axes]
        low, high, zoomed = spanned.min(axis=0), spanned.max(axis=0), False
        size = np.where(high > low, high - low, np.maximum(np.abs(low) * 1e-6, 1))
        low, high = low - MARGIN * size, high + MARGIN * size
        if marked is not None:
            unit = np.array(index.space.width or [1.0] * index.dimensions)[axes]
            reach = unit * (np.abs(marked - marked[0])[:, axes] / unit).max()
            if zoomed := bool(1e-12 < (2 * reach / size).max() < 1 / ZOOM_FROM):
                low, high = marked[0, axes] - ZOOM_SPAN * reach, marked[0, axes] + ZOOM_SPAN * reach
                rows = index.query(marked[0], min(sample, len(index)), p=p)[1][0]
                points = placed(index, index.coordinates(rows)[0])
                inside = ((points[:, axes] >= low) & (points[:, axes] <= high)).all(axis=1)
                rows, points = rows[inside], points[inside]
        most = largest_coordinates(index.space.metric, index.dimensions)[axes]
        anchor = np.median(points, axis=0) if marked is None else marked[0]
        return cls(axes, np.maximum(low, -most), np.minimum(high, most), rows, points[:, axes], anchor, zoomed)

    @property
    def extent(self) -> tuple[float, float, float, float]:
        return self.low[0], self.high[0], self.low[1], self.high[1]

    def grid(self, k: int = 1) -> Floats:
        """(up, across, dimensions) the centres of pixels. Fewer where a search for k neighbours costs more."""
        dimensions = len(self.anchor)
        side = min(600 if dimensions <= 4 else 200, math.isqrt(2**23 // max(k // 4, dimensions)))
        steps = self.low + (np.arange(side)[:, None] + 0.5) / side * (self.high - self.low)
        grid = np.tile(self.anchor, (side, side, 1))
        grid[:, :, self.axes[0]], grid[:, :, self.axes[1]] = np.meshgrid(*steps.T)
        return np.where(grid == 0, SMALLEST_DATA, grid)  # so that there is no zero vector
