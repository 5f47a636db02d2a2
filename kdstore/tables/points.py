"""A table's coordinates as numbers, chunk by chunk, with its bad rows refused or left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdstore.base.arrays import Array, Ints
from kdstore.base.limits import LARGEST_COORDINATE
from kdstore.errors import DataError
from kdstore.spaces.metrics import METRICS
from kdstore.spaces.ranges import problem_with, wrong_cells, wrong_points
from kdstore.tables.angles import AngleRange, factors_of, stated_factor
from kdstore.tables.options import ReadOptions
from kdstore.tables.table import Chunk, Faults, Table


@dataclass
class Skipped:
    """The rows that `skip_bad_rows` left out."""

    count: int = 0
    first: str = ""  # what was wrong with the first


@dataclass(frozen=True)
class Points:
    """One chunk's coordinates."""

    chunk: Chunk
    values: Array  # (rows, dimensions), with NaN for a cell that is no number; angles are in degrees
    faults: Faults  # the rows that are bad whatever their values
    decimal: str = "."


class PointReader:
    """Reads the chunks of one table, in order. Builds and queries both use it, so both follow the same rules."""

    def __init__(
        self,
        table: Table,
        coords: Sequence[int],
        metric: str,
        options: ReadOptions,
        angles: AngleRange | None,
        also_used: Sequence[int] = (),
    ) -> None:
        """`angles` is shown every angle that is taken for degrees only because nothing says otherwise."""
        self.table, self.coords, self.metric, self._options = table, list(coords), METRICS[metric], options
        self._used, self._angles = {*coords, *also_used}, None
        self.factors: list[float | None] = [None] * len(coords)  # degrees per unit, where that is known
        if options.angle_unit:
            self.factors = list(factors_of(options.angle_unit, self.metric))
        elif (sphere := self.metric.sphere) and not table.declared.is_array:
            self.factors = [stated_factor(table, *pair) for pair in zip(coords, sphere.angles, strict=True)]
            self._angles = angles if self.factors[sphere.around] is None else None
        if not table.declared.is_array:  # which is read without Arrow
            from kdstore.tables.decimals import DecimalMark
            from kdstore.tables.totals import Totals

            self._decimal = DecimalMark(table, options.decimal, are_angles=self.metric.sphere is not None)
            self._totals = Totals(len(coords))

    def read(self, chunk: Chunk) -> Points:
        if chunk.is_matrix:
            whole = self.coords == list(range(len(chunk.columns)))
            return Points(chunk, self._in_degrees(chunk.columns.T if whole else chunk.columns[self.coords].T), {})
        decimal = self._decimal.of(chunk, self.coords)
        values = np.array([self._numbers(chunk.columns[column], decimal) for column in self.coords]).T
        faults = self._totals.closing_row(chunk, values, decimal) if self.table.declared.delimiter else {}
        for column in self._used & chunk.column_faults.keys():
            faults |= chunk.column_faults[column]
        values = self._in_degrees(values)
        if self.metric.sphere:
            self._read_sexagesimal(chunk, values)
        if self._angles:
            self._angles.see(np.delete(values, list(faults), axis=0) if faults else values)
        return Points(chunk, values, faults | chunk.faults, decimal)

    def bad_rows(self, points: Points) -> Array:
        bad = wrong_points(points.values, self.metric)
        bad[list(points.faults)] = True
        return bad

    def good_rows(self, points: Points, skipped: Skipped | None) -> Ints | None:
        """The positions to keep, or None for all. A bad row is counted in `skipped`; without that, it is an error."""
        bad = self.bad_rows(points)
        if not bad.any():
            return None
        problem = self.problem(points, int(bad.argmax()))
        if skipped is None:
            raise DataError(sentence(problem)).offering({"skip_bad_rows": True})
        skipped.first = skipped.first or problem
        skipped.count += int(bad.sum())
        return np.flatnonzero(~bad)

    def problem(self, points: Points, position: int) -> str:
        """Where a bad row stands, and what is wrong with it."""
        chunk, point = points.chunk, points.values[position]
        if position in points.faults:
            return chunk.place(position) + points.faults[position]
        wrong = wrong_cells(point[np.newaxis])[0]
        if not wrong.any():
            return chunk.place(position) + problem_with(point, self.metric)
        column = self.coords[axis := int(wrong.argmax())]
        cell = chunk.columns[column][position]
        cell = cell.item() if chunk.is_matrix else cell.as_py()
        if np.isfinite(point[axis]):
            what = f"{cell!r:.60} is outside -{LARGEST_COORDINATE:g} to {LARGEST_COORDINATE:g}"
        elif cell is None or not str(cell).strip():
            what = "the cell is empty"
        else:
            what = f"{cell!r:.60} is not a finite number"
            if isinstance(cell, str) and {*cell} & {*",."} and any(map(str.isdigit, cell)):
                what += f" with {points.decimal!r} for decimals; only `decimal=` allows separators between thousands"
        return f"{chunk.place(position)}, column {column + 1} ({self.table.names[column]!r}): {what}"

    def _numbers(self, cells: Any, decimal: str) -> Array:
        from kdstore.tables.cells import numbers_of

        if cells.type == "bool" and not self.table.declared.booleans_are_numbers:
            return np.full(len(cells), np.nan)
        return numbers_of(cells, decimal, grouped=self._options.decimal is not None)

    def _in_degrees(self, values: Array) -> Array:
        factors = [factor or 1.0 for factor in self.factors]
        return values if set(factors) == {1.0} else values * np.array(factors)

    def _read_sexagesimal(self, chunk: Chunk, values: Array) -> None:
        """Fill in the cells that were no plain numbers."""
        from kdstore.base.arrow import from_numpy, is_text
        from kdstore.tables.sexagesimal import sexagesimal_degrees

        assert self.metric.sphere
        for axis, (column, angle) in enumerate(zip(self.coords, self.metric.sphere.angles, strict=True)):
            unread = np.flatnonzero(np.isnan(values[:, axis]))
            if len(unread) and is_text(cells := chunk.columns[column]):
                in_hours = angle.in_hours and self._options.angle_unit != "degrees"
                values[unread, axis] = degrees = sexagesimal_degrees(cells.take(from_numpy(unread)), in_hours)
                if axis == self.metric.sphere.around and np.isfinite(degrees).any():  # such cells carry their unit
                    self._angles = None


def sentence(problem: str) -> str:
    return problem if problem.endswith("?") else f"{problem}."
