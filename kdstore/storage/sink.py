"""Where a build puts its arrays: memory, or a file that is written piece by piece from any thread."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import numpy as np

from kdstore.base.arrays import Array, aligned, spans
from kdstore.base.atomic import Draft, publish, storage_errors
from kdstore.base.threads import for_each
from kdstore.errors import StorageError
from kdstore.storage.disk import read_into, require_space, write_from
from kdstore.storage.layout import CHECKSUM_SIZE, Header, Spec, new_checksum
from kdstore.storage.reader import is_index
from kdstore.storage.skeleton import lay_out
from kdstore.storage.store import Store

READ_SIZE = 2**20


class Sink(ABC):
    def __init__(self, header: Header) -> None:
        self.header = header

    @abstractmethod
    def read(self, name: str, start: int, stop: int) -> Array:
        """Rows that were written before."""

    @abstractmethod
    def write(self, name: str, start: int, rows: Array) -> None: ...

    @abstractmethod
    def window(self, name: str, start: int, stop: int) -> AbstractContextManager[Array]:
        """Rows for the caller to fill."""

    @abstractmethod
    def _checksum(self, name: str) -> str: ...

    def seal(self, threads: int | None) -> Header:
        """The header, with the checksums of what was written."""
        specs, checksums = self.header.specs, {}

        def digest(name: str) -> None:
            checksums[name] = self._checksum(name)

        if specs["points"].nbytes > 4 * READ_SIZE:
            for_each(digest, sorted(specs, key=lambda name: -specs[name].nbytes), threads)
        else:
            for_each(digest, specs, 1)
        return self.header.sealed(checksums)


class MemorySink(Sink):
    def __init__(self, header: Header) -> None:
        super().__init__(header)
        self.arrays = {name: aligned(*spec) for name, spec in header.specs.items()}

    def read(self, name: str, start: int, stop: int) -> Array:
        return self.arrays[name][start:stop]

    def write(self, name: str, start: int, rows: Array) -> None:
        self.arrays[name][start : start + len(rows)] = rows

    def window(self, name: str, start: int, stop: int) -> AbstractContextManager[Array]:
        return nullcontext(self.arrays[name][start:stop])

    def _checksum(self, name: str) -> str:
        return str(new_checksum(self.arrays[name]).hexdigest())


class FileSink(Sink):
    """h5py lays out empty datasets; ordinary writes fill them, so a full disk is an error and not a signal."""

    def __init__(self, header: Header, draft: Draft) -> None:
        super().__init__(header)
        self._descriptor = draft.file.fileno()
        blank = header.sealed(dict.fromkeys(header.specs, "0" * CHECKSUM_SIZE)).encode()
        sizes = {"version": CHECKSUM_SIZE, "metadata": len(blank), "origin": len(header.encode_origin())}
        self._specs = {name: Spec((size,), "|u1") for name, size in sizes.items()} | header.specs
        require_space(draft.path.parent, sum(spec.nbytes for spec in self._specs.values()))
        self._offsets = lay_out(self._descriptor, self._specs)

    def read(self, name: str, start: int, stop: int) -> Array:
        spec = self._specs[name]
        rows = np.empty((stop - start, *spec.shape[1:]), spec.dtype)
        read_into(self._descriptor, rows, self._offsets[name] + start * spec.row_bytes)
        return rows

    def write(self, name: str, start: int, rows: Array) -> None:
        spec = self._specs[name]
        write_from(
            self._descriptor, np.ascontiguousarray(rows, spec.dtype), self._offsets[name] + start * spec.row_bytes
        )

    @contextmanager
    def window(self, name: str, start: int, stop: int) -> Iterator[Array]:
        spec = self._specs[name]
        rows = np.empty((stop - start, *spec.shape[1:]), spec.dtype)
        yield rows
        self.write(name, start, rows)

    def _checksum(self, name: str) -> str:
        spec, checksum = self._specs[name], new_checksum()
        for start, stop in spans(spec.shape[0], max(1, READ_SIZE // spec.row_bytes)):
            checksum.update(self.read(name, start, stop))
        return str(checksum.hexdigest())

    def seal(self, threads: int | None) -> Header:
        header = super().seal(threads)
        self.write("metadata", 0, np.frombuffer(header.encode(), np.uint8))
        self.write("origin", 0, np.frombuffer(header.encode_origin(), np.uint8))
        self.write("version", 0, np.frombuffer(header.info.version.encode(), np.uint8))
        return header


@contextmanager
def index_draft(path: str | os.PathLike[str], confirm: Callable[[], None] = lambda: None) -> Iterator[Draft]:
    """A draft, to be published at a path that holds an index or nothing."""

    def check() -> None:
        if Path(path).exists() and not (Path(path).is_file() and (not Path(path).stat().st_size or is_index(path))):
            raise StorageError(f"{path} exists and is not a kdstore index, so it is kept; choose another output path")

    def last_check() -> None:
        check()  # again, as a build can take hours
        confirm()

    with storage_errors(f"write {path}"):
        check()
    with publish(path, last_check) as draft:
        yield draft


def save(store: Store, path: str | os.PathLike[str]) -> None:
    with index_draft(path) as draft:
        sink = FileSink(store.header, draft)
        for name, array in store.arrays.items():
            sink.write(name, 0, array)
        if sink.seal(None).checksums != store.header.checksums:
            raise store.damaged("its arrays do not match their checksums")
