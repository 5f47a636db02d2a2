"""Turning the first thing that stops a build into one error that asks everything.

Each check knows only its own question and the options that answer it. Here every answer is tried on the start of the
input, which brings up the next question or none. So each choice that is offered is complete, and is known to work.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from kdstore.base.arrays import Array
from kdstore.base.text import counted
from kdstore.errors import AmbiguousInputError, Choice, DataError, KdstoreError, UsageError
from kdstore.spaces.metrics import METRICS
from kdstore.spaces.ranges import wrong_cells, wrong_points
from kdstore.tables.angles import AngleRange
from kdstore.tables.names import spelled
from kdstore.tables.opening import can_reopen, open_table
from kdstore.tables.options import ReadOptions, RoleOptions, split_options, with_part
from kdstore.tables.plan import Plan, make_plan
from kdstore.tables.points import PointReader, Points, sentence
from kdstore.tables.positions import AS_PLAIN
from kdstore.tables.table import Chunk, Table

PREVIEW_CHUNKS = 24  # about 100 MB of text
_MOST_CHOICES = 6
_MANY_MISFITS = 10  # lines; more, if over a tenth of all, mean that the layout was misread
_FEW_GAPS = 0.1  # as a share of the rows: with more, dropping a guessed column is likelier than dropping the rows


def gather_questions(
    error: KdstoreError, inputs: list[Any], keywords: dict[str, Any], unread: Table | None
) -> KdstoreError:
    """The error to raise in place of one that offers choices. `unread` is the first input, if it is open and unused."""
    trials = _Trials(inputs, keywords, unread)
    error = trials.failure_of({}) or error  # the same error, but one about bad rows now has their count
    paths = list(islice(trials.paths(error, {}, [error]), _MOST_CHOICES))
    met = paths[0][1] if paths else [error, *trials.dead_ends[:1]]
    causes = [cause for each in met for cause in each.causes]
    # No choice may drop rows without saying how many.
    counts = {errors[-1].causes[0]: choice for choice, errors in reversed(paths) if "skip_bad_rows" in choice}
    for cause, choice in reversed(counts.items()):
        if cause not in causes and (
            others := [f"`{name}={choice[name]!r}`" for name in choice if name != "skip_bad_rows"]
        ):
            causes.append(f"With {' '.join(others)}: {cause}")
    kind = AmbiguousInputError if any(isinstance(each, UsageError) for each in met) else DataError
    return (type(error) if len(met) == 1 else kind)(*causes).offering(*(choice for choice, _ in paths))


@dataclass
class _Preview:
    """The first chunks of the inputs, kept so that several plans can be tried on them."""

    tables: list[tuple[Table, list[Chunk]]] = field(default_factory=list)
    is_whole: bool = True

    def replay(self) -> Iterator[Table]:
        for table, chunks in self.tables:
            again = copy(table)
            again.chunks = iter(chunks)
            yield again


class _Trials:
    def __init__(self, inputs: list[Any], keywords: dict[str, Any], unread: Table | None) -> None:
        self._inputs, self._keywords, self._unread = inputs, keywords, unread
        self._previews: dict[Any, _Preview | KdstoreError | None] = {}
        self.dead_ends: list[KdstoreError] = []

    def paths(
        self, error: KdstoreError, chosen: Choice, met: list[KdstoreError]
    ) -> Iterator[tuple[Choice, list[KdstoreError]]]:
        """Each complete choice that answers an error, with the errors that it gets past."""
        for answer in error.choices:
            if answer.items() <= chosen.items() or answer.items() <= self._keywords.items():
                continue
            further = self.failure_of(chosen | answer)
            if further is None:
                yield chosen | answer, met
            elif further.choices and len(met) < _MOST_CHOICES:
                yield from self.paths(further, chosen | answer, [*met, further])
            else:
                self.dead_ends.append(further)

    def failure_of(self, choice: Choice) -> KdstoreError | None:
        """What stops a build with these further options, as far as the preview shows."""
        keywords = self._keywords | choice
        inputs = with_part(self._inputs, keywords.pop("data")) if "data" in keywords else self._inputs
        roles, reading = split_options(keywords)
        # The decimal mark and the angles' unit apply only after the table has been read.
        key = choice.get("data"), replace(reading, decimal=None, angle_unit=None)
        if key not in self._previews:
            try:
                self._previews[key] = self._read(inputs, reading)
            except KdstoreError as error:
                self._previews[key] = error
        preview = self._previews[key]
        if not isinstance(preview, _Preview):
            return preview
        try:
            _try_build(preview, roles, reading)
        except KdstoreError as error:
            return error
        return None

    def _read(self, inputs: list[Any], reading: ReadOptions) -> _Preview | None:
        """None if the first input is a pipe that has been read already."""
        preview, room = _Preview(), PREVIEW_CHUNKS
        for item in inputs:
            if not room or not (self._unread or can_reopen(item)):
                preview.is_whole = False
                break
            with ExitStack() as stack:
                table, self._unread = self._unread or stack.enter_context(open_table(item, reading)), None
                chunks = list(islice(table.chunks, room))
            if chunks:
                preview.tables.append((table, chunks))
            room -= len(chunks)
        preview.is_whole &= room > 0
        return preview if preview.tables else None


def _try_build(preview: _Preview, roles: RoleOptions, reading: ReadOptions) -> None:
    plan = make_plan(preview.tables[0][0], roles)
    sphere = METRICS[plan.position.metric].sphere
    bad_rows, angles = _BadRows(plan, reading), AngleRange(sphere) if sphere else None
    for unarranged in preview.replay():
        table, places = plan.arrange(unarranged)
        reader = plan.reader(table, places, reading, angles)
        for chunk in table.chunks:
            bad_rows.see(reader, reader.read(chunk))
    if angles and preview.is_whole:
        angles.refuse_doubt(preview.tables[0][0].name)
    if bad_rows.count and (not roles.skip_bad_rows or bad_rows.count == bad_rows.rows):
        raise bad_rows.error(preview.is_whole)


class _BadRows:
    """Counts a plan's bad rows, and tells whether the rows are at fault or the choice of columns is."""

    def __init__(self, plan: Plan, reading: ReadOptions) -> None:
        self._plan, self._reading = plan, reading
        self.rows = self.count = 0
        self._first, self._other_reading = "", list[Choice]()
        self._lacking = 0  # rows that have an empty coordinate, as opposed to a wrong one
        self._out_of_range = self._out_of_range_if_swapped = self._far_out_of_range = 0
        self._misfits, self._first_misfit = 0, ""  # lines that do not split into the header's cells
        self._misread = 0  # rows with a number that another decimal mark would read
        self._gaps: Array = np.zeros(len(plan.position.coords), np.int64)  # bad cells in otherwise good rows

    def see(self, reader: PointReader, points: Points) -> None:
        bad = reader.bad_rows(points)
        if reader.metric.sphere:
            known = points.values[np.isfinite(points.values).all(axis=1)]
            self._out_of_range += wrong_points(known, reader.metric).sum()
            self._out_of_range_if_swapped += wrong_points(known[:, ::-1], reader.metric).sum()
            self._far_out_of_range += (np.abs(known) > 360).any(axis=1).sum()
        if bad.any():
            if not self._first:
                self._first = reader.problem(points, int(bad.argmax()))
                if bad[0] and not self.rows and not reader.table.named and reader.table.declared.delimiter:
                    self._other_reading = [{"skip_lines": int(points.chunk.lines[0])}]
            if (
                reader.table.declared.delimiter
                and (misfits := points.chunk.faults)
                and not self._plan.position.geometry
            ):
                self._misfits += len(misfits)
                self._first_misfit = self._first_misfit or reader.problem(points, min(misfits))
            self._look_at_cells(reader, points, bad)
        self.rows += len(bad)
        self.count += int(bad.sum())

    def error(self, is_whole: bool) -> DataError:
        rows = counted(self.rows, "row")
        extent = f"{self.count:,} of the {rows if is_whole else f'first {rows}'}"
        total = f"In all, {extent} {'is' if self.count == 1 else 'are'} bad."
        if self._misfits > max(_MANY_MISFITS, _FEW_GAPS * self.rows):
            fix = "With so many, the cells may hold the separator; quote them, or give `delimiter=`."
            return DataError(f"{sentence(self._first_misfit)} {total} {fix}")
        return DataError(f"{sentence(self._first)} {total}").offering(*self._choices())

    def _look_at_cells(self, reader: PointReader, points: Points, bad: Array) -> None:
        sound = np.ones(len(bad), bool)
        sound[list(points.faults)] = False
        wrong = wrong_cells(points.values) & sound[:, None]
        self._gaps += wrong[2 * wrong.sum(axis=1) <= wrong.shape[1]].sum(axis=0)
        if points.chunk.is_matrix:
            self._lacking += bad.sum()
            return
        from kdstore.base.arrow import is_text, matches, to_flags
        from kdstore.tables.cells import NUMBER_LIKE, missing_cells

        lacking, misread = np.zeros(len(bad), bool), np.zeros(len(bad), bool)
        for axis in np.flatnonzero(wrong.any(axis=0)):
            cells = points.chunk.columns[reader.coords[axis]]
            lacking |= wrong[:, axis] & missing_cells(cells)
            if is_text(cells):
                misread |= np.isnan(points.values[:, axis]) & to_flags(matches(cells, NUMBER_LIKE))
        self._lacking += lacking.sum()
        self._misread += misread.sum()
        if misread.any() and self._reading.decimal is None:
            self._other_reading = [{"decimal": points.decimal}]

    def _choices(self) -> list[Choice]:
        position, layout = self._plan.position, self._plan.layout

        def coords(columns: Any) -> Choice:
            return {"coords": spelled(layout.names, list(columns), layout.named)}

        if self._misread and self._reading.decimal is None:
            return self._other_reading
        if self._out_of_range and not self._out_of_range_if_swapped:
            return [] if position.geometry else [coords(position.coords[::-1]) | {"metric": position.metric}]
        if 2 * self._far_out_of_range > self.rows:  # metres that are called degrees, or degrees taken for hours
            return [{"angle_unit": "degrees"}, AS_PLAIN]
        skip: list[Choice] = [{"skip_bad_rows": True}, *self._other_reading]
        if self.count == self.rows or (self.count > 1 and 2 * (self.count - self._lacking) > self.rows):
            skip = []
        whole = [column for column, gaps in zip(position.coords, self._gaps, strict=True) if not gaps]
        some_are_whole = 0 < len(whole) < len(position.coords)
        if some_are_whole and 2 * self.count > self.rows and (position.basis == "numbers" or len(whole) >= 2):
            return [coords(whole)]
        if position.basis != "numbers" or not some_are_whole:
            return skip
        is_few = self.count <= max(1, _FEW_GAPS * self.rows)
        return [*skip, coords(whole)] if is_few else [coords(whole), *skip]
