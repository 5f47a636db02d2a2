"""The one plan of a build: which columns are coordinates, which is the label, and which are stored."""

from dataclasses import dataclass, replace

import numpy as np

from kdstore.base.text import fold
from kdstore.errors import AmbiguousInputError, DataError, UsageError
from kdstore.tables.angles import AngleRange
from kdstore.tables.names import find_column, find_columns, find_label, listed, unique_names
from kdstore.tables.options import ReadOptions, RoleOptions
from kdstore.tables.points import PointReader
from kdstore.tables.positions import Position, refuse_unnamed_position, stated_position, with_metric
from kdstore.tables.survey import Survey
from kdstore.tables.table import Table

_TELLING_ROWS = 10  # so many that run 1, 2, 3... do so by design
_DWARFING = 100  # times the range of every other column
_RARE = 0.05  # as a share of the rows: so few words in a column of numbers are slips


@dataclass(frozen=True)
class Layout:
    """The columns of the first of several files, to which those of the others are matched."""

    names: tuple[str, ...]
    named: bool

    def positions_in(self, table: Table) -> list[int]:
        """Where each of these columns stands in another file."""
        if self.named and table.named:
            theirs = {fold(name): column for column, name in enumerate(table.names)}
            if theirs.keys() == set(map(fold, self.names)):
                return [theirs[fold(name)] for name in self.names]
        elif len(table.names) == len(self.names):
            return list(range(len(self.names)))
        raise DataError(f"{table.name} has the columns {listed(table.names)}, unlike the first: {listed(self.names)}")


@dataclass(frozen=True)
class Plan:
    """Columns by their place in the layout. Small and picklable, so that other processes can read more files alike."""

    layout: Layout
    position: Position
    label: int | None
    kept: tuple[int, ...]
    key: int | None = None  # one of those
    factors: tuple[float, ...] = ()  # degrees per unit of each coordinate, for a file that declares none

    def arrange(self, table: Table) -> tuple[Table, list[int]]:
        """A file's table with any geometry spread, and where each column of the layout stands in that."""
        if geometry := self.position.geometry:
            geometry.refuse_other_system(table)
            table = geometry.spread(table)
        places = self.layout.positions_in(table)
        usual = {places[column]: factor for column, factor in zip(self.position.coords, self.factors, strict=False)}
        table.declared = replace(table.declared, degrees_per_unit={**usual, **table.declared.degrees_per_unit})
        return table, places

    def reader(self, table: Table, places: list[int], options: ReadOptions, angles: AngleRange | None) -> PointReader:
        """For what `arrange` returned."""
        stored = [places[column] for column in (self.label, *self.kept) if column is not None]
        return PointReader(
            table, [places[c] for c in self.position.coords], self.position.metric, options, angles, stored
        )


def make_plan(table: Table, options: RoleOptions) -> Plan:
    """Follow the options, guess the rest, and stop where a guess could give wrong neighbours."""
    if table.sample is None:
        raise DataError(f"{table.name} has no data rows")
    if len(table.sample.faults) == len(table.sample):
        fix = "if the layout was misread, give `delimiter=` or `skip_lines=`" if table.declared.delimiter else "mend it"
        raise DataError(f"{table.sample.place(0)}{table.sample.faults[0]}; {fix}")
    key = label = None
    if options.key is not None and not _is_word(options.key, "none"):
        key = find_column(table.names, options.key, table.name)
        table.declared = replace(table.declared, identifiers=table.declared.identifiers | {key})
    survey = Survey(table)
    if options.label is not None and not _is_word(options.label, "none"):
        label = find_column(table.names, options.label, table.name)
    position = stated_position(survey, options, label)
    taken = _used_by(table, position)
    if options.label is None:
        label = _named_label(table, (*taken, key))
    if position and position.basis == "names" and label is not None:
        _refuse_leaving_features_out(survey, position, label)
    is_for_learning = label is not None
    if options.label is None and label is None and not table.declared.is_array:
        texts = survey.holding("text", without=taken)
        label = texts[0] if len(texts) == 1 else None
    position = position or _every_number(survey, options, label, is_for_learning)
    if label in (*position.coords, *taken):
        raise UsageError(f"column {table.names[label]!r} cannot be both a coordinate and the label")
    if key is not None and key in (*position.coords, *taken, label):
        role = "the label" if key == label else "a coordinate"
        raise UsageError(f"column {table.names[key]!r} cannot be both {role} and the key")

    names = table.names
    if position.geometry:
        names = unique_names((*table.header, *position.geometry.added_names(table)))
    roles = {label, *position.coords}
    if options.keep is None or _is_word(options.keep, "all"):
        wanted = tuple(column for column in range(len(names)) if column not in taken)
    else:
        wanted = (
            ()
            if _is_word(options.keep, "none")
            else find_columns(names, options.keep, table.name, table.declared.vectors)
        )
    kept = tuple(column for column in wanted if column not in roles)
    if key is not None and key not in kept:
        kept = (key, *kept)
    return Plan(Layout(names, table.named), position, label, kept, key)


def _is_word(option: object, word: str) -> bool:
    return isinstance(option, str) and fold(option) == word


def _used_by(table: Table, position: Position | None) -> tuple[int, ...]:
    """The table's own columns that a position comes from."""
    if position is None:
        return ()
    return (table.names.index(position.geometry.name),) if position.geometry else position.coords


def _named_label(table: Table, taken: tuple[int | None, ...]) -> int | None:
    named = find_label(table.header)
    label = table.declared.label if named is None else named
    return None if label in taken else label


def _refuse_leaving_features_out(survey: Survey, position: Position, label: int) -> None:
    """A table with a label may be one for learning, in which x and y are only two of the features."""
    if others := survey.holding("numbers", without=(label, *position.coords)):
        raise AmbiguousInputError(
            f"{survey.table.name} has a label, so {survey.listed(others)} may count in the distance too."
        ).offering(
            {"coords": survey.spelled(*position.coords)},
            {"coords": survey.spelled(*sorted([*position.coords, *others]))},
        )


def _every_number(survey: Survey, options: RoleOptions, label: int | None, is_for_learning: bool) -> Position:
    table, numeric = survey.table, survey.holding("numbers", without=(label,))
    if not table.declared.is_array:
        refuse_unnamed_position(survey, numeric, options, is_for_learning)
        if numeric[:1] == [0] and len(numeric) > 1:
            numeric = _without_identifier(survey, numeric, options, label)
    if not numeric:
        raise DataError(
            f"{table.name} has no column of numbers among {listed(table.names)}; check `delimiter=` and `coords=`"
        )
    if not table.declared.is_array and len(numeric) > 1:
        _refuse_class(survey, numeric, options, label)
        _refuse_codes(survey, numeric)
    return Position(*with_metric(survey, tuple(numeric), options.metric), "numbers")


def _refuse_class(survey: Survey, numeric: list[int], options: RoleOptions, label: int | None) -> None:
    if label is not None or options.label is not None:
        return
    if classes := list(filter(survey.may_be_class, dict.fromkeys((numeric[-1], numeric[0])))):
        raise AmbiguousInputError(
            f"{survey.table.name}: column {classes[0] + 1} ({survey.listed(classes[:1])}) holds a few whole numbers, "
            "and may be the class."
        ).offering(*({"label": survey.spelled(column)} for column in classes), {"label": "none"})


def _without_identifier(survey: Survey, numeric: list[int], options: RoleOptions, label: int | None) -> list[int]:
    """A first column that only numbers the rows is left out if that is certain, and asked about if it is likely."""
    table, rest, first = survey.table, numeric[1:], survey.values(0)
    is_long = len(first) >= _TELLING_ROWS
    counts = survey.counts_rows(0)
    if counts and not table.named and len(rest) > 1 and (is_long or not all(map(survey.is_whole, rest))):
        return rest
    is_serial = (
        is_long
        and len(rest) > 1
        and survey.is_whole(0)
        and len(np.unique(first)) > 0.9 * len(first)
        and all(np.ptp(first) > _DWARFING * np.ptp(survey.values(c)) for c in rest if len(survey.values(c)))
    )
    if (counts and is_long) or is_serial:
        _refuse_class(survey, rest, options, label)  # first, as naming the coordinates would end that question
        raise AmbiguousInputError(f"{table.name}: the first column may only number the rows.").offering(
            {"coords": survey.spelled(*rest)}, {"coords": survey.spelled(*numeric)}
        )
    return numeric


def _refuse_codes(survey: Survey, numeric: list[int]) -> None:
    """A column of codes, most of which happen to be numbers, must not cost the rows that have the others."""
    strays = np.array([survey.strays(column) for column in numeric])
    strays = strays[:, 2 * strays.sum(axis=0) <= len(numeric)]  # a row that is mostly words is itself at fault
    codes = [column for column, own in zip(numeric, strays, strict=True) if own.sum() > _RARE * len(survey.sample)]
    if codes and len(codes) < len(numeric):
        row = int(survey.strays(codes[0]).argmax())
        example = survey.sample.columns[codes[0]][row].as_py()
        raise AmbiguousInputError(
            f"{survey.sample.place(row)}, column {codes[0] + 1} ({survey.listed(codes[:1])}): {example!r:.60} is not a "
            "number, so that column may hold codes. If it is a coordinate, mend the cell."
        ).offering({"coords": survey.spelled(*(column for column in numeric if column not in codes))})
