"""An index's arrays, mapped or in memory, and reading records from them."""

import mmap
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from kdstore.base.arrays import Array, Ints, all_between
from kdstore.base.column import Column
from kdstore.base.threads import for_spans
from kdstore.errors import DamagedIndexError
from kdstore.kernels.cells import gather_text, measure_text, records_to_rows
from kdstore.kernels.pack import gather_points
from kdstore.kernels.tree import Tree
from kdstore.storage.layout import CLASSES, Header, column_group


class MappedFile:
    """A read-only map. It is released with the last array that views it, so never under a running search."""

    def __init__(self, path: Path, descriptor: int, offsets: dict[str, int], opened: os.stat_result) -> None:
        self.path, self.offsets, self._opened = path, offsets, opened
        self.descriptor = os.dup(descriptor)
        weakref.finalize(self, os.close, self.descriptor)
        self.map = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
        self.map.madvise(mmap.MADV_RANDOM)  # a query reads a few scattered pages: reading ahead only evicts others

    def changed(self) -> bool:
        now = os.fstat(self.descriptor)
        return (now.st_size, now.st_mtime_ns) != (self._opened.st_size, self._opened.st_mtime_ns)


class Store:
    """A record is a point's position among the rows that were kept. Labels and columns lie in that order."""

    def __init__(self, header: Header, arrays: dict[str, Array], file: MappedFile | None = None) -> None:
        self.header, self.arrays, self.file = header, arrays, file
        self.groups = {name: column_group(number) for number, name in enumerate(header.info.columns)}
        self._axes = {name: axis for axis, name in enumerate(header.info.coords)}
        for array in arrays.values():
            array.flags.writeable = False  # as a map is, so that both use the same compiled kernels

    @property
    def tree(self) -> Tree:
        """As kernels take it, without a filter."""
        arrays, shape = self.arrays, self.header.shape
        return Tree(
            arrays["points"].ravel(),
            arrays["rows"],
            arrays["nodes/boxes"].ravel(),
            arrays["nodes/first_rows"].ravel(),
            np.empty(0, np.uint16),
            np.empty(0, np.uint8),
            np.array(shape.level_starts),
            shape.points,
            self.header.space.tree_dimensions,
            shape.leaf_size,
            shape.height,
        )

    def __reduce__(self) -> tuple[object, ...]:
        return Store, (self.header, self.arrays)

    def damaged(self, what: str) -> DamagedIndexError:
        return DamagedIndexError(f"{self.file.path if self.file else 'the index'} is damaged: {what}; build it again")

    @contextmanager
    def reading_ahead(self) -> Iterator[None]:
        """For work that touches much of the file."""
        if self.file:
            self.file.map.madvise(mmap.MADV_NORMAL)
        try:
            yield
        finally:
            if self.file:
                self.file.map.madvise(mmap.MADV_RANDOM)

    def to_rows(self, records: Ints, threads: int | None = 1) -> Ints:
        """Turn flat records into their rows, in place. A missing neighbour's becomes the row count."""
        if "source_rows" in self.arrays:
            convert = partial(records_to_rows, self.arrays["source_rows"], self.header.info.row_count, records)
            for_spans(convert, len(records), threads, 2**14)
        return records

    def records_of(self, rows: Ints) -> tuple[Ints, Array | None]:
        """Each row's record, and which rows have one (None where all do). The others get any record."""
        info = self.header.info
        if info.row_count == info.points:
            if all_between(rows, 0, info.points - 1):
                return rows, None
            return np.minimum(rows, info.points - 1), rows < info.points
        kept = self.arrays["source_rows"]
        records = np.minimum(kept.searchsorted(rows), info.points - 1)
        present = kept[records] == rows
        return records, None if present.all() else present

    def class_codes(self, records: Ints) -> Ints:
        codes = self.arrays["labels"][records].astype(np.int64)
        if not all_between(codes, -1, self.header.info.class_count - 1):
            raise self.damaged("/labels names a class that does not exist")
        return codes

    def classes(self, codes: Ints) -> Column:
        return self._gather(CLASSES, codes, None if all_between(codes, 0, 2**63) else codes >= 0)

    def coordinates(self, records: Ints) -> Array:
        """(n, dimensions) as they were given."""
        arrays = self.arrays
        if "originals" in arrays:
            return arrays["originals"][records].astype(np.float64, copy=False)
        found = np.empty((len(records), self.header.info.dimensions))
        shift = self.header.shape.locator_shift
        if not gather_points(arrays["points"], arrays["rows"], arrays["locator"], shift, np.array(records), found):
            raise self.damaged("/locator and /rows disagree")
        return found

    def columns(self, names: list[str], records: Ints, present: Array | None = None) -> dict[str, Column]:
        """Coordinates, the label or stored columns; null where not `present`."""
        info, axes, found = self.header.info, self._axes, {}
        points = None if axes.keys().isdisjoint(names) else self.coordinates(records)
        for name in names:
            if points is not None and name in axes:
                found[name] = Column("float", np.ascontiguousarray(points[:, axes[name]]), None, present)
            elif name == info.label:
                codes = self.class_codes(records)
                found[name] = self.classes(codes if present is None else np.where(present, codes, -1))
            else:
                found[name] = self._gather(self.groups[name], records, present)
        return found

    def _gather(self, group: str, places: Ints, valid: Array | None) -> Column:
        cells, values = self.header.cells[group], self.arrays[f"{group}/values"]
        if not cells.length:  # the classes of a shard in which no row has a label
            if cells.kind == "text":
                return Column("text", np.empty(0, np.uint8), np.zeros(len(places) + 1, np.int64), valid)
            return Column(cells.kind, np.zeros(len(places), values.dtype), None, valid)
        if cells.nullable:
            filled = self.arrays[f"{group}/valid"][places] != 0
            valid = filled if valid is None else valid & filled
        if cells.kind != "text":
            return Column(cells.kind, values[places], None, valid)
        places = places.copy() if valid is None else np.where(valid, places, -1)
        starts, offsets = np.empty(len(places), np.int64), np.empty(len(places) + 1, np.int64)
        if not measure_text(self.arrays[f"{group}/offsets"], len(values), places, starts, offsets):
            raise self.damaged(f"/{group}/offsets is out of order")
        column = Column("text", np.empty(offsets[-1], np.uint8), offsets, valid)
        if not gather_text(values, starts, offsets, column.values):
            try:
                column.to_arrow().validate(full=True)
            except ValueError:
                raise self.damaged(f"/{group}/values is not UTF-8") from None
        return column
