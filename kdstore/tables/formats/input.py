"""What a format's reader is given."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from kdstore.errors import AmbiguousInputError, DataError, UsageError
from kdstore.tables.formats.text import open_text, text_blocks
from kdstore.tables.names import listed
from kdstore.tables.options import ReadOptions
from kdstore.tables.streams import seekable


@dataclass(frozen=True)
class Input:
    stream: IO[bytes]  # decompressed, and at its start
    name: str  # for messages
    path: Path | None
    part: str | None  # the array, sheet or layer that was named after a colon
    options: ReadOptions
    resources: ExitStack  # closed when the table is

    def seekable(self) -> IO[bytes]:
        return seekable(self.stream, self.resources)

    def text(self) -> IO[str]:
        reader = open_text(self.stream, self.options.encoding)
        self.resources.callback(reader.detach)  # or it would close the stream, which may be standard input
        return reader

    def blocks(self) -> Iterator[str]:
        return text_blocks(self.text(), self.name)

    def chosen_part(self, parts: Sequence[str], noun: str) -> str:
        """The part that was named, or the only one."""
        if self.part in parts or (self.part is None and len(parts) == 1):
            return self.part or parts[0]
        if not parts:
            raise DataError(f"{self.name} holds no {noun}")
        if self.part is not None:
            raise UsageError(f"{self.name} names no {noun}; the file has {listed(parts)}")
        error = AmbiguousInputError(f"{self.name} holds more than one {noun}: {listed(parts)}.")
        raise error.offering(*({"data": f"{self.name}:{part}"} for part in parts if self.path))
