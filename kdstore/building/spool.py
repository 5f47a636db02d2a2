"""Holding pieces of labels and columns until the file can be laid out."""

import pickle
from contextlib import ExitStack
from typing import IO, Any

import numpy as np

from kdstore.building.budget import Budget
from kdstore.storage.disk import read_into, write_from


class Spool:
    """Keeps objects in memory while the budget lasts, then in a scratch file that only this process can reach."""

    def __init__(self, budget: Budget, files: ExitStack) -> None:
        self._budget, self._files, self._room = budget, files, budget.cells
        self._held: dict[int, tuple[Any, int]] = {}
        self._spilled: dict[int, tuple[int, int]] = {}
        self._file: IO[bytes] | None = None
        self._tickets = self._end = 0

    def put(self, piece: Any, size: int) -> int:
        """Returns the ticket to take it back with."""
        self._tickets += 1
        if size <= self._room:
            self._room -= size
            self._held[self._tickets] = piece, size
        else:
            self._file = self._file or self._files.enter_context(self._budget.scratch_file())
            data = np.frombuffer(pickle.dumps(piece, pickle.HIGHEST_PROTOCOL), np.uint8)
            write_from(self._file.fileno(), data, self._end)
            self._spilled[self._tickets] = self._end, len(data)
            self._end += len(data)
        return self._tickets

    def take(self, ticket: int) -> Any:
        piece = self.look_at(ticket)
        if self._spilled.pop(ticket, None) is None:
            self._room += self._held.pop(ticket)[1]
        return piece

    def look_at(self, ticket: int) -> Any:
        """The ticket stays valid."""
        if self._file is None or ticket in self._held:
            return self._held[ticket][0]
        offset, size = self._spilled[ticket]
        data = np.empty(size, np.uint8)
        read_into(self._file.fileno(), data, offset)
        return pickle.loads(data.data)

    def put_arrow(self, cells: Any) -> int:
        import pyarrow as pa

        # A slice would keep, or pickle, all of the array that it is cut from.
        if isinstance(cells, pa.ChunkedArray):
            cells = pa.concat_arrays(cells.chunks)
        elif cells.get_total_buffer_size() > 2 * cells.nbytes:
            cells = pa.concat_arrays([cells])
        return self.put(cells, cells.get_total_buffer_size())
