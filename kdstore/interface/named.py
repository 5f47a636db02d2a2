"""Queries whose values have names, which are matched to an index's coordinates."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kdstore.base.text import fold
from kdstore.errors import DataError
from kdstore.interface.info import IndexInfo
from kdstore.interface.quantities import in_degrees
from kdstore.spaces.naming import angle_pairs


def by_name(queries: Any, info: IndexInfo) -> Any:
    """The coordinates in the index's order, where both it and the queries have names. Otherwise the queries."""
    columns = _named_values(queries, info)
    if columns is None:
        return queries
    names, given = list(columns), {fold(name): name for name in columns}
    vector = fold(info.coords[0]).removesuffix("_1")
    if info.named and all(fold(name) in given for name in info.coords):
        names = [given[fold(name)] for name in info.coords]
    elif len(pairs := angle_pairs(names, info.metric)) == 1:
        names = [names[place] for place in pairs[0]]
    elif info.named and vector in given and fold(info.coords[-1]) == f"{vector}_{info.dimensions}":
        return np.asarray(columns[given[vector]]).tolist()
    elif info.named:
        missing = next(name for name in info.coords if fold(name) not in given)
        raise DataError(f"the queries lack the column {missing!r}; the index has {', '.join(info.coords)}")
    values = [in_degrees(columns[name], info.metric) for name in names]
    if any(np.ma.is_masked(column) for column in values):
        raise DataError("queries have masked values; fill or drop them")
    return np.column_stack([np.asarray(column) for column in values])


def _named_values(queries: Any, info: IndexInfo) -> Mapping[str, Any] | None:
    """Each name's column of values, or its one value. None for queries without names."""
    if hasattr(queries, "dims") and hasattr(queries, "sel") and not isinstance(queries, Mapping):  # an xarray
        labels = {
            dim: queries[dim].values
            for dim in queries.dims
            if dim in queries.coords and _are_names(queries[dim].values)
        }
        matching = [
            dim
            for dim, names in labels.items()
            if fold(info.coords[0]) in map(fold, names) or angle_pairs(names, info.metric)
        ]
        dim = matching[-1] if matching else queries.dims[-1] if queries.dims else None
        if dim not in labels:
            return None
        return {str(name): queries.sel({dim: name}).values for name in queries[dim].values}
    names = getattr(queries, "column_names", None) or getattr(queries, "columns", None)
    if names is None:
        names = getattr(getattr(queries, "dtype", None), "names", None)
    if names is None and hasattr(queries, "keys"):  # a mapping, or a row of a data frame
        names = list(queries.keys())
        if info.dimensions == 1 and fold(info.coords[0]) not in map(fold, map(str, names)):
            return None  # a column of queries, each of which has a name
    if names is None or not len(names) or not _are_names(names):
        return None
    return {name: queries[name] for name in names}


def _are_names(names: Any) -> bool:
    return all(isinstance(name, str) for name in names)
