"""A stream of bytes as blocks of whole lines."""

import io
import re
from collections.abc import Iterator
from typing import IO

import chardet

from kdstore.errors import DataError, LimitError
from kdstore.tables.streams import peek
from kdstore.tables.table import CHUNK_BYTES

MAX_ROW_CHARACTERS = 2**24
LINE_END = r"\r\n|\r|\n"
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS += [f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949)] + ["gb18030", "big5"]


def text_blocks(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """Each block ends with a line end. Bytes that do not decode are left for `utf8` to refuse."""
    if encoding is None:
        head, stream = peek(stream, CHUNK_BYTES)
        guess = chardet.detect(head, max_bytes=CHUNK_BYTES, include_encodings=_ENCODINGS, compat_names=False)
        encoding = (guess["encoding"] or "ascii").replace("ascii", "utf-8")  # the rest may not be ASCII
    reader = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="")
    while block := reader.read(CHUNK_BYTES):
        rest = reader.readline(MAX_ROW_CHARACTERS)
        if len(rest) == MAX_ROW_CHARACTERS:
            raise LimitError(f"{name} has a line over the limit of {MAX_ROW_CHARACTERS:,} characters")
        block = (block + rest).removeprefix("\ufeff")
        yield block if block.endswith(("\n", "\r")) else block + "\n"


def utf8(block: str, name: str, first_line: int) -> bytes:
    try:
        return block.encode()
    except UnicodeEncodeError as error:
        line = first_line + line_count(block[: error.start])
        raise DataError(
            f"{name}, line {line} is not text in the expected encoding; give --encoding (such as cp1252), "
            "or --input-format if this is no text file"
        ) from None


def line_count(text: str) -> int:
    return len(re.findall(LINE_END, text))


def split_lines(text: str) -> list[str]:
    """With their ends. `str.splitlines` would also cut at form feeds and the like."""
    return io.StringIO(text, newline="").readlines()
