"""A build's options, checked."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdstore.base.limits import (
    DEFAULT_LEAF_SIZE,
    DEFAULT_VOTERS,
    MAX_DIMENSIONS,
    MAX_LEAF_SIZE,
    MAX_STORED_K,
    SCALES,
    SPLITS,
    TIES,
    WEIGHTS,
)
from kdstore.errors import DataError, UsageError
from kdstore.interface import checks
from kdstore.interface.source import Source
from kdstore.spaces.metrics import METRICS, MINKOWSKI
from kdstore.spaces.space import Space, space_for

_DEFAULTS: dict[str, Any] = {"p": 2, "period": None, "scale": None, "split": "spread", "leaf_size": DEFAULT_LEAF_SIZE}
_DEFAULTS |= {"k": DEFAULT_VOTERS, "weights": "uniform", "ties": "lowest"}


@dataclass(frozen=True)
class Recipe:
    space: Space
    p: float
    split: str
    leaf_size: int
    threads: int | None
    k: int
    weights: str
    ties: str
    part: bool = False  # whether the rows are only some of an index's, so that its labels may all lie in the others

    @classmethod
    def checked(cls, source: Source, threads: Any = None, **settings: Any) -> "Recipe":
        """A setting that is None or left out is the source's, if that has one."""
        if not 1 <= len(source.coords) <= MAX_DIMENSIONS:
            raise DataError(f"points take 1 to {MAX_DIMENSIONS:,} dimensions, not {len(source.coords):,}")
        given = {name: value for name, value in settings.items() if value is not None}
        if given.keys() & {"period", "scale"}:
            given = {"period": None, "scale": None} | given
        chosen = _DEFAULTS | dict(source.settings) | given
        if (k := checks.whole_number("k", chosen["k"])) > MAX_STORED_K:
            raise UsageError(f"an index stores a k of up to {MAX_STORED_K:,}, not {k:,}")
        return cls(
            _checked_space(source.metric, len(source.coords), chosen["period"], chosen["scale"]),
            checks.minkowski_p(chosen["p"], source.metric),
            checks.choice("split", chosen["split"], SPLITS),
            min(checks.whole_number("leaf_size", chosen["leaf_size"]), MAX_LEAF_SIZE),
            checks.threads(threads),
            k,
            checks.choice("weights", chosen["weights"], WEIGHTS),
            checks.choice("ties", chosen["ties"], TIES),
        )


def _checked_space(name: Any, dimensions: int, period: Any, scale: Any) -> Space:
    metric = METRICS[checks.choice("metric", name, METRICS)]
    if metric.sphere and dimensions != 2:
        raise UsageError(f"the {name} metric takes 2 coordinates, not {dimensions}; choose them with `coords=`")
    if [period is not None, scale is not None, not metric.flat].count(True) > 1:
        raise UsageError(f"period, scale and a metric other than {MINKOWSKI.name} exclude each other; give only one")
    if scale is not None:
        checks.choice("scale", scale, SCALES)
    return space_for(metric, dimensions, None if period is None else _checked_period(period, dimensions), scale)


def _checked_period(period: Any, dimensions: int) -> tuple[float, ...]:
    sizes = [period] if np.ndim(period) == 0 else list(period)
    if len(sizes) == 1:
        sizes *= dimensions
    if len(sizes) != dimensions:
        raise UsageError(f"period takes one size, or one for each of the {dimensions} axes, not {len(sizes)}")
    return tuple(checks.at_least("period", size or math.inf, 0) for size in sizes)
