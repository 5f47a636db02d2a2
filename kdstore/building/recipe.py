"""A build's options, checked."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdstore.base.limits import DEFAULT_LEAF_SIZE, MAX_DIMENSIONS, MAX_LEAF_SIZE, SCALES, SPLITS
from kdstore.errors import DataError, UsageError
from kdstore.interface import checks
from kdstore.interface.source import Source
from kdstore.spaces.metrics import METRICS, MINKOWSKI
from kdstore.spaces.space import Space, space_for


@dataclass(frozen=True)
class Recipe:
    space: Space
    p: float
    split: str
    leaf_size: int
    threads: int | None
    shard: bool = False  # whether this is one of a set, whose labels may all lie in the others

    @classmethod
    def checked(
        cls,
        source: Source,
        p: Any = 2,
        period: Any = None,
        scale: Any = None,
        split: Any = "spread",
        leaf_size: Any = DEFAULT_LEAF_SIZE,
        threads: Any = None,
    ) -> "Recipe":
        if not 1 <= len(source.coords) <= MAX_DIMENSIONS:
            raise DataError(f"points take 1 to {MAX_DIMENSIONS:,} dimensions, not {len(source.coords):,}")
        return cls(
            _checked_space(source.metric, len(source.coords), period, scale),
            checks.minkowski_p(p, source.metric),
            checks.choice("split", split, SPLITS),
            min(checks.whole_number("leaf_size", leaf_size), MAX_LEAF_SIZE),
            None if threads is None else checks.whole_number("threads", threads),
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
