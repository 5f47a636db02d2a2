"""Which columns are the coordinates, and under which metric.

The answer comes from the first of these that has one: the user's options, what the file declares, the columns' names,
and last every numeric column. Where the values speak against it, there is a question instead.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NoReturn

import numpy as np

from kdstore.errors import AmbiguousInputError, Choice, DataError, UsageError
from kdstore.spaces.metrics import GEO, METRICS, MINKOWSKI, SPHERES
from kdstore.spaces.naming import angle_pairs, is_bare_angle
from kdstore.tables import degrees
from kdstore.tables.names import find_columns, find_xyz
from kdstore.tables.options import RoleOptions
from kdstore.tables.survey import Survey

if TYPE_CHECKING:
    from kdstore.tables.geometry import Geometry

AS_PLAIN: Choice = {"metric": MINKOWSKI.name}
_HEIGHT_OVER_DEGREES = 20  # heights in metres spread at least so many times as widely as their positions in degrees


@dataclass(frozen=True)
class Position:
    coords: tuple[int, ...]
    metric: str
    basis: Literal["option", "declared", "names", "numbers"]
    geometry: "Geometry | None" = None  # the column that the coordinates are to be spread from


def stated_position(survey: Survey, options: RoleOptions, label: int | None) -> Position | None:
    """The position by the options, the file or the names, if any of those gives one."""
    declared = survey.table.declared
    if options.coords is not None:
        return _given(survey, options)
    if declared.geometry is not None:
        return geometry_position(survey, declared.geometry, options)
    if declared.position:
        return _cloud(survey, options)
    return None if declared.is_array else _named(survey, options, label)


def with_metric(survey: Survey, coords: tuple[int, ...], metric: str | None) -> tuple[tuple[int, ...], str]:
    """Angles are put in their metric's order, whatever order they were named in."""
    for name in SPHERES if len(coords) == 2 else ():
        if metric in (None, name) and (pairs := angle_pairs([survey.table.header[c] for c in coords], name)):
            return (coords[pairs[0][0]], coords[pairs[0][1]]), name
    if metric in SPHERES and len(coords) != 2:
        pairs = degrees.suggested_pairs(survey) or degrees.precise_neighbours(survey, list(coords))
        choices = (choice for pair in pairs for choice in degrees.as_angles(survey, *pair))
        raise UsageError(
            f"the {metric} metric takes two coordinates, not {len(coords)}; name them with `coords=`"
        ).offering(*(choice for choice in choices if choice["metric"] == metric))
    return coords, metric or MINKOWSKI.name


def refuse_unnamed_position(survey: Survey, numeric: list[int], options: RoleOptions, labelled: bool) -> None:
    """Every numeric column is a sound guess only if nothing in the table looks like a position."""
    if options.metric or options.flat or survey.table.declared.is_array:
        return
    suggested = degrees.suggested_pairs(survey)
    # In a table for learning, names such as box_x and box_y are only two of its features.
    in_plane = [] if labelled or len(suggested) > 2 else [pair for pair in suggested if {*pair} != {*numeric}]
    on_sphere = [
        (north, east)
        for north, east in suggested
        if degrees.may_be_degrees(survey, north, east) or degrees.is_named_angle(survey, north, east)
    ]
    if on_sphere := on_sphere or degrees.precise_neighbours(survey, numeric):
        _ask_about_degrees(survey, on_sphere)
    if in_plane:
        raise AmbiguousInputError(
            f"{survey.table.name}: {survey.listed(in_plane[0][::-1])} may be a position, or every number may count."
        ).offering(*({"coords": survey.spelled(east, north), **AS_PLAIN} for north, east in in_plane), AS_PLAIN)


def geometry_position(survey: Survey, column: int, options: RoleOptions) -> Position:
    from kdstore.tables import geometry

    table, cells = survey.table, survey.sample.columns[column]
    (x, y, z), faults = geometry.read_shapes(cells)
    known = np.isfinite(x) & np.isfinite(y)
    if faults and not known.any():
        row, problem = next(iter(faults.items()))
        raise DataError(f"{survey.sample.place(row)}{problem}, and nor is any row near it.").offering(
            *({"coords": survey.spelled(*coords)} for coords in _named_sets(survey, options, None))
        )
    crs = geometry.crs_of(table, column)
    if crs is not None:
        geographic = geometry.is_geographic(crs, table.name)
    elif geometry.spelling_of(cells) in ("object", "pair") or options.metric == GEO.name:
        geographic = True
    else:
        geographic = degrees.fits(y[known], x[known]) and degrees.is_away_from_origin(y[known], x[known])
        swapped = degrees.fits(x[known], y[known]) and degrees.is_away_from_origin(x[known], y[known])
        if swapped and not geographic and options.metric is None and degrees.is_precise(x[known]):
            raise AmbiguousInputError(
                f"{table.name}: the points in {survey.listed([column])} may be degrees with the latitude first. If so, "
                "save them with the longitude first."
            ).offering(AS_PLAIN)
    if options.metric in SPHERES and (options.metric != GEO.name or not geographic):
        raise UsageError(f"{table.name}: the geometry does not hold the angles that the {options.metric} metric takes")
    metric = options.metric or (GEO if geographic else MINKOWSKI).name
    found = geometry.Geometry(table.names[column], metric == GEO.name, bool(np.nan_to_num(z).any()), crs)
    return Position(found.coords(table), metric, "declared", found)


def geometry_columns(survey: Survey) -> list[int]:
    """The columns of text whose cells are points."""
    if survey.sample.is_matrix:
        return []
    from kdstore.tables.geometry import holds_points

    return [column for column in survey.holding("text") if holds_points(survey.sample.columns[column])]


def is_geometry(survey: Survey, columns: tuple[int, ...]) -> bool:
    if len(columns) != 1 or survey.sample.is_matrix:
        return False
    from kdstore.tables.geometry import spelling_of

    return columns[0] == survey.table.declared.geometry or spelling_of(survey.sample.columns[columns[0]]) is not None


def _given(survey: Survey, options: RoleOptions) -> Position:
    table = survey.table
    assert options.coords is not None
    columns = find_columns(table.names, options.coords, table.name, table.declared.vectors)
    if not columns:
        raise UsageError("`coords=` names no column; name some, or leave it out")
    if is_geometry(survey, columns):
        return geometry_position(survey, columns[0], options)
    position = Position(*with_metric(survey, columns, options.metric), "option")
    if len(columns) == 2:
        _refuse_degrees(survey, position, options)
    return position


def _cloud(survey: Survey, options: RoleOptions) -> Position:
    declared = survey.table.declared
    x, y, *height = declared.position
    if options.metric == GEO.name:
        return Position((y, x), GEO.name, "declared")
    in_degrees = declared.in_degrees
    if in_degrees is None and height and degrees.may_be_degrees(survey, y, x):
        spreads = [np.ptp(survey.values(column)) if len(survey.values(column)) else 0 for column in declared.position]
        in_degrees = bool(spreads[2] > _HEIGHT_OVER_DEGREES * max(spreads[:2]))
    if in_degrees and options.metric is None and not options.flat:
        raise AmbiguousInputError(
            f"{survey.table.name}: {survey.listed([x, y])} are in degrees, which do not mix with heights."
        ).offering({"coords": survey.spelled(y, x), "metric": GEO.name}, AS_PLAIN)
    return Position(*with_metric(survey, declared.position, options.metric), "declared")


def _named(survey: Survey, options: RoleOptions, label: int | None) -> Position | None:
    table, sets = survey.table, _named_sets(survey, options, label)
    vectors = {name: own for name, own in table.declared.vectors.items() if len(own) > 1}
    wants_direction = options.metric is not None and METRICS[options.metric].needs_direction
    has_angles = any(with_metric(survey, coords, None)[1] in SPHERES for coords in sets)
    if not has_angles and (shapes := geometry_columns(survey)) and not (sets and _is_bare_pair(survey, shapes[0])):
        if len(shapes) == 1 and not sets and not _is_bare_pair(survey, shapes[0]):
            return geometry_position(survey, shapes[0], options)
        others = [{"coords": survey.spelled(*coords)} for coords in sets] or _all_numbers(survey, label)
        raise AmbiguousInputError(f"{table.name}: {survey.listed(shapes)} may hold each row's position.").offering(
            *({"coords": survey.spelled(column)} for column in shapes), *others
        )
    if vectors and (wants_direction or not sets):
        if len(vectors) > 1:
            raise AmbiguousInputError(f"{table.name} has more than one column of lists.").offering(
                *({"coords": name} for name in sorted(vectors, key=lambda name: -len(vectors[name])))
            )
        (coords,) = vectors.values()
        position = Position(*with_metric(survey, coords, options.metric), "declared")
        if len(coords) == 2:
            _refuse_degrees(survey, position, options)
        return position
    if len(sets) > 1:
        found = "; ".join(map(survey.listed, sets))
        raise AmbiguousInputError(f"{table.name} has more than one set of coordinates: {found}.").offering(
            *({"coords": survey.spelled(*coords)} for coords in sets)
        )
    if not sets:
        return None
    if options.metric == GEO.name and not has_angles:
        x, y, *_ = sets[0]
        raise AmbiguousInputError(f"{table.name}: x is often the longitude, but not always.").offering(
            {"coords": survey.spelled(y, x)}, {"coords": survey.spelled(x, y)}
        )
    position = Position(*with_metric(survey, sets[0], options.metric), "names")
    _refuse_degrees(survey, position, options)
    return position


def _named_sets(survey: Survey, options: RoleOptions, label: int | None) -> list[tuple[int, ...]]:
    """Each set of columns whose names make it a position, the likeliest first."""
    table = survey.table
    hidden = {label, *table.declared.identifiers}
    names = ["" if column in hidden else name for column, name in enumerate(table.header)]
    xyz = [found] if (found := find_xyz(names)) else []
    angles: list[tuple[int, ...]] = [
        pair
        for metric in SPHERES
        if options.metric == metric or options.metric not in SPHERES
        for pair in angle_pairs(names, metric)
    ]
    angles = [pair for pair in angles if all(is_bare_angle(names[column]) for column in pair)] or angles
    sets = angles + xyz
    if options.metric is not None:
        sets = (angles or xyz) if options.metric in SPHERES else (xyz or angles)
    if len(sets) > 1:
        return [coords for coords in sets if all(survey.has_coordinates(column) for column in coords)] or sets
    return sets


def _is_bare_pair(survey: Survey, column: int) -> bool:
    from kdstore.tables.geometry import spelling_of

    return spelling_of(survey.sample.columns[column]) == "pair"


def _all_numbers(survey: Survey, label: int | None) -> list[Choice]:
    numeric = survey.holding("numbers", without=(label,))
    return [{"coords": survey.spelled(*numeric)}] if numeric else []


def _refuse_degrees(survey: Survey, position: Position, options: RoleOptions) -> None:
    """Plain distance between degrees gives wrong neighbours without any sign of it."""
    undecided = options.metric is None and not options.flat and position.metric == MINKOWSKI.name
    declared, (first, second) = survey.table.declared, position.coords[:2]
    if not undecided or declared.is_array:
        return
    in_cloud = {first, second} <= set(declared.position) and declared.in_degrees is not None
    in_degrees = declared.in_degrees if in_cloud else degrees.may_be_degrees(survey, first, second)
    if in_degrees or degrees.is_named_angle(survey, first, second) or degrees.is_named_angle(survey, second, first):
        _ask_about_degrees(survey, [(first, second)])


def _ask_about_degrees(survey: Survey, pairs: list[tuple[int, int]]) -> NoReturn:
    raise AmbiguousInputError(
        f"{survey.table.name}: {survey.listed(pairs[0])} may be degrees, between which plain distance is wrong. "
        f"For the {GEO.name} metric, the latitude is named first."
    ).offering(*(choice for pair in pairs for choice in degrees.as_angles(survey, *pair)), AS_PLAIN)
