"""A stream of bytes as blocks of whole lines."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import IO

from kdstore.errors import AmbiguousInputError, LimitError
from kdstore.tables.streams import peek
from kdstore.tables.table import CHUNK_BYTES

MAX_ROW_CHARACTERS = 2**24
LINE_END = r"\r\n|\r|\n"
# UTF-32's little-endian mark starts with UTF-16's.
_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
_CODE_PAGES = ("cp1252", "cp1250", "cp850")  # of Western and Central European Windows, and of DOS
_SHOWN_AROUND = 20  # characters on each side of a byte that does not decode


def marked_encoding(head: bytes) -> str:
    return next((encoding for encoding, marks in _MARKS.items() if head.startswith(marks)), "utf-8")


def open_text(stream: IO[bytes], encoding: str | None) -> io.TextIOWrapper:
    """Bytes that do not decode are left for `utf8` to refuse."""
    head, stream = peek(stream, 4)
    return io.TextIOWrapper(stream, encoding or marked_encoding(head), errors="surrogateescape", newline="")


def text_blocks(reader: IO[str], name: str) -> Iterator[str]:
    """Each block ends with a line end."""
    mark = "\ufeff"
    while block := reader.read(CHUNK_BYTES):
        rest = reader.readline(MAX_ROW_CHARACTERS)
        if len(rest) == MAX_ROW_CHARACTERS:
            raise LimitError(f"{name} has a line over the limit of {MAX_ROW_CHARACTERS:,} characters")
        block, mark = (block + rest).removeprefix(mark), ""
        yield block if block.endswith(("\n", "\r")) else block + "\n"


def utf8(block: str, name: str, first_line: int) -> bytes:
    try:
        return block.encode()
    except UnicodeEncodeError as error:
        line = first_line + line_count(block[: error.start])
        before = re.split(LINE_END, block[max(error.start - _SHOWN_AROUND, 0) : error.start])[-1]
        after = re.split(LINE_END, block[error.start : error.start + _SHOWN_AROUND])[0]
        raise wrong_encoding(f"{name}, line {line}", (before + after).encode(errors="surrogateescape")) from None


def wrong_encoding(place: str, text: bytes) -> AmbiguousInputError:
    """No program can tell code pages apart, but the user can, from how each reads the text."""
    readings = {page: reading for page in _CODE_PAGES if "\ufffd" not in (reading := text.decode(page, "replace"))}
    return AmbiguousInputError(
        f"{place} is not text in the expected encoding: {text.decode(errors='backslashreplace')}",
        *(f"  as {page}: {reading}" for page, reading in readings.items()),
        "Name the encoding, whether one of these or another, with `encoding=`.",
    ).offering(*({"encoding": page} for page in readings))


def line_count(text: str) -> int:
    return len(re.findall(LINE_END, text))


def split_lines(text: str) -> list[str]:
    """With their ends. `str.splitlines` would also cut at form feeds and the like."""
    return io.StringIO(text, newline="").readlines()
