"""A picture of an index: its points and splitting lines, a query's neighbours, and the decision regions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from kdstore.api import build
from kdstore.base.arrays import Floats, Ints
from kdstore.errors import LimitError, UsageError
from kdstore.interface import checks
from kdstore.interface.index import Index
from kdstore.learn.figures import LITERAL, add_legend, new_axes, shown
from kdstore.learn.view import View, chosen_axes, placed
from kdstore.search.local import LocalIndex
from kdstore.search.outline import cells
from kdstore.search.single import TreeIndex

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST = {"k": 1000, "depth": 16, "sample": 1_000_000}
MOST_VALUES = 2**25  # coordinates of the sample, all of which are read
OTHER = (0.55, 0.55, 0.55)

Entries = list[tuple[Any, str]]  # of a legend


def plot(
    index: Index,
    *,
    axes: Sequence[str | int] | None = None,
    point: ArrayLike | None = None,
    k: int | None = None,
    p: float | None = None,
    regions: bool = False,
    weights: str | None = None,
    ties: str | None = None,
    depth: int = 7,
    sample: int = 5000,
    threads: int | None = None,
) -> "Figure":
    """Draw an index's points in their original units, with its splitting lines, and return the matplotlib figure.

    In more than two dimensions the points are projected onto two axes, while the ball and the regions are a slice
    through `point`, or else through the median.

    Args:
        index: A local index.
        axes: The two coordinates to show, across and then up. The default is the first two, or longitude and latitude.
        point: A query to show, with its k neighbours and the ball that holds them.
        k: The number of neighbours, for `point` and for `regions`. The default is the index's.
        p: The Minkowski p. The default is the index's.
        regions: Whether to shade the plane by the vote of the k nearest neighbours.
        weights: How much each neighbour counts in that vote, as for `Index.classify`.
        ties: Who wins a tied vote, as for `Index.classify`.
        depth: The number of levels of splitting lines.
        sample: About how many points to draw.
        threads: The most threads to use.
    """
    if not isinstance(index, LocalIndex):
        raise UsageError("a picture is made from the index itself; give its path, not a server")
    k = index.info.k if k is None else k
    for name, value, least in (("k", k, 1), ("depth", depth, 0), ("sample", sample, 1)):
        if checks.whole_number(name, value, least) > MOST[name]:
            raise LimitError(f"a picture takes a {name} of up to {MOST[name]:,}; lower it")
    sample = min(sample, MOST_VALUES // index.dimensions)
    info, chosen, marked = index.info, chosen_axes(index.info, axes), None
    p = info.p if p is None else checks.minkowski_p(p, info.metric)
    if point is not None:
        if len(query := checks.query_matrix(point, info)) != 1:
            raise UsageError(f"a picture shows one query, not {len(query)}; give one point")
        rows = index.query(query, min(k, len(index)), p=p)[1][0]
        marked = placed(index, np.concatenate([query, index.coordinates(rows)[0]]))
    view = View.of(index, chosen, sample, marked, p)

    figure, canvas = new_axes()
    palette = _Palette(index, view.rows)
    entries = _draw_points(canvas, index, view, palette)
    if regions:
        grid = view.grid(k)
        vote = index.classify(grid.reshape(-1, info.dimensions), k, weights=weights, ties=ties, p=p, threads=threads)
        pixels = 1 - 0.2 * (1 - palette.colours(vote.codes.reshape(grid.shape[:2])))
        canvas.imshow(pixels, extent=view.extent, origin="lower", interpolation="nearest")
    if depth and isinstance(index, TreeIndex) and index.space.metric.flat:  # other trees split unit vectors
        _draw_splits(canvas, index, view, depth)
    if marked is not None:
        entries += _draw_query(canvas, index, view, marked, p, palette.colours(palette.codes_of(rows)))
    add_legend(canvas, entries)
    _frame(canvas, index, view, regions, marked is not None)
    return figure


class _Palette:
    """The commonest classes among some rows get a colour each; the others share grey."""

    def __init__(self, index: LocalIndex, rows: Ints) -> None:
        from matplotlib import colormaps

        paired = colormaps["tab20"](np.arange(20))[:, :3]
        hues = np.delete(np.concatenate([paired[::2], paired[1::2]]), [7, 17], axis=0)  # without its greys
        self._index, self._labelled = index, index.info.label is not None
        codes = self.codes_of(rows)
        distinct, counts = np.unique(codes[codes >= 0], return_counts=True)
        self.codes = np.sort(distinct[np.argsort(-counts, kind="stable")[: len(hues)]])
        self._hues = np.concatenate([hues[: len(self.codes)], [OTHER if self._labelled else hues[0]]])

    def codes_of(self, rows: Ints) -> Ints:
        return self._index.class_codes(rows) if self._labelled else np.full(len(rows), -1)

    def colours(self, codes: Ints) -> Floats:
        return self._hues[np.where(np.isin(codes, self.codes), self.codes.searchsorted(codes), -1)]


def _draw_points(canvas: "Axes", index: LocalIndex, view: View, palette: _Palette) -> Entries:
    codes, size = palette.codes_of(view.rows), float(np.clip(12_000 / len(view.rows), 2, 24))
    across, up = view.points.T
    canvas.scatter(across, up, s=size, c=palette.colours(codes), linewidths=0, rasterized=len(codes) > 10_000)
    if index.info.label is None:
        return []
    names = dict(zip(palette.codes, map(shown, index.fetch_classes(palette.codes).to_numpy()), strict=True))
    if not np.isin(codes, palette.codes).all():
        names[-1] = "(other)"
    return [(canvas.scatter([], [], s=30, color=palette.colours(np.array(code))), name) for code, name in names.items()]


def _draw_splits(canvas: "Axes", index: TreeIndex, view: View, depth: int) -> None:
    from matplotlib.collections import LineCollection

    (low, high), lines, levels = index.store.extent, [], []
    centre, width = np.array(index.space.centre or 0), np.array(index.space.width or 1)
    for cell in cells(index, depth - 1):
        if cell.axis in view.axes:
            # A cell on the outside of the data goes on for ever.
            ends = np.array(
                [np.where(cell.low > low, cell.low, -np.inf), np.where(cell.high < high, cell.high, np.inf)]
            )
            ends[:, cell.axis] = cell.value
            ends, margin = (ends * width + centre)[:, view.axes], view.high - view.low
            lines.append(ends.clip(view.low - margin, view.high + margin))
            levels.append(cell.depth)
    widths = np.maximum(1.7 * 0.74 ** np.array(levels), 0.35).tolist()
    canvas.add_collection(LineCollection(lines, colors="0.25", linewidths=widths, gid="splits"), autolim=False)


def _draw_query(canvas: "Axes", index: LocalIndex, view: View, marked: Floats, p: float, colours: Floats) -> Entries:
    """The ball is a contour of the engine's own distance, so it is right in every space."""
    grid = view.grid()
    points = index.space.to_tree(np.concatenate([marked, grid.reshape(-1, index.dimensions)]), "point")
    distances = build(points[:1], p=p, period=index.info.period).query(points)[0][:, 0]
    radius, field = distances[len(marked) - 1], distances[len(marked) :].reshape(grid.shape[:2])
    if field.min() < radius < field.max():
        across, up = (grid[:, :, axis] for axis in view.axes)
        canvas.contour(across, up, field, [radius], colors="black", linewidths=1.3).set_gid("ball")
    x, y = marked[:, view.axes].T
    canvas.scatter(x[1:], y[1:], s=34, c=colours, edgecolors="black", linewidths=0.9, zorder=3, gid="neighbours")
    ring = canvas.scatter([], [], s=34, c="white", edgecolors="black", linewidths=0.9)
    star = canvas.scatter(x[0], y[0], s=170, marker="*", c="black", edgecolors="white", linewidths=0.6, zorder=4)
    power = f", p={p:g}" if index.space.metric.flat else ""
    return [(star, "query"), (ring, f"{len(x) - 1} nearest{power}")]


def _frame(canvas: "Axes", index: LocalIndex, view: View, with_regions: bool, with_query: bool) -> None:
    info, (width, height) = index.info, view.high - view.low
    across, up = (shown(info.coords[axis]) for axis in view.axes)
    canvas.set_xlabel(across, **LITERAL)
    canvas.set_ylabel(up, **LITERAL)
    true_to_shape = info.scale is None and 1 / 4 < width / height < 4  # so that a circle looks like one
    canvas.set(xlim=view.extent[:2], ylim=view.extent[2:], aspect="equal" if true_to_shape else "auto")
    notes = []
    if len(view.rows) < len(index):
        notes.append(f"{len(view.rows):,} of {len(index):,} points")
    if view.zoomed:
        notes.append("around the query")
    if info.dimensions > 2:
        notes.append(f"projected onto 2 of {info.dimensions} dimensions")
    title = ", ".join(notes)
    if info.dimensions > 2 and (with_regions or with_query):
        sliced = " and ".join(["regions"] * with_regions + ["ball"] * with_query)
        title += f"\n{sliced}: a slice through the {'query' if with_query else 'median'}"
    canvas.set_title(title, loc="left", fontsize="medium")
