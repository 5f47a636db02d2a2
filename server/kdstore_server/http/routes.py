"""The query routes and their options, which have the commands' names. Reading and describing them both start here."""

from typing import Any, NamedTuple

from kdstore.base.limits import ALGORITHMS, TIES, WEIGHTS
from kdstore.interface.titles import HIT_COLUMNS
from kdstore.spaces.metrics import UNIT_NAMES


class Option(NamedTuple):
    form: str  # a key of FORMS
    description: str
    choices: tuple[str, ...] = ()
    repeats: bool = False  # whether a URL may give it several times


class Route(NamedTuple):
    kind: str
    summary: str
    options: tuple[str, ...]
    required: tuple[str, ...]
    members: tuple[str, ...]  # of each record, before any stored columns


_TEXT, _NUMBER = {"type": "string"}, {"type": "number"}
_NUMBERS = {"type": "array", "items": _NUMBER}
_TEXTS = {"type": "array", "items": _TEXT}
# Each form's JSON Schema in a URL, and what a body may hold besides that.
FORMS: dict[str, tuple[dict[str, Any], list[dict[str, Any]]]] = {
    "text": (_TEXT, []),
    "count": ({"type": "integer", "minimum": 1}, []),
    "number": (_NUMBER, [_TEXT]),
    "flag": ({"type": "boolean"}, []),
    "distance": (_TEXT, [_NUMBER]),
    "radii": (_TEXT, [_NUMBER, _NUMBERS]),
    "corner": (_TEXT, [_NUMBERS]),
    "points": (_TEXT, [_NUMBERS, {"type": "array", "items": _NUMBERS}]),
    "rows": (_TEXT, [{"type": "integer"}, {"type": "array", "items": {"type": "integer"}}]),
    "keys": (_TEXT, [{"type": "integer"}, {"type": "array", "items": {"type": ["string", "integer"]}}]),
    "names": (_TEXT, [_TEXTS]),
    "filter": (_TEXT, [_TEXTS, {"type": "object"}]),
}

OPTIONS = {
    "point": Option("points", "A query, such as 1.5,2. On a geo index, latitude comes first.", repeats=True),
    "row": Option("rows", "Rows of the index, counted from 0, such as 4,17.", repeats=True),
    "key": Option("keys", "The key of a row. An unknown one is left out of the answer.", repeats=True),
    "low": Option("corner", "The box's low corner. -inf leaves a side open."),
    "high": Option("corner", "The box's high corner."),
    "k": Option("count", "The number of neighbours. The default is 1, or the index's for a vote or a mean."),
    "radius": Option("radii", "The radius, inclusive. It takes a unit on a geo or sky index, as in 300km."),
    "unit": Option("text", "The unit of a radius that has none.", tuple(UNIT_NAMES)),
    "limit": Option("count", "Only this many of the nearest hits of each query."),
    "column": Option("names", "The numeric columns to average, as A,B. The default is the label.", repeats=True),
    "power": Option("number", "Weigh a neighbour by 1 / distance to this power."),
    "weights": Option("text", "How much a neighbour counts. The default is the index's.", tuple(WEIGHTS)),
    "ties": Option("text", "Which class wins a tied vote. The default is the index's.", tuple(TIES)),
    "probabilities": Option("flag", "Add a member p_CLASS for every class."),
    "algorithm": Option("text", "How to search. The answer is the same.", tuple(ALGORITHMS)),
    "p": Option("number", "The Minkowski p, from 1 to inf. The default is the index's."),
    "max-distance": Option("distance", "Ignore neighbours beyond it. It takes a unit on a geo or sky index."),
    "where": Option("filter", "Only points that pass, such as cc=DE,FR or id!=7. All must hold.", repeats=True),
    "columns": Option("names", "What to show of each point: all, none or A,B. The default is all."),
    "with-input": Option("flag", "Show each query's coordinates, and keep queries with no hit."),
    "version": Option("text", "The version that must answer. The default is the current one."),
}
OTHER_NAMES = {
    "points": "point",
    "rows": "row",
    "keys": "key",
    "r": "radius",
    "max_distance": "max-distance",
    "with_input": "with-input",
}

_NEAREST, _BALL = ("k", "p", "max-distance", "where"), ("radius", "unit", "p", "where")


def _route(kind: str, summary: str, required: tuple[str, ...], others: tuple[str, ...], *members: str) -> Route:
    options = (*required, *others, *(["with-input"] if "point" in required else []), "version")
    return Route(kind, summary, tuple(dict.fromkeys(options)), required, members)


ROUTES = {
    "query": _route(
        "Query", "Each query's nearest neighbours", ("point",), (*_NEAREST, "columns", "algorithm"), *HIT_COLUMNS
    ),
    "classify": _route(
        "Classify",
        "The vote of each query's neighbours",
        ("point",),
        (*_NEAREST, "weights", "ties", "probabilities"),
        *("query", "label", "probability"),
    ),
    "regress": _route(
        "Regress",
        "A column's mean over the neighbours",
        ("point",),
        (*_NEAREST, "column", "weights", "power"),
        "query",
        "value",
    ),
    "radius": _route(
        "Radius", "The points within a radius", ("point", "radius"), (*_BALL, "limit", "columns"), *HIT_COLUMNS
    ),
    "count": _route("Count", "The number of points within a radius", ("point", "radius"), _BALL, "query", "count"),
    "box": _route("Box", "The points between two corners", ("low", "high"), ("where", "columns"), "row"),
    "neighbors": _route(
        "Neighbors", "The nearest others of indexed points", ("row",), (*_NEAREST, "columns"), *HIT_COLUMNS
    ),
    "take": _route("Take", "Stored values by row", ("row",), ("columns",), "row"),
    "get": _route("Get", "Stored values by key", ("key",), ("columns",), "row"),
}
