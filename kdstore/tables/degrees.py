"""Noticing, by their values, columns that may be latitude and longitude although no name says so."""

import re
from itertools import pairwise

import numpy as np

from kdstore.base.arrays import Floats
from kdstore.base.text import words
from kdstore.errors import Choice
from kdstore.spaces.metrics import GEO, SKY
from kdstore.tables.survey import Survey

# Parts of names that suggest an axis. They are too loose to settle anything, and only order a question's answers.
_NORTHWARDS = re.compile(r"lat|breite|breedte|szerok|enlem|широта|纬度|緯度|위도|north|nord|\by|y\b")
_EASTWARDS = re.compile(r"lon|lng|l(ä|ae)nge|lengte|dług|boylam|долгота|经度|経度|경도|east|\bost|\bx|x\b")
_NAMES_OF_ANGLES = [
    (r"(.*)lat(?:itud\w*)?(.*)", r"(.*)(?:lo?ng|lon)(?:itud\w*)?(.*)"),
    (r"(.*)(?:breite|breedte)(.*)", r"(.*)(?:länge|laenge|lengte)(.*)"),
    (r"(.*)(?:широта|纬度|緯度|위도)(.*)", r"(.*)(?:долгота|经度|経度|경도)(.*)"),
]
_NAMES_IN_A_PLANE = [
    (r"(.*)northing(.*)", r"(.*)easting(.*)"),
    (r"(.*(?:\b|coord|pos|utm))y((?:\b|coord|pos|utm).*)", r"(.*(?:\b|coord|pos|utm))x((?:\b|coord|pos|utm).*)"),
]
_NEAR_THE_ORIGIN = 4  # degrees; there is only sea so near to (0, 0)
_MOST_PRECISE_COLUMNS = 4  # in a table with more, many decimals say nothing about any pair


def fits(north: Floats, east: Floats, most_east: int = 180) -> bool:
    """Whether nearly all values are a latitude and a longitude. A few may stand for "unknown"."""
    if not len(north) or not len(east):
        return False
    return bool(np.mean(np.abs(north) <= 90) >= 0.98 and np.mean((east >= -180) & (east <= most_east)) >= 0.98)


def is_away_from_origin(north: Floats, east: Floats) -> bool:
    """Whether the values cover a region that leaves out (0, 0), or else reach around the globe."""
    (south, top), (west, right) = (np.percentile(values, [2, 98], method="nearest") for values in (north, east))
    gap = np.hypot(max(south, -top, 0), max(west, -right, 0))
    return bool(gap >= _NEAR_THE_ORIGIN or max(-west, right) > 90)


def is_precise(values: Floats) -> bool:
    """Whether most values have four or more decimals, beyond what rounding to float32 gives them."""
    thousandths = values * 1000
    return bool(len(values) and np.mean(np.abs(thousandths - np.round(thousandths)) > 0.02) >= 0.5)


def suggested_pairs(survey: Survey) -> list[tuple[int, int]]:
    """The (northwards, eastwards) pairs of numeric columns whose names differ only in a word for the axis."""
    names = dict(enumerate(map(words, survey.table.header)))
    pairs = []
    for patterns in _NAMES_OF_ANGLES + _NAMES_IN_A_PLANE:
        norths, easts = (
            {found.groups(): column for column, name in names.items() if (found := re.fullmatch(pattern, name))}
            for pattern in patterns
        )
        pairs += [(norths[rest], easts[rest]) for rest in norths if rest in easts]
    return [pair for pair in dict.fromkeys(pairs) if pair[0] != pair[1] and all(len(survey.values(c)) for c in pair)]


def is_named_angle(survey: Survey, north: int, east: int) -> bool:
    """Whether two columns that fit have names like latitude and longitude, however few decimals they have."""
    names = [words(survey.table.header[column]) for column in (north, east)]
    named = any(all(map(re.fullmatch, patterns, names)) for patterns in _NAMES_OF_ANGLES)
    return named and bool(orders(survey, north, east))


def precise_neighbours(survey: Survey, columns: list[int]) -> list[tuple[int, int]]:
    """The pairs of columns, side by side, that may be degrees."""
    small = [c for c in columns if not survey.is_whole(c) and np.median(np.abs(survey.values(c))) <= 360]
    precise = [column for column in small if is_precise(survey.values(column))]
    if len(precise) > _MOST_PRECISE_COLUMNS:
        return []
    found = [pair for pair in pairwise(precise) if may_be_degrees(survey, *pair)]
    if found or len(small) > _MOST_PRECISE_COLUMNS:
        return found
    return [pair for pair in pairwise(small) if any(_spans_globe(survey, *order) for order in orders(survey, *pair))]


def _spans_globe(survey: Survey, north: int, east: int) -> bool:
    """Values that reach around the globe and stop at its edges are telling, however few decimals they have."""
    latitudes, longitudes = survey.values(north), survey.values(east)
    return bool(
        np.ptp(latitudes) > 45
        and np.abs(latitudes).max() <= 90
        and -180 <= longitudes.min() < -120
        and 120 < longitudes.max() <= 180
    )


def may_be_degrees(survey: Survey, first: int, second: int) -> bool:
    return all(is_precise(survey.values(column)) for column in (first, second)) and any(
        is_away_from_origin(survey.values(north), survey.values(east)) for north, east in orders(survey, first, second)
    )


def orders(survey: Survey, first: int, second: int) -> list[tuple[int, int]]:
    """The ways to take two columns as (latitude, longitude) that their values allow, the likelier first."""
    names = {column: words(survey.table.header[column]) for column in (first, second)}

    def suggested(order: tuple[int, int]) -> bool:
        return bool(_NORTHWARDS.search(names[order[0]]) and _EASTWARDS.search(names[order[1]]))

    both = [(first, second), (second, first)]
    if any(first in own for own in survey.table.declared.vectors.values()) and not names[first].startswith("lat"):
        both.reverse()  # a list usually has the longitude first, as in GeoJSON
    by_name = list(filter(suggested, both))
    if len(by_name) == 1:
        return [order for order in by_name if fits(survey.values(order[0]), survey.values(order[1]))]
    return [order for order in both if fits(survey.values(order[0]), survey.values(order[1]), most_east=360)]


def as_angles(survey: Survey, first: int, second: int) -> list[Choice]:
    """The options that read two columns as a position on a sphere."""
    choices: list[Choice] = []
    for north, east in orders(survey, first, second):
        if np.percentile(survey.values(east), 98) > 180 or words(survey.table.header[north]) == "glat":
            choices.append({"coords": survey.spelled(east, north), "metric": SKY.name})
        choices.append({"coords": survey.spelled(north, east), "metric": GEO.name})
    return choices
