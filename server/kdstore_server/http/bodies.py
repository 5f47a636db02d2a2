"""Reading a large JSON body. Parsed whole, it would take twenty times its size, and hold up every other call."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from kdstore.base.arrays import Array
from kdstore.errors import DataError, LimitError, UsageError
from kdstore.interface import checks
from kdstore_server.http.errors import HttpRefusal

PIECE_BYTES = 2**15
MAX_REST_BYTES = 2**23  # of a body, besides its lists of numbers

_BARE_LIST = re.compile(rb"\s*(?=\[\s*[-\d\[])")
_NAMED_LIST = re.compile(rb'"(points?|rows?|radius|r)"\s*:\s*(?=\[\s*[-\d\[])')
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')


def parse_body(body: bytes) -> tuple[Any, int]:
    """The document, with its long lists of points, rows or radii as arrays, and the bytes that it has besides."""
    if len(body) <= PIECE_BYTES:
        return _loads(body), len(body)
    if bare := _BARE_LIST.match(body):
        return _numbers(body, bare.end(), len(body), "the body"), 0
    lists, rest, done = [], [], 0
    for start, stop, name in _long_lists(body):
        lists.append((name, _numbers(body, start, stop, name)))
        rest += [body[done:start], b"null"]
        done = stop
    text = b"".join([*rest, body[done:]])
    document = _loads(text)
    return (document | dict(lists) if lists else document), len(text)


def _long_lists(body: bytes) -> Iterator[tuple[int, int, str]]:
    """The (start, stop, name) of the outermost object's. It goes from string to string, as lists hold no quote."""
    place = listed = depth = 0
    while 0 <= (quote := body.find(b'"', place)) < listed + MAX_REST_BYTES and (string := _STRING.match(body, quote)):
        between = body[place:quote]
        depth += sum(map(between.count, b"{[")) - sum(map(between.count, b"}]"))
        place = string.end()
        if depth == 1 and (named := _NAMED_LIST.match(body, quote)):
            stop = body.rfind(b"]", place, body.find(b'"', place)) + 1
            if stop > named.end() + PIECE_BYTES:
                listed, place = listed + stop - named.end(), stop
                yield named.end(), stop, named[1].decode()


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
