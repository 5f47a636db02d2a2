"""Taking the numbers out of a large request where they lie.

protobuf would copy them twice while it holds the interpreter, which stalls every other call. On the wire, a message is
a row of fields, each a tag and a value, and a packed list of fixed-size numbers is their bytes behind a length.
"""

from collections.abc import Container

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}  # by wire type
_MOST_FIELDS = 1000  # a message with more is left to protobuf, as is a malformed one


def split_off(data: bytes, numbers: Container[int]) -> tuple[bytes, dict[int, memoryview]]:
    """The message without those of the numbered fields that come as one packed list, and those lists' bytes."""
    view, place, rest = memoryview(data), 0, list[memoryview]()
    lists: dict[int, memoryview] = {}
    while place < len(data):
        tag, start = _varint(data, place)
        number, wire_type = divmod(tag, 8)
        if wire_type in _FIXED_SIZES:
            end = start + _FIXED_SIZES[wire_type]
        elif wire_type in (_VARINT, _LENGTH_DELIMITED):
            value, start = _varint(data, start)
            end = start + value if wire_type == _LENGTH_DELIMITED else start
        else:
            return data, {}
        if end > len(data) or len(rest) > _MOST_FIELDS:
            return data, {}
        if number not in numbers:
            rest.append(view[place:end])
        elif wire_type != _LENGTH_DELIMITED or number in lists or (end - start) % 8:
            return data, {}
        else:
            lists[number] = view[start:end]
        place = end
    return b"".join(rest), lists


def _varint(data: bytes, place: int) -> tuple[int, int]:
    """Its value and its end, which lies past the data if it has none."""
    value = 0
    for count, byte in enumerate(data[place : place + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, place + count + 1
    return 0, len(data) + 1
