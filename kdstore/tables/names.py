"""What a column's name says about it."""

import re
from collections.abc import Iterable, Sequence

from kdstore.base.text import fold
from kdstore.errors import UsageError
from kdstore.spaces.metrics import SPHERES

Columns = str | int | Sequence[str | int]

_LABELS = (
    "label",
    "labels",
    "class",
    "classes",
    "class label",
    "class name",
    "class id",
    "label id",
    "target",
    "classification",
    "category",
    "species",
    "variety",
    "outcome",
)
_IDENTIFIER = re.compile(
    r"(.* )?(id|uuid|guid)|id .*|idx|index|key|[fgo]id|(row|object|obj|geo|geoname)id|unnamed \d+|index level \d+"
    r"|(zip|post|postal) ?code|zip|fips"
)
_AXES = {name: [angle.column_pattern for angle in sphere.angles] for name, sphere in SPHERES.items()}
_NOT_AN_ANGLE = re.compile(r"\b(e|err|error|sigma|pm|rad|radians?)\b")


def words(name: str) -> str:
    """ "decimalLatitude" and "Decimal_Latitude" both become "decimal latitude"."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name))


def is_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(words(name)))


def is_familiar(name: str) -> bool:
    """Whether a cell reads like a column's name."""
    plain = words(name)
    axes = (pattern for pair in _AXES.values() for pattern in pair)
    return (
        plain in ("x", "y", "z", "name", *_LABELS) or is_identifier(name) or bool(re.fullmatch("|".join(axes), plain))
    )


def find_label(names: Sequence[str]) -> int | None:
    plain = [words(name) for name in names]
    lone_y = () if {"x", "z"} & set(plain) else ("y",)  # as in x1, x2, y
    return next((plain.index(label) for label in (*_LABELS, *lone_y) if label in plain), None)


def find_xyz(names: Sequence[str]) -> tuple[int, ...]:
    plain = [words(re.sub(r"\(.*\)|\[.*\]", "", name)) for name in names]  # without a unit: "X (m)"
    return tuple(plain.index(axis) for axis in "xyz" if axis in plain) if {"x", "y"} <= set(plain) else ()


def find_angles(names: Sequence[str], metric: str) -> tuple[int, ...]:
    """The (latitude, longitude) or (right ascension, declination) columns; () unless both are there."""
    plain = {column: words(name) for column, name in enumerate(names) if not _NOT_AN_ANGLE.search(words(name))}
    first, second = (
        [column for column, name in plain.items() if re.fullmatch(pattern, name)]
        or [column for column, name in plain.items() if re.search(rf"\b({pattern})\b", name)]
        for pattern in _AXES.get(metric, ("$^", "$^"))
    )
    if not first or not second or first == second:
        return ()
    if len(first + second) > 2:
        found = listed(names[column] for column in sorted(first + second))
        raise UsageError(f"{found} all look like coordinates; choose two with --coords A,B")
    return first[0], second[0]


def find_column(names: Sequence[str], wanted: str | int, where: str) -> int:
    """The position of a column given by its name, by its number from 1, or as "last"."""
    text = str(wanted)
    if text in names:
        return names.index(text)
    aliases = {str(column + 1): column for column in range(len(names))} | {"last": len(names) - 1}
    aliases |= {fold(name): column for column, name in enumerate(names)}
    if fold(text) not in aliases:
        raise UsageError(f"{where} has no column {text!r}; give a number from 1 to {len(names)}, or {listed(names)}")
    return aliases[fold(text)]


def find_columns(names: Sequence[str], wanted: Columns, where: str) -> tuple[int, ...]:
    """As `find_column`, for a list or for text such as "a,b" or "2-5"."""
    if isinstance(wanted, str | int):
        wanted = [wanted] if wanted in names else str(wanted).split(",")
    columns: list[int] = []
    for item in wanted:
        span = None if item in names else re.fullmatch(r"\s*(\d+)-(\d+|last)\s*", str(item))
        ends = [find_column(names, end, where) for end in (span.groups() if span else [item])]
        step = 1 if ends[0] <= ends[-1] else -1
        columns += range(ends[0], ends[-1] + step, step)
    if len(set(columns)) < len(columns):
        raise UsageError(f"a column is named twice in {listed(map(str, wanted))}")
    return tuple(columns)


def unique_names(header: Iterable[str]) -> tuple[str, ...]:
    """A column without a name is called after its number, and a repeated name gets that number too."""
    names: dict[str, str] = {}
    for number, cell in enumerate(header, 1):
        name = cell or f"column{number}"
        while fold(name) in names:
            name += f"_{number}"
        names[fold(name)] = name
    return tuple(names.values())


def listed(names: Iterable[object], most: int = 12) -> str:
    shown = [f"{name!r:.60}" for name in names]
    return ", ".join(shown if len(shown) <= most else [*shown[: most - 2], "...", shown[-1]])
