"""Users' text: matching names, recognising numbers, and showing it safely in a terminal."""

import json
import re

# Both patterns mean the same to Python's `re` and to Arrow's RE2.
NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
# Control characters, line separators, and those that reorder the text around them.
CONTROL = "[\\x00-\\x1f\\x7f-\\x9f\u2028-\u202e\u2066-\u2069]"


def fold(name: str) -> str:
    """Column names match without regard to case or stray spaces."""
    return " ".join(name.split()).casefold()


def words(name: str) -> str:
    """ "decimalLatitude" and "Decimal_Latitude" both become "decimal latitude"."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name))


def printable(text: str) -> str:
    """With each control character spelled out, as in \\x1b."""
    return re.sub(CONTROL, lambda found: found[0].encode("unicode_escape").decode(), text)


def json_escaped(text: str) -> str:
    """With each control character as JSON spells it, as in \\u001b."""
    return re.sub(CONTROL, lambda found: json.dumps(found[0])[1:-1], text)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 row" or "1,000 rows"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
