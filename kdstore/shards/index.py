"""A folder of shards, as one index."""

import os
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints, offsets_of, spans
from kdstore.base.column import Column
from kdstore.base.limits import PIECE_HITS
from kdstore.base.progress import Progress
from kdstore.errors import StorageError, UsageError
from kdstore.interface.filters import each_condition
from kdstore.interface.periods import Period
from kdstore.interface.search import Search
from kdstore.kernels.batch import Wanted
from kdstore.kernels.cells import rearrange_text
from kdstore.search.local import LocalIndex, expect_version
from kdstore.shards.classes import class_starts
from kdstore.shards.executor import Executor
from kdstore.shards.folder import hold
from kdstore.shards.manifest import Manifest, read_manifest
from kdstore.shards.places import Places
from kdstore.shards.router import Router
from kdstore.shards.scheduling import executor_for
from kdstore.shards.shard import Shard, open_member
from kdstore.storage.keys import Keys
from kdstore.storage.store import MappedFile, Store
from kdstore.storage.verify import check_checksums, check_structure

BOX_ROWS = 2**26  # held at once, over all shards


class _Files:
    """All that is mapped, in one object for `close` to let go of."""

    def __init__(self, folder: Path, manifest: Manifest, executor: Executor) -> None:
        self.shards = [Shard.opened(folder / manifest.shard_name(n), each) for n, each in enumerate(manifest.shards)]
        self.stores = [shard.index.store for shard in self.shards]
        self.classes = open_member(folder / manifest.classes_name, manifest.classes).store if manifest.classes else None
        self.class_starts = class_starts(self.shards)
        self.places = Places(folder / manifest.places_name, self.shards)
        self.keys = Keys(self.stores)
        self.router = Router(self.shards, executor)
        self.indexes = self.stores if self.classes is None else [*self.stores, self.classes]
        self.mapped = [self.places.file, *(store.file for store in self.indexes if store.file)]


class ShardSet(LocalIndex):
    """Searches run wherever the executor does. Stored values and boxes are read through this process's maps."""

    def __init__(self, folder: Path, manifest: Manifest, executor: Executor) -> None:
        self.folder, self._build, self._resources = folder, manifest.build, ExitStack()
        self._files: _Files | None = _Files(folder, manifest, executor)
        files, first = self._files, self._files.stores[0]
        info = replace(
            first.header.info,
            version=manifest.version,
            points=sum(store.header.info.points for store in files.stores),
            class_count=files.classes.header.info.class_count if files.classes else 0,
            shards=len(files.shards),
        )
        super().__init__(info, first.header.space)
        self._nullable = {
            name for store in files.stores for name, group in store.groups.items() if store.header.cells[group].nullable
        }
        self._resources.callback(executor.close)
        weakref.finalize(self, self._resources.close).atexit = False  # Dask closes its own clients then
        if executor.remote:  # a map outlives its file's name, but a worker that joins later needs the name
            hold(folder, manifest.build, self._resources)

    @property
    def files(self) -> _Files:
        if self._files is None:
            raise UsageError("the index is closed")
        return self._files

    @property
    def extent(self) -> tuple[Floats, Floats]:
        """The box around all points, in tree space."""
        boxes = self.files.router.boxes
        return boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)

    @property
    def mapped_files(self) -> Sequence[MappedFile]:
        return self.files.mapped

    @property
    def stores(self) -> Sequence[Store]:
        return self.files.stores

    def is_replaced(self) -> bool:
        return read_manifest(self.folder).build != self._build

    @property
    def visits(self) -> int:
        """The shards that queries have been sent to, summed over all queries since the set was opened."""
        return self.files.router.visits

    def verify(self, progress: Progress | None = None, structure: bool = False) -> None:
        for store in self.files.indexes:
            check_checksums(store, progress)
            if structure:
                check_structure(store, progress)
        self.files.places.verify(progress)

    def warm(self) -> None:
        super().warm()
        self.files.router.warm()

    def close(self) -> None:
        self._files = None
        self._resources.close()

    def __reduce__(self) -> tuple[object, ...]:
        return _open_version, (self.folder, self.version)

    def seek(self, points: Floats, search: Search, wanted: Wanted) -> tuple[Floats, Ints]:
        self._check_times(search)
        return self.files.router.seek(points, search, wanted)

    def tally(self, points: Floats, search: Search, wanted: Wanted) -> Ints:
        self._check_times(search)
        return self.files.router.tally(points, search, wanted)

    def class_codes(self, rows: Ints) -> Ints:
        files, codes = self.files, np.full(rows.size, -1)
        assert files.classes is not None
        for number, own, records in files.places.find(rows):
            local = files.stores[number].class_codes(records)
            labelled = local >= 0
            codes[own[labelled]] = files.classes.class_codes(files.class_starts[number] + local[labelled])
        return codes

    def coordinates(self, rows: Ints) -> tuple[Floats, Array | None]:
        files, points, known = self.files, np.empty((len(rows), self.dimensions)), np.empty(len(rows), bool)
        for number, own, records in files.places.find(rows):
            points[own], known[own] = files.stores[number].coordinates(records), records >= 0
        return points, None if known.all() else known

    def fetch_classes(self, codes: Ints) -> Column:
        assert self.files.classes is not None
        return self.files.classes.classes(codes)

    def may_hold_commas(self, column: str, brief: bool) -> bool:
        return any(shard.index.may_hold_commas(column, brief) for shard in self.files.shards)

    def answer_rows_of(self, keys: Column) -> Ints:
        return self.files.keys.rows_of(keys)

    def find_records(self, rows: Ints) -> Iterable[tuple[int, Ints, Ints]]:
        return self.files.places.find(rows)

    def answer_take(self, rows: Ints, names: Sequence[str]) -> dict[str, Column]:
        files, pieces, picks, taken = self.files, [], np.empty(len(rows), np.int64), 0
        for number, own, records in files.places.find(rows):
            pieces.append(files.stores[number].columns(names, records))
            picks[own], taken = np.arange(taken, taken + len(own)), taken + len(own)
        return {name: _gathered([piece[name] for piece in pieces], picks, name in self._nullable) for name in names}

    def answer_box(self, low: Floats, high: Floats, search: Search, piece_hits: int) -> Iterator[Ints]:
        self._check_times(search)
        (start, end), boxes = self.space.cover(low, high), self.files.router.boxes
        numbers = np.flatnonzero(((boxes[:, 0] <= end) & (boxes[:, 1] >= start)).all(axis=1))
        size = piece_hits if search.brief else min(max(piece_hits, PIECE_HITS), BOX_ROWS // max(len(numbers), 1))
        for rows in _merged([self.files.shards[n].index.answer_box(low, high, search, size) for n in numbers]):
            yield from (rows[first:stop] for first, stop in spans(len(rows), piece_hits))

    def _check_times(self, search: Search) -> None:
        """In every shard, so that whether a range is refused does not depend on which shards a query visits."""
        if any(isinstance(condition.allowed, Period) for condition in each_condition(search.where)):
            for shard in self.files.shards:
                shard.index.tree.selections.check_times(search)


def _gathered(pieces: list[Column], picks: Ints, nullable: bool) -> Column:
    """Cells of the pieces joined. A column that may hold nulls in any shard does so in all."""
    kind, valid = pieces[0].kind, None
    if nullable or any(piece.valid is not None for piece in pieces):
        valid = np.concatenate([np.ones(len(piece), bool) if piece.valid is None else piece.valid for piece in pieces])
        valid = valid[picks]
    values = np.concatenate([piece.values for piece in pieces])
    if kind != "text":
        return Column(kind, values[picks], None, valid)
    bounds = offsets_of(np.concatenate([np.diff(piece.offsets) for piece in pieces if piece.offsets is not None]))
    offsets, text = offsets_of(np.diff(bounds)[picks]), np.empty_like(values)
    rearrange_text(values, bounds[picks], offsets, text)
    return Column(kind, text, offsets, valid)


def _merged(streams: list[Iterator[Ints]]) -> Iterator[Ints]:
    """One ascending stream from several, none of which yields an empty piece."""
    heads = [(np.empty(0, np.int64), stream) for stream in streams]
    while True:
        filled = ((head if len(head) else next(stream, head), stream) for head, stream in heads)
        if not (heads := [(head, stream) for head, stream in filled if len(head)]):
            return
        safe = min(head[-1] for head, _ in heads)
        yield np.sort(np.concatenate([head[: head.searchsorted(safe, "right")] for head, _ in heads]), kind="stable")
        heads = [(head[head.searchsorted(safe, "right") :], stream) for head, stream in heads]


def open_set(path: str | os.PathLike[str], scheduler: Any = None) -> ShardSet:
    folder = Path(path).resolve()
    manifest = read_manifest(folder)
    with ExitStack() as failure:
        executor = executor_for(scheduler)
        failure.callback(executor.close)
        while True:
            try:
                with ExitStack() as opening:
                    hold(folder, manifest.build, opening)
                    index = ShardSet(folder, manifest, executor)
                failure.pop_all()
                return index
            except StorageError:
                tried, manifest = manifest, read_manifest(folder)
                if manifest == tried:  # else a rebuild has just removed those files
                    raise


def _open_version(folder: Path, version: str) -> ShardSet:
    return expect_version(open_set(folder), version, folder)
