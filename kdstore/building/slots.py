"""The points while they are arranged: in memory if they fit, else in a scratch file."""

from contextlib import ExitStack
from typing import IO

import numpy as np

from kdstore.base.arrays import Array, aligned, spans
from kdstore.base.pages import Pages
from kdstore.base.shape import ceil_div
from kdstore.base.threads import for_each
from kdstore.building.budget import Budget
from kdstore.kernels.jit import entry_for
from kdstore.kernels.partition import QUAD, Slots, fill_slots
from kdstore.storage.disk import read_into, write_from

PIECE_BYTES = 2**21
RELEASED_BYTES = 2**25  # of slots at a time; malloc reuses a smaller block by itself


def as_slots(values: Array) -> Slots:
    return Slots(values, values.view(np.uint32))


def slot_bytes(dimensions: int, dtype: str) -> int:
    return ceil_div(dimensions + 1, QUAD) * QUAD * np.dtype(dtype).itemsize


class SlotStore:
    def __init__(
        self, dimensions: int, dtype: str, limit: int, expected: int, budget: Budget, files: ExitStack
    ) -> None:
        """Holds up to `limit` slots in memory."""
        self.dimensions, self.dtype, self.limit, self.count = dimensions, dtype, limit, 0
        self.slot_bytes = slot_bytes(dimensions, dtype)
        self.piece = max(1, PIECE_BYTES // self.slot_bytes)
        self._budget, self._files = budget, files
        self._file: IO[bytes] | None = None
        self._pages: Pages | None = None
        self._values: Array
        self._make_room(expected if expected <= limit else 0)
        if expected > limit:
            self._spill()

    @property
    def spilled(self) -> bool:
        return self._file is not None

    def empty(self, count: int) -> Array:
        return aligned((count, self.slot_bytes // np.dtype(self.dtype).itemsize), self.dtype)

    def append(self, points: Array, threads: int | None) -> bool:
        """Returns whether every coordinate is in range."""
        first, total, fine = self.count, self.count + len(points), []
        if not self.spilled and total > len(self._values):
            if total + first > self.limit:  # growing holds two copies for a moment
                self._spill()
            else:
                held = self._values
                self._make_room(min(self.limit, 4 * total))
                self._values[:first] = held[:first]

        def fill(span: tuple[int, int]) -> None:
            start, stop = span
            values = self.empty(stop - start) if self.spilled else self._values[first + start : first + stop]
            piece = np.ascontiguousarray(points[start:stop], self.dtype)
            fine.append(entry_for(fill_slots, piece.dtype).call(piece, as_slots(values), first + start))
            if self.spilled:
                self.write(first + start, values)

        for_each(fill, spans(len(points), self.piece), threads)
        self.count = total
        return all(fine)

    def resident(self) -> Array:
        return self._values[: self.count]

    def read(self, start: int, values: Array) -> None:
        if self._file is None:
            values[:] = self._values[start : start + len(values)]
        else:
            read_into(self._file.fileno(), values, start * self.slot_bytes)

    def write(self, start: int, values: Array) -> None:
        assert self._file is not None
        write_from(self._file.fileno(), values, start * self.slot_bytes)

    def release_before(self, slot: int) -> None:
        """The next arrays can then have their memory, which is cheaper than memory that nobody has used."""
        if self._pages is not None:
            self._pages.give_back(slot * self.slot_bytes)

    def release(self) -> None:
        self._values, self._pages = self._values[:0].copy(), None
        if self._file is not None:
            self._file.close()

    def _make_room(self, count: int) -> None:
        size = count * self.slot_bytes
        self._pages = Pages(size) if size > RELEASED_BYTES else None
        self._values = self._pages.data.view(self.dtype).reshape(count, -1) if self._pages else self.empty(count)

    def _spill(self) -> None:
        self._file = self._files.enter_context(self._budget.scratch_file())
        self.write(0, self.resident())
        self._make_room(0)
