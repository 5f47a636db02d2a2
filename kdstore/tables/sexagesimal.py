"""Angles written with minutes and seconds, or with a compass point."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from kdstore.base.arrays import Floats
from kdstore.base.arrow import matches, to_flags
from kdstore.tables.angles import DEGREES_PER_UNIT
from kdstore.tables.cells import numbers_of

# As in 06:45:08.9, -16 42 58, 6h45m, 48°51'24"N and 2.35 E. It means the same to Python's `re` and to RE2.
_SIXTIETHS = r"[0-5]?\d(?:[.,]\d+)?"
_MINUTE_MARKS, _SECOND_MARKS = ":m'\u2032\u2019", 's"\u2033\u201d'
SEXAGESIMAL = (
    "(?P<before>[-+\u2212NSEW]?) ?"
    r"(?P<whole>\d{1,3}(?:[.,]\d+)?)"
    rf"(?:(?P<mark> ?[:hd°º] ?| +)(?:(?P<minutes>{_SIXTIETHS})"
    rf"(?:(?: ?[{_MINUTE_MARKS}] ?| +)(?:(?P<seconds>{_SIXTIETHS}) ?(?:[{_SECOND_MARKS}]|'')?)?)?)?)?"
    " ?(?P<after>[NSEW]?)"
)


def sexagesimal_degrees(cells: Any, in_hours: bool) -> Floats:
    """NaN for a cell that is no such angle. With `in_hours`, a cell is in hours unless it is marked as degrees."""
    found = pc.extract_regex(pc.utf8_trim_whitespace(cells), f"^(?:{SEXAGESIMAL})$")
    parts = dict(zip((part.name for part in found.type), found.flatten(), strict=True))
    whole, minutes, seconds = (
        numbers_of(pc.replace_substring(parts[name], ",", "."), ".") for name in ("whole", "minutes", "seconds")
    )
    size = whole + np.nan_to_num(minutes) / 60 + np.nan_to_num(seconds) / 3600

    def has(name: str, pattern: str) -> Any:
        return to_flags(matches(parts[name], pattern))

    # Without a mark or a compass point it is a plain number, which only its decimal mark kept from being read.
    size[has("mark", "") & has("before", "[^NSEW]?") & has("after", "")] = np.nan
    size[has("mark", " ?h ?") | (in_hours & has("mark", "[: ]+"))] *= DEGREES_PER_UNIT["hours"]
    return np.where(has("before", "[-\u2212SW]") | has("after", "[SW]"), -size, size)
