"""Values that carry a unit, as astropy's do. NumPy would drop it without a word."""

from typing import Any

from kdstore.errors import DataError
from kdstore.spaces.metrics import METRICS


def unit_of(values: Any) -> Any:
    """None for plain numbers. pint calls it `units`."""
    unit = getattr(values, "unit", None) or (values.units if hasattr(values, "magnitude") else None)
    return unit if hasattr(unit, "is_equivalent") or hasattr(unit, "dimensionality") else None


def in_degrees(points: Any, metric: str) -> Any:
    """Coordinates without their unit."""
    return points if unit_of(points) is None else _converted(points, {"deg": 1.0} if _on_sphere(metric) else {})


def in_distance_unit(distances: Any, metric: str) -> Any:
    """A radius without its unit."""
    if isinstance(distances, float | int) or unit_of(distances) is None:
        return distances
    named = METRICS[metric].named_units
    return _converted(distances, {name: named[name].length for name in ("m", "deg") if name in named})


def _on_sphere(metric: str) -> bool:
    return metric in METRICS and METRICS[metric].sphere is not None


def _converted(values: Any, lengths: dict[str, float]) -> Any:
    unit = unit_of(values)
    for name, length in {**lengths, "": 1.0}.items():
        if hasattr(unit, "is_equivalent") and unit.is_equivalent(name):
            return values.value * (unit.to(name) * length)
    raise DataError(f"values in {str(unit)!r} cannot be converted, as the index has no such unit; give plain numbers")
