"""Finding a sphere's two angles among the names of some columns."""

import re
from collections.abc import Sequence

from kdstore.base.text import words
from kdstore.spaces.metrics import METRICS, SPHERES

_NOT_AN_ANGLE = re.compile(r"\b(e|err|error|sigma|pm)\b")


def angle_pairs(names: Sequence[str], metric: str) -> list[tuple[int, int]]:
    """Each pair of columns whose names are those of the metric's angles, in the metric's order."""
    sphere = METRICS[metric].sphere
    if sphere is None:
        return []
    plain = {column: words(name) for column, name in enumerate(names) if not _NOT_AN_ANGLE.search(words(name))}
    firsts, seconds = (_named_like(angle.column_pattern, plain) for angle in sphere.angles)
    pairs = [(first, second) for first in firsts for second in seconds if first != second]
    # from_lat belongs with from_lon, and not with to_lon. Names that do not tell are paired with the nearest.
    pairs = [(first, second) for first, second in pairs if firsts[first] == seconds[second]] or pairs
    partners = dict(sorted(pairs, key=lambda pair: abs(pair[1] - pair[0]), reverse=True))
    return sorted(partners.items())


def is_bare_angle(name: str) -> bool:
    """Whether a name is an angle's and nothing more, as `ra` is and `ecl_lat` is not."""
    return any(
        re.fullmatch(angle.column_pattern, words(name)) for sphere in SPHERES.values() for angle in sphere.angles
    )


def _named_like(pattern: str, names: dict[int, str]) -> dict[int, str]:
    """The columns that have just that name or, failing those, have it among their words. With the other words."""
    word = re.compile(rf"\b({pattern})\b")
    found = {column: word.sub("", name) for column, name in names.items() if word.search(name)}
    return {column: rest for column, rest in found.items() if not rest} or found
