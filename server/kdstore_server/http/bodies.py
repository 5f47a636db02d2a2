"""Reading a large JSON body. Parsed whole, it would take twenty times its size, and hold up every other call."""

import re
from typing import Any

import numpy as np
import orjson

from kdstore.base.arrays import Array
from kdstore.errors import DataError, LimitError, UsageError
from kdstore.interface import checks
from kdstore_server.http.errors import HttpRefusal

PIECE_BYTES = 2**17
MAX_REST_BYTES = 2**23  # of a body, besides its lists of numbers

_BARE_LIST = re.compile(rb"\s*(?=\[\s*[-\d\[])")
_AFTER_ITS_NAME = re.compile(rb"\s*:\s*(?=\[\s*[-\d\[])")
_LISTS = ("points", "point", "rows", "row", "radius", "r")
_MARK = "\0list "  # stands for a list in the rest


def parse_body(body: bytes) -> tuple[Any, int]:
    """The document, with its long lists of points, rows or radii as arrays, and the bytes that it has besides."""
    if len(body) <= PIECE_BYTES:
        return _loads(body), len(body)
    if bare := _BARE_LIST.match(body):
        return _numbers(body, bare.end(), len(body), "the body"), 0
    lists, rest, done = {}, [], 0
    for start, stop, name in sorted(filter(None, (_long_list(body, name) for name in _LISTS))):
        lists[name] = start, stop
        rest += [body[done:start], orjson.dumps(_MARK + name)]
        done = stop
    text = b"".join([*rest, body[done:]])
    document = _loads(text)
    if any(not isinstance(document, dict) or document.get(name) != _MARK + name for name in lists):
        return _loads(body), len(body)  # the name was that of a column in a filter
    arrays = {name: _numbers(body, *span, name) for name, span in lists.items()}
    return (document | arrays if arrays else document), len(text)


def _long_list(body: bytes, name: str) -> tuple[int, int, str] | None:
    """A list of numbers ends before the next quote or brace."""
    key = f'"{name}"'.encode()
    found = (place := body.find(key)) >= 0 and _AFTER_ITS_NAME.match(body, place + len(key))
    if not found:
        return None
    start = found.end()
    limit = min((end for mark in b'"}{' if (end := body.find(mark, start)) >= 0), default=len(body))
    stop = body.rfind(b"]", start, limit) + 1
    return (start, stop, name) if stop - start > PIECE_BYTES else None


def _numbers(body: bytes, start: int, stop: int, what: str) -> Array:
    """A list of numbers, or of lists of them, which is cut at commas between its items."""
    inner = start + 1
    separator = re.compile(rb"\]\s*," if body[inner : inner + PIECE_BYTES].lstrip()[:1] == b"[" else rb",")
    pieces = []
    while inner < stop:
        cut = separator.search(body, inner + PIECE_BYTES, min(inner + MAX_REST_BYTES, stop))
        end = cut.end() if cut else stop
        piece = _loads(b"[" + (body[inner : end - 1] + b"]" if cut else body[inner:end]))
        pieces.append(checks.numbers(piece, what))
        if not piece or pieces[-1].shape[1:] != pieces[0].shape[1:]:
            raise DataError(f"{what} must be numbers, in rows of equal length")
        inner = end
    return np.concatenate(pieces)


def _loads(text: bytes) -> Any:
    if len(text) > MAX_REST_BYTES:
        raise HttpRefusal(413, LimitError("besides its lists of numbers, a body may have 8 MiB; send it in batches"))
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise UsageError(f"the body is not JSON: {error}") from None
