"""Which columns of a query file hold an index's coordinates."""

from collections.abc import Sequence

from kdstore.base.text import fold
from kdstore.errors import AmbiguousInputError, DataError, UsageError
from kdstore.interface.info import IndexInfo
from kdstore.spaces.metrics import GEO
from kdstore.spaces.naming import angle_pairs
from kdstore.tables import degrees
from kdstore.tables.names import find_columns, find_label, find_xyz, listed
from kdstore.tables.options import Columns, ReadOptions, RoleOptions
from kdstore.tables.positions import geometry_columns, geometry_position, is_geometry
from kdstore.tables.survey import Survey
from kdstore.tables.table import Table

Match = tuple[Table, Sequence[int]]  # the table, with any geometry spread, and its columns in the index's order


def match_columns(
    table: Table, info: IndexInfo, coords: Columns | None, taken: Sequence[int | None], options: ReadOptions
) -> Match:
    """`taken` are the columns that are known to hold something else."""
    survey, declared = Survey(table), table.declared
    if not table.named and options.header is None:
        _refuse_header_of_numbers(survey, info)
    if coords is not None:
        return _given(survey, info, coords)
    unsuited = None
    if declared.geometry is not None:
        try:
            return _from_geometry(survey, declared.geometry, info)
        except (DataError, UsageError) as error:  # its other columns may still have the index's coordinates
            unsuited = error
    if columns := _by_name(survey, info):
        return table, columns
    if unsuited:
        raise unsuited
    if len(shapes := geometry_columns(survey)) == 1:
        return _from_geometry(survey, shapes[0], info)
    return table, _by_shape(survey, info, taken)


def _given(survey: Survey, info: IndexInfo, coords: Columns) -> Match:
    table = survey.table
    columns = find_columns(table.names, coords, table.name, table.declared.vectors)
    if info.dimensions > 1 and is_geometry(survey, columns):
        return _from_geometry(survey, columns[0], info, is_chosen=True)
    if len(columns) != info.dimensions:
        raise UsageError(f"`coords=` names {len(columns)} columns, but the index has {listed(info.coords)}")
    pairs = angle_pairs([table.header[column] for column in columns], info.metric)
    return table, [columns[place] for place in pairs[0]] if pairs else columns


def _from_geometry(survey: Survey, column: int, info: IndexInfo, is_chosen: bool = False) -> Match:
    from kdstore.tables.geometry import is_geographic

    table = survey.table
    position = geometry_position(survey, column, RoleOptions(metric=info.metric))
    assert position.geometry
    crs = position.geometry.crs
    if info.metric != GEO.name and not is_chosen and crs and is_geographic(crs, table.name):
        raise AmbiguousInputError(f"{table.name} is in degrees, and the index is not a {GEO.name} index.").offering(
            {"coords": survey.spelled(column)}
        )
    if not 2 <= info.dimensions <= len(position.coords):
        raise DataError(
            f"{table.name} has points in {len(position.coords)} dimensions, but the index has {info.dimensions}"
        )
    return position.geometry.spread(table), position.coords[: info.dimensions]


def _by_name(survey: Survey, info: IndexInfo) -> Sequence[int]:
    """By the index's own names, or by any spelling of its angles. Empty if neither is there."""
    table = survey.table
    folded = {fold(name): column for column, name in enumerate(table.names)}
    if table.named and info.named and all(fold(name) in folded for name in info.coords):
        return [folded[fold(name)] for name in info.coords]
    pairs = angle_pairs(table.header, info.metric)
    if len(pairs) > 1:
        raise AmbiguousInputError(f"{table.name} has more than one pair of angles.").offering(
            *({"coords": survey.spelled(*pair)} for pair in pairs)
        )
    return pairs[0] if pairs else ()


def _by_shape(survey: Survey, info: IndexInfo, taken: Sequence[int | None]) -> Sequence[int]:
    """For a file that lacks the index's names."""
    table, declared = survey.table, survey.table.declared
    is_geo = info.metric == GEO.name
    if declared.position and is_geo and declared.in_degrees:
        return declared.position[1::-1]
    if len(declared.position) == info.dimensions:
        return declared.position
    if not table.named:
        return _by_position(survey, info, taken)
    if len(lists := [own for own in declared.vectors.values() if len(own) == info.dimensions]) == 1 and not is_geo:
        return lists[0]
    xyz = find_xyz(table.header)
    if info.named or (xyz and is_geo):
        missing = next(name for name in info.coords if fold(name) not in map(fold, table.names))
        pairs = degrees.suggested_pairs(survey) if is_geo else []
        raise DataError(
            f"{table.name} has no column {missing!r}: it has {listed(table.names)}, and the index needs "
            f"{listed(info.coords)}; say which match with `coords=`"
        ).offering(*({"coords": survey.spelled(*order)} for pair in pairs for order in degrees.orders(survey, *pair)))
    if len(xyz) == info.dimensions:
        return xyz
    if len(table.names) == len(info.layout) > info.dimensions:
        return _by_position(survey, info, taken)
    numeric = survey.holding("numbers", without=(*taken, find_label(table.header)))
    if len(numeric) != info.dimensions:
        raise DataError(
            f"{table.name} has {len(numeric)} columns of numbers, and the index has {info.dimensions} unnamed "
            "dimensions; say which match with `coords=`"
        )
    return numeric


def _refuse_header_of_numbers(survey: Survey, info: IndexInfo) -> None:
    """Names such as 2019, 2020 would pass for the first query."""
    sample = survey.sample
    if info.named and not sample.is_matrix and {*info.coords} <= {cells[0].as_py() for cells in sample.columns}:
        raise AmbiguousInputError(f"{sample.place(0)} may be a header or a query.").offering(
            {"header": True}, {"header": False}
        )


def _by_position(survey: Survey, info: IndexInfo, taken: Sequence[int | None]) -> Sequence[int]:
    """Just the coordinates, or the layout of the table that was built."""
    table = survey.table
    free = [column for column in range(len(table.names)) if column not in taken]
    layout = info.layout if set(info.coords) <= set(info.layout) else info.coords
    built = [layout.index(name) for name in info.coords]
    if len(free) == info.dimensions:
        if built != sorted(built) and not table.declared.is_array:
            as_built = [free[sorted(built).index(place)] for place in built]
            raise AmbiguousInputError(
                f"{table.name} has no header, and the index has {listed(info.coords)}, but was built from "
                f"{listed(layout[column] for column in sorted(built))} in that order."
            ).offering({"coords": survey.spelled(*as_built)}, {"coords": survey.spelled(*free)})
        return free
    for columns in (free, range(len(table.names))):
        if len(columns) == len(layout):
            return [columns[column] for column in built]
    whole = "" if len(layout) == info.dimensions else f" (or {len(layout)} columns, as built)"
    raise DataError(
        f"{table.name} has {len(free)} columns, but the index has {info.dimensions} dimensions{whole}; "
        "choose columns with `coords=`"
    )
