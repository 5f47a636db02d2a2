"""A request once it has been read and checked, and the limits that the server puts on it."""

from typing import NamedTuple

from kdstore.base.arrays import Array
from kdstore.errors import LimitError
from kdstore.interface.checks import Radii
from kdstore.interface.filters import each_condition
from kdstore.interface.info import IndexInfo
from kdstore.interface.search import Search
from kdstore.v1 import protocol

KINDS = ("Query", "Classify", "Regress", "Radius", "Count", "Box", "Neighbors", "Take", "Get", "Classes")


class Request(NamedTuple):
    kind: str  # one of KINDS
    search: Search
    subjects: Array | range  # what is asked about: points, a box's two corners, rows, keys or class codes
    radii: Radii = 0.0


def at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise LimitError(f"{what} is {count:,}, over the server's limit of {limit:,}")


def limit_filter(conditions: int, values: int) -> None:
    at_most(conditions, protocol.MAX_CONDITIONS, "the number of conditions")
    at_most(values, protocol.MAX_FILTER_VALUES, "the number of filter values")


def limited(search: Search, info: IndexInfo) -> Search:
    at_most(search.k, protocol.MAX_K, "k")
    at_most(len(search.more_columns), protocol.MAX_COLUMNS, "the number of columns")
    limit_filter(len(each_condition(search.where)), 0)
    return search if search.k <= info.points else search._replace(k=info.points)  # replies leave missing neighbours out
