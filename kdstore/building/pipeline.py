"""The steps of a build: read, lay out, write the records, write the tree, seal."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from kdstore.base.arrays import Array, spans
from kdstore.base.atomic import Draft, storage_errors
from kdstore.base.limits import MAX_FILE_POINTS
from kdstore.base.progress import Meter, Progress
from kdstore.building.budget import Budget, memory_bytes
from kdstore.building.keys import check_key_cells, refuse_repeated_keys
from kdstore.building.recipe import Recipe
from kdstore.building.records import Records
from kdstore.building.slots import SlotStore, slot_bytes
from kdstore.building.spool import Spool
from kdstore.building.statistics import Statistics
from kdstore.building.tree import TreeWriter, smallest_subtree
from kdstore.errors import DataError, LimitError, PointError, UsageError
from kdstore.interface.info import IndexInfo
from kdstore.interface.source import Source
from kdstore.spaces.metrics import METRICS
from kdstore.spaces.ranges import Magnitude, check_coordinates
from kdstore.storage.disk import require_space
from kdstore.storage.layout import CLASSES, Header, column_group
from kdstore.storage.reader import read_store
from kdstore.storage.sink import FileSink, MemorySink, Sink, index_draft
from kdstore.storage.store import Store

SKETCHED_FROM = 128  # dimensions


def build_store(
    source: Source,
    recipe: Recipe,
    path: str | os.PathLike[str] | None = None,
    memory: Any = None,
    progress: Progress | None = None,
) -> Store:
    with ExitStack() as files:
        if path is None:
            if memory is not None:
                raise UsageError("memory limits a build to a file; give a path too")
            sink = _Build(source, recipe, Budget(), files, progress).run(MemorySink)
            assert isinstance(sink, MemorySink)
            store = Store(sink.seal(recipe.threads), sink.arrays)
        else:
            size = memory_bytes(memory)
            store = _build_in(
                files.enter_context(index_draft(path, source.confirm)), path, source, recipe, size, progress
            )
        if not recipe.part:
            refuse_repeated_keys(source, [store])
        return store


def build_nameless(source: Source, recipe: Recipe, folder: Path, memory: Any) -> Store:
    """In a file that lasts only as long as its map."""
    budget, name = Budget(memory_bytes(memory), folder), folder / "a scratch file"
    with storage_errors(f"write in {folder}"), budget.scratch_file() as file:
        return _build_in(Draft(name, cast(BinaryIO, file)), name, source, recipe, budget.total, None)


def _build_in(
    draft: Draft, path: str | os.PathLike[str], source: Source, recipe: Recipe, memory: int, progress: Progress | None
) -> Store:
    with ExitStack() as files:
        build = _Build(source, recipe, Budget(memory, draft.path.parent), files, progress)
        sink = build.run(partial(FileSink, draft=draft))
    Meter(progress, "syncing", None)
    sink.seal(recipe.threads)
    return read_store(draft.file, path)  # a racing build may replace the path at once


def check_points(source: Source, points: Array, row_of: Callable[[int], int]) -> None:
    """Refuse a bad point of the source's current batch, and say where it stands."""
    try:
        check_coordinates(points, "point", METRICS[source.metric])
    except PointError as error:
        row = int(row_of(error.row))
        place = source.place(row)
        raise (DataError(f"{place}: {error.at(row)}") if place else error.at(row)) from None


def check_filled(count: int, label: str | None = None) -> None:
    """Refuse an index without points or, given the label's name, one without classes."""
    if not count and label is None:
        raise DataError("there are no points to index")
    if not count:
        raise DataError(f"the label column {label!r} is empty; choose another, or give `label='none'`")


class _Build:
    def __init__(
        self, source: Source, recipe: Recipe, budget: Budget, files: ExitStack, progress: Progress | None
    ) -> None:
        self.source, self.recipe, self.budget, self.files, self.progress = source, recipe, budget, files, progress
        self.space = space = recipe.space
        self.records = Records(source, Spool(budget, files))
        # Other spaces hold the given points and the mapped ones at once.
        self.per_point = slot_bytes(space.dimensions, source.dtype)
        self.per_point += 0 if space.plain else slot_bytes(space.tree_dimensions, "f8")
        split_bytes = 20 / recipe.leaf_size
        self.limit = max(int(budget.points / (self.per_point + split_bytes)), smallest_subtree(recipe.leaf_size))

    def run(self, new_sink: Callable[[Header], Sink]) -> Sink:
        expected = self.source.expected_rows or 0
        if self.budget.folder is not None:
            scratch = self.per_point if expected > self.limit else 0
            require_space(self.budget.folder, expected * (self.per_point + scratch))
        points = SlotStore(self.space.dimensions, self.source.dtype, self.limit, expected, self.budget, self.files)
        self._read(points)
        sink = new_sink(self._header(points.count))
        self.records.write(sink)
        TreeWriter(
            sink, points if self.space.plain else self._mapped(points, sink), self.recipe.threads, self.progress
        ).write()
        return sink

    def _read(self, points: SlotStore) -> None:
        space, meter = self.space, Meter(self.progress, "reading", self.source.expected_rows)
        statistics = Statistics(space.dimensions) if space.scale and space.centre is None else None
        magnitude = Magnitude()
        for batch in self.source.batches():
            if points.count + len(batch.points) > MAX_FILE_POINTS:
                raise LimitError(f"one file holds up to {MAX_FILE_POINTS:,} points; use `shards=`")
            if not len(batch.points):
                continue
            if not points.append(batch.points, self.recipe.threads) or not space.metric.flat:
                check_points(self.source, batch.points, partial(self.records.row_in, batch))
            if self.source.key is not None:
                check_key_cells(self.source, batch.cells[self.source.key], partial(self.records.row_in, batch))
            if statistics:
                statistics.add(batch.points)
            magnitude.see(batch.points)
            self.records.add(batch)
            meter.advance(len(batch.points))
        check_filled(points.count)
        if not self.recipe.part:  # the whole set has been checked
            magnitude.refuse_if_tiny()
        if statistics:
            self.space = statistics.fit(space, self.source.dtype)

    def _header(self, count: int) -> Header:
        source, recipe, cells = self.source, self.recipe, self.records.settle(count, self.budget.cells)
        info = IndexInfo(
            version="",
            points=count,
            row_count=source.row_count,
            coords=source.coords,
            dtype=source.dtype,
            metric=self.space.metric.name,
            p=recipe.p,
            period=self.space.period,
            scale=self.space.scale,
            split=recipe.split,
            leaf_size=recipe.leaf_size,
            columns={name: cells[column_group(number)].kind for number, name in enumerate(source.columns)},
            layout=source.layout,
            named=source.named,
            angle_unit=source.angle_unit,
            key=source.key,
            k=recipe.k,
            weights=recipe.weights,
            ties=recipe.ties,
            classes_as_text=source.classes_as_text,
            built_at=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            built_from=source.built_from,
            updated_from=source.updated_from,
        )
        if source.label is not None:
            if not recipe.part:
                check_filled(cells[CLASSES].length, source.label)
            info = replace(info, label=source.label, label_kind=cells[CLASSES].kind, class_count=cells[CLASSES].length)
        sketched = self.space.tree_dimensions >= SKETCHED_FROM and recipe.p == 2 and self.space.period is None
        return Header(info, self.space, cells, sketched)

    def _mapped(self, given: SlotStore, sink: Sink) -> SlotStore:
        """Write what keeps the points as they were given, and return them in tree space."""
        mapped = SlotStore(self.space.tree_dimensions, "f8", self.limit, given.count, self.budget, self.files)
        meter = Meter(self.progress, "mapping", given.count)
        for start, stop in spans(given.count, given.piece):
            values: Array = given.empty(stop - start)
            given.read(start, values)
            points = np.ascontiguousarray(values[:, : given.dimensions])
            if sink.header.holds_lengths:
                sink.write("lengths", start, np.sqrt(np.square(points, dtype=np.float64).sum(axis=1)))
            else:
                sink.write("originals", start, points)
            mapped.append(self.space.to_tree(points, "point"), 1)
            meter.advance(stop - start)
        given.release()
        return mapped
