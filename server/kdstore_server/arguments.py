"""Reading a request's fields into an index's arguments, within the server's limits."""

from typing import Any

import numpy as np

from kdstore import checks
from kdstore.arrays import Floats
from kdstore.errors import DataError, LimitError
from kdstore.filters import conditions
from kdstore.info import IndexInfo
from kdstore.v1 import codec, protocol


def at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise LimitError(f"{what} is {count:,}, over the server's limit of {limit:,}")


def points(request: Any, info: IndexInfo) -> Floats:
    values, width = codec.array(request.coordinates, np.float64), request.dimensions
    if not width and len(values) != len(info.coords):
        raise DataError(
            f"the query has {len(values)} dimensions, but the index has {len(info.coords)}; "
            "to send several points, set `dimensions`"
        )
    if width and len(values) % width:
        raise DataError(f"{len(values)} coordinates are not a whole number of points of {width} dimensions")
    return checks.query_matrix(values.reshape(-1, width or len(values)), info)


def neighbour_count(request: Any, info: IndexInfo, default: int) -> int:
    k = request.k if request.HasField("k") else default
    at_most(k, protocol.MAX_K, "k")
    return min(k or checks.whole_number("k", k), info.points)


def keywords(request: Any, info: IndexInfo, *optional: str) -> dict[str, Any]:
    """`where`, and those of the optional fields that are set."""
    found = {name: getattr(request, name) for name in optional if request.HasField(name)}
    if where := request.where:
        at_most(len(where), protocol.MAX_CONDITIONS, "the number of conditions")
        at_most(sum(len(each.values) for each in where), protocol.MAX_FILTER_VALUES, "the number of filter values")
        found["where"] = conditions(map(codec.get_condition, where), info)
    return found


def column_names(request: Any, info: IndexInfo) -> list[str]:
    if not request.columns:
        return []
    at_most(len(request.columns), protocol.MAX_COLUMNS, "the number of columns")
    return list(dict.fromkeys(map(info.resolve, request.columns)))
