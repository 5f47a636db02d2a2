"""What a column's name says about it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from kdstore.base.text import fold, words
from kdstore.errors import UsageError
from kdstore.spaces.naming import is_bare_angle
from kdstore.tables.options import Columns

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
    r"|(zip|post|postal) ?code|zip|fips|row ?names?"
)
_MOST_SPELLED = 12
_PLAIN_NAME = re.compile(r"(?!(?i:none|all)$)[^\W\d][\w .()/-]{0,40}")


def is_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(words(name)))


def is_familiar(name: str) -> bool:
    """Whether a cell reads like a column's name."""
    plain = words(name)
    return plain in ("x", "y", "z", "name", *_LABELS) or is_identifier(name) or is_bare_angle(name)


def find_label(names: Sequence[str]) -> int | None:
    plain = [words(name) for name in names]
    lone_y = () if {"x", "z"} & set(plain) else ("y",)  # as in x1, x2, y
    return next((plain.index(label) for label in (*_LABELS, *lone_y) if label in plain), None)


def find_xyz(names: Sequence[str]) -> tuple[int, ...]:
    plain = [words(re.sub(r"\(.*\)|\[.*\]", "", name)) for name in names]  # without a unit: "X (m)"
    return tuple(plain.index(axis) for axis in "xyz" if axis in plain) if {"x", "y"} <= set(plain) else ()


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


def find_columns(
    names: Sequence[str], wanted: Columns, where: str, vectors: Mapping[str, tuple[int, ...]]
) -> tuple[int, ...]:
    """As `find_column`, for a list or for text such as "a,b" or "2-5". A vector's name stands for all its columns."""
    if isinstance(wanted, str | int):
        wanted = [wanted] if wanted in names or wanted in vectors else str(wanted).split(",")
    by_name = {fold(name): own for name, own in vectors.items()}
    columns: list[int] = []
    for item in wanted:
        if item not in names and fold(str(item)) in by_name:
            columns += by_name[fold(str(item))]
            continue
        span = None if item in names else re.fullmatch(r"\s*(\d+)-(\d+|last)\s*", str(item))
        ends = [find_column(names, end, where) for end in (span.groups() if span else [item])]
        step = 1 if ends[0] <= ends[-1] else -1
        columns += range(ends[0], ends[-1] + step, step)
    if len(set(columns)) < len(columns):
        raise UsageError(f"a column is named twice in {listed(map(str, wanted))}")
    return tuple(columns)


def spelled(names: Sequence[str], columns: Sequence[int], named: bool) -> str:
    """Some columns as `find_columns` reads them: by name where that is short and plain, and otherwise by number."""
    chosen = [names[column] for column in columns]
    if named and len(chosen) <= _MOST_SPELLED and all(map(_PLAIN_NAME.fullmatch, chosen)):
        return ",".join(chosen)
    runs = ([column + 1 for _, column in run] for _, run in groupby(enumerate(columns), lambda at: at[1] - at[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in runs)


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
