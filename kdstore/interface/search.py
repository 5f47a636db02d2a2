"""A search's options. They are checked once, here, and then travel unchanged: to the kernels, a shard or a server."""

import math
from typing import Any, NamedTuple

from kdstore.base.limits import ALGORITHMS, TIES, WEIGHTS
from kdstore.errors import UsageError
from kdstore.interface import checks
from kdstore.interface.filters import Conditions, conditions
from kdstore.interface.info import IndexInfo
from kdstore.interface.quantities import in_distance_unit


class NotBriefError(Exception):
    """A brief search has given up. A server then runs it again on a thread."""


class Search(NamedTuple):
    """Each kind of query reads the options that apply to it. A request's fields have the same names."""

    k: int = 1
    p: float = 2.0
    max_distance: float = math.inf
    where: Conditions = ()
    algorithm: str = "auto"
    limit: int | None = None  # on a radius search's hits
    weights: str = "uniform"
    ties: str = "lowest"
    column: str | None = None  # to average
    more_columns: tuple[str, ...] = ()
    power: float = 1.0  # of distance weights, in a mean
    threads: int | None = None
    brief: bool = False  # whether to raise NotBriefError rather than work for more than a moment

    @property
    def finds_k(self) -> bool:
        """Whether every point is a candidate, so that no neighbour is missing where the index has k points."""
        return self.max_distance == math.inf and not self.where


def checked_search(
    info: IndexInfo,
    *,
    k: Any = 1,
    p: Any = None,
    max_distance: Any = None,
    where: Any = None,
    algorithm: Any = "auto",
    limit: Any = None,
    weights: Any = None,
    ties: Any = None,
    column: Any = None,
    more_columns: Any = (),
    power: Any = None,
    threads: Any = None,
    brief: bool = False,
) -> Search:
    """From the keywords of `Index`'s methods."""
    if power is not None and (weights := weights or "distance") != "distance":
        raise UsageError("a power applies to distance weights; leave out `weights=`, or make them distance")
    options = (
        checks.whole_number("k", k),
        info.p if p is None else checks.minkowski_p(p, info.metric),
        math.inf
        if max_distance is None
        else checks.at_least("max_distance", in_distance_unit(max_distance, info.metric), 0),
        () if where is None else conditions(where, info),
        "auto" if algorithm == "auto" else checks.choice("algorithm", algorithm, ALGORITHMS),
        None if limit is None else min(checks.whole_number("limit", limit), info.points),
        info.weights if weights is None else checks.choice("weights", weights, WEIGHTS),
        info.ties if ties is None else checks.choice("ties", ties, TIES),
        None if column is None else _numeric_column(column, info),
        tuple(_numeric_column(name, info) for name in more_columns) if more_columns else (),
        1.0 if power is None else _power(power),
        None if threads is None else checks.threads(threads),
        brief,
    )
    return tuple.__new__(Search, options)  # half the time of Search(...), which counts in a one-point call


def _numeric_column(column: Any, info: IndexInfo) -> str:
    name = info.resolve(column)
    if info.kinds[name] == "text":
        raise UsageError(f"column {name!r} holds text, which has no mean; name a numeric column, or use classify")
    return name


def _power(power: Any) -> float:
    if not 0 < (checked := checks.at_least("power", power, 0)) < math.inf:
        raise UsageError(f"power must be above 0 and finite, not {power!r:.40}")
    return checked
