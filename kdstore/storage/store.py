"""An index's arrays, mapped or in memory, and reading records from them."""

import mmap
import os
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from kdstore.base.allowance import bytes_left, spend
from kdstore.base.arrays import BOOL, BYTE, INT64, Array, Floats, Ints, all_between
from kdstore.base.column import DTYPES, Column
from kdstore.base.threads import for_spans
from kdstore.errors import DamagedIndexError
from kdstore.kernels.cells import records_to_rows
from kdstore.kernels.columns import (
    BAD_CODE,
    BAD_TEXT,
    HAS_NULLS,
    NO_ROOM,
    find_records,
    gather_codes,
    gather_numbers,
    gather_texts,
)
from kdstore.kernels.jit import entry_for
from kdstore.kernels.memory import span_of
from kdstore.kernels.pack import gather_points
from kdstore.kernels.tree import handle_type
from kdstore.storage.columns import describe_columns
from kdstore.storage.layout import CLASSES, Header, column_group

_FIRST_ROWS = 2**14
_SPARE_BYTES = 256  # so that a few cells of text seldom need a second try
_NO_SUCH_CLASS = "/labels names a class that does not exist"
_RECORDS_TO_ROWS, _FIND_RECORDS = entry_for(records_to_rows), entry_for(find_records)
_GATHER_CODES, _GATHER_TEXTS = entry_for(gather_codes), entry_for(gather_texts)
_DTYPES = {kind: np.dtype(name) for kind, name in DTYPES.items()}
_GATHER_NUMBERS = {kind: entry_for(gather_numbers, kind) for kind in DTYPES}

Stamp = tuple[int, int]  # a file's size, and when it was last written
GONE: Stamp = (-1, -1)


class MappedFile:
    """A read-only map. It is released with the last array that views it, so never under a running search."""

    _open: ClassVar["weakref.WeakValueDictionary[int, MappedFile]"] = weakref.WeakValueDictionary()

    def __init__(self, path: Path, descriptor: int, offsets: dict[str, int], opened: os.stat_result) -> None:
        self.path, self.offsets = path, offsets
        self.trusted: Stamp = opened.st_size, opened.st_mtime_ns  # its stamp while it is as it was written
        self.descriptor = os.dup(descriptor)
        weakref.finalize(self, os.close, self.descriptor)
        self.map = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
        self.map.madvise(mmap.MADV_RANDOM)  # a query reads a few scattered pages: reading ahead only evicts others
        self._open[self.descriptor] = self

    @classmethod
    def all_open(cls) -> list["MappedFile"]:
        return [file for reference in cls._open.valuerefs() if (file := reference())]

    def stamp(self) -> Stamp:
        try:
            now = os.fstat(self.descriptor)
        except OSError:  # on NFS, once another machine has replaced the file
            return GONE
        return now.st_size, now.st_mtime_ns

    def changed(self) -> bool:
        return self.stamp() != self.trusted

    def release_pages(self) -> None:
        """They stay in the system's cache, but no longer count as this process's memory."""
        self.map.madvise(mmap.MADV_DONTNEED)


class Store:
    """A record is a point's position among the rows that were kept. Labels and columns lie in that order."""

    def __init__(self, header: Header, arrays: dict[str, Array], file: MappedFile | None = None) -> None:
        self.header, self.arrays, self.file = header, arrays, file
        self.groups = {name: column_group(number) for number, name in enumerate(header.info.columns)}
        self._axes = {name: axis for axis, name in enumerate(header.info.coords)}
        self.numbers = {name: number for number, name in enumerate(header.info.kinds)}  # in `columns`
        self._source_rows = arrays.get("source_rows")
        self._level_starts = np.array(header.shape.level_starts)
        self.described, self._readers = describe_columns(header, arrays, self.groups)
        self.handle = self._new_handle()
        for array in arrays.values():
            array.setflags(write=False)  # as a map is

    def _new_handle(self) -> Array:
        """The tree as kernels take it, without a filter's bitmaps. It is valid while this store lives."""
        arrays, shape = self.arrays, self.header.shape
        tree = arrays["points"], arrays["rows"], arrays["nodes/boxes"], arrays["nodes/first_rows"]
        spans = map(span_of, (*tree, None, None, self._level_starts, self.described))
        sizes = shape.points, self.header.space.tree_dimensions, shape.leaf_size, shape.height
        return np.array([(*spans, *sizes, 0)], handle_type(arrays["points"].dtype))

    @cached_property
    def extent(self) -> tuple[Floats, Floats]:
        """The box around all points, in tree space."""
        root = self.arrays["nodes/boxes"][-1].astype(np.float64, copy=False)
        return np.minimum.reduce(root[:, 0], 1), np.maximum.reduce(root[:, 1], 1)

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

    def release_pages(self) -> None:
        if self.file:
            self.file.release_pages()

    def text_of(self, name: str) -> Array:
        """The bytes of all of a text column's cells, or of the label's classes."""
        return self.arrays[f"{self.groups.get(name, CLASSES)}/values"]

    def to_rows(self, records: Ints, threads: int | None = 1) -> Ints:
        """Turn records into their rows, in place. A missing neighbour's becomes the row count."""
        if self._source_rows is not None:
            convert = partial(_RECORDS_TO_ROWS.call, self._source_rows, self.header.info.row_count, records.ravel())
            for_spans(convert, records.size, threads, _FIRST_ROWS)
        return records

    def records_of(self, rows: Ints) -> Ints:
        """Of flat rows. One that has no point gets a number that is no record, which the readers below take as null."""
        rows = np.ascontiguousarray(rows, INT64)
        if self._source_rows is None:
            return rows
        records = np.empty(len(rows), INT64)
        _FIND_RECORDS.call(self._source_rows, rows, records)
        return records

    def present(self, records: Ints) -> Array | None:
        """Which of some numbers are records; None if all are."""
        points = self.header.info.points
        return None if all_between(records, 0, points - 1) else (records >= 0) & (records < points)

    def class_codes(self, records: Ints) -> Ints:
        """-1 for a record without a label."""
        codes = np.empty(len(records), INT64)
        if _GATHER_CODES.call(self.described, len(self._axes), records, codes) & BAD_CODE:
            raise self.damaged(_NO_SUCH_CLASS)
        return codes

    def classes(self, codes: Ints) -> Column:
        return self.gather(len(self.numbers), np.ascontiguousarray(codes, INT64))

    def coordinates(self, records: Ints) -> Array:
        """(n, dimensions) as they were given, with any point for a number that is no record."""
        arrays = self.arrays
        if "originals" in arrays:
            return arrays["originals"].take(records, axis=0, mode="clip").astype(np.float64, copy=False)
        found, shift = np.empty((len(records), len(self._axes))), self.header.shape.locator_shift
        gather = entry_for(gather_points, arrays["points"].dtype)
        if not gather.call(arrays["points"], arrays["rows"], arrays["locator"], shift, records, found):
            raise self.damaged("/locator and /rows disagree")
        return self.as_given(found, records).astype(np.float64, copy=False)

    def as_given(self, points: Array, records: Array) -> Array:
        """Some records' points from the tree, in an index without originals."""
        if not self.header.holds_lengths:
            return points
        with np.errstate(all="ignore"):  # only a damaged length overflows
            return (points * self.arrays["lengths"].take(records, mode="clip")[:, None]).astype(np.float32)

    def columns(self, names: Iterable[str], records: Ints) -> dict[str, Column]:
        """Coordinates, the label or stored columns."""
        found, points, present = {}, None, None
        for name in names:
            if name not in self._axes:
                found[name] = self.gather(self.numbers[name], records)
                continue
            if points is None:
                points, present = self.coordinates(records), self.present(records)
            found[name] = Column("float", np.ascontiguousarray(points[:, self._axes[name]]), None, present)
        return found

    def gather(self, number: int, records: Ints) -> Column:
        group, kind, nullable, typical_bytes = self._readers[number]
        count, offsets = len(records), None
        valid = np.empty(count, BOOL)
        if kind != "text":
            values = np.empty(count, _DTYPES[kind])
            met = _GATHER_NUMBERS[kind].call(self.described, number, records, values, valid)
        else:
            room = min(count * typical_bytes + _SPARE_BYTES, bytes_left())
            values, offsets = np.empty(room, BYTE), np.empty(count + 1, INT64)
            met = _GATHER_TEXTS.call(self.described, number, records, values, offsets, valid)
            spend(size := offsets.item(-1))
            if met & NO_ROOM and not met & (BAD_CODE | BAD_TEXT):
                values = np.empty(size, BYTE)
                met = _GATHER_TEXTS.call(self.described, number, records, values, offsets, valid)
            values = values[: offsets.item(-1)]
        if met > HAS_NULLS:
            self._check(met, group, values)
        return Column(kind, values, offsets, valid if nullable or met & HAS_NULLS else None)

    def _check(self, met: int, group: str, text: Array) -> None:
        if met & BAD_CODE:
            raise self.damaged(_NO_SUCH_CLASS)
        if met & (BAD_TEXT | NO_ROOM):
            raise self.damaged(f"/{group}/offsets is out of order")
        try:
            str(text.data, "utf-8")
        except UnicodeDecodeError:
            raise self.damaged(f"/{group}/values is not UTF-8") from None
