"""Which columns are coordinates, which is the label, and which are stored."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from kdstore.base.arrays import Floats
from kdstore.base.text import fold
from kdstore.errors import DataError, UsageError
from kdstore.spaces.metrics import GEO, MINKOWSKI, SPHERES
from kdstore.tables import names as naming
from kdstore.tables.names import Columns, find_column, find_columns, listed
from kdstore.tables.table import Chunk, Table

_MOST_CLASSES = 100
_ROW_NUMBER_NAMES = ("", "row", "no", "nr", "num", "number", "row number")


@dataclass(frozen=True)
class Roles:
    """Columns by position in `layout`. Small and picklable, so that other processes can read more files alike."""

    layout: tuple[str, ...]
    named: bool
    coords: tuple[int, ...]
    metric: str
    label: int | None
    kept: tuple[int, ...]

    def positions_in(self, table: Table) -> list[int]:
        """Where each column of `layout` stands in another file of the same set."""
        if self.named and table.named:
            theirs = {fold(name): column for column, name in enumerate(table.names)}
            if theirs.keys() == set(map(fold, self.layout)):
                return [theirs[fold(name)] for name in self.layout]
        elif len(table.names) == len(self.layout):
            return list(range(len(self.layout)))
        raise DataError(f"{table.name} has the columns {listed(table.names)}, unlike the first: {listed(self.layout)}")


class Survey:
    """What a table's first rows show about its columns."""

    def __init__(self, table: Table, sample: Chunk) -> None:
        self.table, self._sample = table, sample
        self.content = cache(self._content)

    def _content(self, column: int) -> str:
        if self._sample.is_matrix:
            return "numbers"
        if self.table.named and self._is_identifier(column):
            return "identifier"
        from kdstore.tables.cells import content_of

        return content_of(self._sample, column)

    def holding(self, content: str, without: tuple[int | None, ...] = ()) -> list[int]:
        columns = range(len(self.table.names))
        return [column for column in columns if column not in without and self.content(column) == content]

    def values(self, column: int) -> Floats:
        from kdstore.tables.cells import numbers_of

        values = numbers_of(self._sample.columns[column], self._sample.decimal)
        return values[np.isfinite(values)]

    def is_whole(self, column: int) -> bool:
        return not (self.values(column) % 1).any()

    def counts_rows(self, column: int) -> bool:
        values = self.values(column)
        return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())

    def may_be_class(self, column: int) -> bool:
        values = self.values(column)
        return self.is_whole(column) and 0 < len(np.unique(values)) <= min(_MOST_CLASSES, len(values) // 2)

    def _is_identifier(self, column: int) -> bool:
        name = self.table.header[column]
        if column == 0 and naming.words(name) in _ROW_NUMBER_NAMES and (not name or self.counts_rows(0)):
            return not {"col", "column"} & set(map(fold, self.table.names))
        return naming.is_identifier(name)


def choose_roles(
    table: Table, coords: Columns | None, label: str | int | None, keep: Columns | None, metric: str | None
) -> Roles:
    """Follow the options, guess the rest, and stop where a guess could give wrong neighbours."""
    if table.sample is None:
        raise DataError(f"{table.name} has no data rows")
    if len(table.sample.faults) == len(table.sample):
        raise DataError(table.sample.place(0) + table.sample.faults[0])
    names, survey = table.names, Survey(table, table.sample)
    given = () if coords is None else find_columns(names, coords, table.name)
    if coords is not None and not given:
        raise UsageError("coords names no column; name some, or leave it out")
    target = None if label is None or _is_word(label, "none") else find_column(names, label, table.name)
    axes = given or _named_axes(table, metric, target)
    if label is None:
        target = _guess_label(survey, axes)
    if not given:
        axes = _guess_axes(survey, axes, target, label_is_settled=label is not None)
    if target in axes:
        raise UsageError(f"column {names[target]!r} cannot be both a coordinate and the label")
    axes, metric = _with_metric(names, axes, metric)
    others = tuple(column for column in range(len(names)) if column != target and column not in set(axes))
    if keep is not None and not _is_word(keep, "all"):
        wanted = () if _is_word(keep, "none") else find_columns(names, keep, table.name)
        others = tuple(column for column in wanted if column in others)
    return Roles(names, table.named, axes, metric, target, others)


def _is_word(option: object, word: str) -> bool:
    return isinstance(option, str) and fold(option) == word


def _named_axes(table: Table, metric: str | None, label: int | None) -> tuple[int, ...]:
    names = ["" if column == label else name for column, name in enumerate(table.header)]
    if metric in SPHERES:
        return naming.find_angles(names, metric) or _refuse_bare_xy(table, naming.find_xyz(names), metric)
    xyz = naming.find_xyz(names)
    if xyz and (metric is not None or table.kind == "cloud"):
        return xyz
    found = [axes for axes in (xyz, *(naming.find_angles(names, name) for name in SPHERES)) if axes]
    if len(found) > 1:
        choices = " or ".join("--coords " + ",".join(names[column] for column in axes) for axes in found)
        raise UsageError(f"{table.name} has more than one set of coordinates; choose with {choices}")
    return found[0] if found else ()


def _refuse_bare_xy(table: Table, xyz: tuple[int, ...], metric: str) -> tuple[int, ...]:
    if xyz and metric == GEO.name:
        raise UsageError(f"{table.name}: x is often the longitude; give --coords LATITUDE,LONGITUDE, such as y,x")
    return xyz


def _guess_label(survey: Survey, axes: tuple[int, ...]) -> int | None:
    if survey.table.kind == "array":
        return None
    named = naming.find_label(survey.table.header)
    if named is not None and named not in axes:
        return named
    texts = survey.holding("text", without=axes)
    return texts[0] if len(texts) == 1 else None


def _guess_axes(survey: Survey, named: tuple[int, ...], label: int | None, label_is_settled: bool) -> tuple[int, ...]:
    table, names = survey.table, survey.table.names
    if named and table.kind == "cloud":
        return named
    numeric = survey.holding("numbers", without=(label, *named))
    if table.kind == "array" and numeric:
        return tuple(numeric)
    if not named and numeric[:1] == [0] and len(numeric) > 1 and survey.counts_rows(0):
        numeric = _without_row_numbers(survey, numeric)
    if not named and not numeric:
        raise DataError(f"{table.name} has no column of numbers among {listed(names)}; check --delimiter and --coords")
    if label is None and not label_is_settled and len(named) + len(numeric) > 1:
        measured = sorted([*named, *numeric])
        for column in (measured[-1], measured[0]):
            if column in numeric and survey.may_be_class(column):
                raise UsageError(
                    f"{table.name}: column {column + 1} ({names[column]!r}) holds a few whole numbers, and may be "
                    f"the class; give --label {column + 1} if it is, another --label COLUMN, or --label none"
                )
    if named and numeric and label is not None:
        raise UsageError(
            f"{table.name}: should {listed(names[column] for column in numeric)} count in the distance? Give "
            f"--coords {','.join(names[column] for column in named)} if not, or list every coordinate"
        )
    return named or tuple(numeric)


def _without_row_numbers(survey: Survey, numeric: list[int]) -> list[int]:
    """The first column runs 1, 2, 3...: row numbers, unless the table is too small or too narrow to tell."""
    table, rest = survey.table, numeric[1:]
    long = len(survey.values(0)) >= 10
    if not table.named and len(rest) > 1 and (long or not all(map(survey.is_whole, rest))):
        return rest
    if long:
        raise UsageError(f"{table.name}: the first column may only number the rows; say which to use with --coords")
    return numeric


def _with_metric(names: tuple[str, ...], axes: tuple[int, ...], metric: str | None) -> tuple[tuple[int, ...], str]:
    """Angles are put in their metric's order, whatever order they were named in."""
    for candidate in SPHERES:
        suits = metric in (None, candidate) and len(axes) == 2
        if suits and (pair := naming.find_angles([names[column] for column in axes], candidate)):
            return (axes[pair[0]], axes[pair[1]]), candidate
    if metric in SPHERES and len(axes) != 2:
        raise UsageError(f"the {metric} metric takes two coordinates, not {len(axes)}; name them with --coords A,B")
    return axes, metric or MINKOWSKI.name
