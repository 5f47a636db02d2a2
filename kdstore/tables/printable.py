"""Users' text, made safe to show in a terminal."""

import re

# Control characters, line separators, and those that reorder the text around them. Also valid for RE2.
CONTROL = "[\\x00-\\x1f\\x7f-\\x9f\u2028-\u202e\u2066-\u2069]"


def printable(text: str) -> str:
    """With each such character spelled out, as in \\x1b."""
    return re.sub(CONTROL, lambda found: found[0].encode("unicode_escape").decode(), text)
