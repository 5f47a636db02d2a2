"""Files, pipes and compressed files as one kind of stream."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO, Any

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


class _Rewound(io.RawIOBase):
    """A stream that cannot seek, with the bytes that were read from it put back."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or io.BytesIO(self._rest.read(len(buffer))).readinto(buffer)


def is_plain_file(stream: IO[bytes]) -> bool:
    return isinstance(stream, io.BufferedReader | io.BufferedRandom) and stream.seekable()


def peek(stream: IO[bytes], size: int) -> tuple[bytes, IO[bytes]]:
    """The next bytes, and a stream that still starts with them."""
    head = stream.read(size)
    if is_plain_file(stream):
        stream.seek(-len(head), io.SEEK_CUR)
        return head, stream
    return head, io.BufferedReader(_Rewound(head, stream))


def decompressed(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    head, stream = peek(stream, 10)
    for magic, unpack in _COMPRESSIONS.items():
        if re.match(magic, head):
            return stack.enter_context(unpack(stream))
    return stream


def seekable(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    """The stream itself if it is a plain file, else a temporary copy."""
    if is_plain_file(stream):
        return stream
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return copy
