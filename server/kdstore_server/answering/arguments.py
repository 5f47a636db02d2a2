"""Reading a request's fields into an index's arguments, within the server's limits."""

from typing import Any

import numpy as np

from kdstore.base.arrays import Floats
from kdstore.errors import DataError, LimitError
from kdstore.interface import checks
from kdstore.interface.info import IndexInfo
from kdstore.interface.search import Search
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


def search(request: Any, info: IndexInfo, **defaults: Any) -> Search:
    where = request.where
    at_most(len(where), protocol.MAX_CONDITIONS, "the number of conditions")
    at_most(sum(len(each.values) for each in where), protocol.MAX_FILTER_VALUES, "the number of filter values")
    asked = codec.get_search(request, info, **defaults)
    at_most(asked.k, protocol.MAX_K, "k")
    return asked if asked.k <= info.points else asked._replace(k=info.points)  # replies leave missing neighbours out


def column_names(request: Any, info: IndexInfo) -> list[str]:
    if not request.columns:
        return []
    at_most(len(request.columns), protocol.MAX_COLUMNS, "the number of columns")
    return list(dict.fromkeys(map(info.resolve, request.columns)))
