"""The unit of a table's angles: degrees, hours or radians."""

import math
import re
from dataclasses import dataclass, field

import numpy as np

from kdstore.base.arrays import Floats
from kdstore.base.text import words
from kdstore.errors import AmbiguousInputError, UsageError
from kdstore.interface.info import IndexInfo
from kdstore.spaces.metrics import GEO, METRICS, Angle, Metric, Sphere
from kdstore.tables.table import Table

DEGREES_PER_UNIT = {"degrees": 1.0, "hours": 15.0, "radians": 180 / math.pi}
_UNIT_IN_A_NAME = {"degrees": r"(deg|degrees?)\b", "hours": r"(\bh|hrs?|hours?)\b", "radians": r"(rad|radians?)\b"}

# A few rows fit any unit by chance. From these counts on, a fit is worth a question if the other unit is the likelier
# one, and even if it is not.
_TELLING_ROWS, _MANY_ROWS = 3, 20
_FIRST_FIELD = 0.5  # an extract of a catalogue in degrees often holds just its first field, around (0, 0)
_SLACK = 1.001  # for a pi that was rounded up


def _factor_of(unit: str, angle: Angle) -> float:
    """Degrees per unit. A declination is in degrees even beside hours."""
    return 1.0 if unit == "hours" and not angle.in_hours else DEGREES_PER_UNIT[unit]


def factors_of(unit: str, metric: Metric) -> list[float]:
    """Degrees per unit for each coordinate, where the user has named the unit."""
    if metric.sphere is None:
        raise UsageError(f"`angle_unit=` applies to positions on a sphere, not to the {metric.name} metric")
    if unit == "hours" and not any(angle.in_hours for angle in metric.sphere.angles):
        raise UsageError(f"the angles of the {metric.name} metric are never in hours")
    return [_factor_of(unit, angle) for angle in metric.sphere.angles]


def stated_factor(table: Table, column: int, angle: Angle) -> float | None:
    """Degrees per unit of a column, by what the file declares or else by its name."""
    if column in table.declared.degrees_per_unit:
        return table.declared.degrees_per_unit[column]
    return _named_factor(table.header[column], angle)


def input_factors(info: IndexInfo) -> tuple[float, ...]:
    """Degrees per unit of each coordinate in the table that an index was built from; none unless they are angles."""
    if not (sphere := METRICS[info.metric].sphere):
        return ()
    factors = factors_of(info.angle_unit or "degrees", METRICS[info.metric])
    named = [_named_factor(*pair) for pair in zip(info.coords, sphere.angles, strict=True)]
    return tuple(factor or 1.0 for factor in (named if named[sphere.around] == factors[sphere.around] else factors))


def _named_factor(name: str, angle: Angle) -> float | None:
    units = (unit for unit, word in _UNIT_IN_A_NAME.items() if re.search(word, words(name)))
    return next((_factor_of(unit, angle) for unit in units), None)


@dataclass
class AngleRange:
    """The range of the angles that were taken for degrees because nothing said otherwise."""

    sphere: Sphere
    rows: int = 0
    low: Floats = field(default_factory=lambda: np.full(2, np.inf))
    high: Floats = field(default_factory=lambda: np.full(2, -np.inf))
    fractional: bool = False

    def see(self, points: Floats) -> None:
        if self.rows and not self.fitting_units():  # no later row can change that
            return
        points = points[np.isfinite(points).all(axis=1)]
        if len(points):
            self.merge(
                AngleRange(self.sphere, len(points), points.min(axis=0), points.max(axis=0), bool((points % 0.5).any()))
            )

    def merge(self, other: "AngleRange") -> None:
        self.rows += other.rows
        self.low, self.high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        self.fractional |= other.fractional

    def fitting_units(self) -> list[str]:
        """Those besides degrees that all the angles so far could be in."""
        if not self.rows:
            return []
        size, up, around = np.maximum(-self.low, self.high), self.sphere.up, self.sphere.around
        fits = {
            "radians": size[up] <= _SLACK * math.pi / 2 and size[around] <= _SLACK * 2 * math.pi,
            "hours": self.sphere.angles[around].in_hours and self.low[around] >= 0 and self.high[around] <= 24,
        }
        return [unit for unit, fitting in fits.items() if fitting]

    def is_likely(self, unit: str) -> bool:
        """Whether a unit that fits is likelier than degrees."""
        if self.rows < _TELLING_ROWS:
            return False
        if unit == "radians":  # in degrees, all would lie in one small and mostly empty corner of the sphere
            return self.fractional and bool(np.abs([self.low, self.high]).max() > _FIRST_FIELD)
        # A field of sky is about as wide as it is high, and in hours looks 15 times too narrow.
        width, height = ((self.high - self.low)[axis] for axis in (self.sphere.around, self.sphere.up))
        return bool(width * math.sqrt(DEGREES_PER_UNIT["hours"]) < height)

    def refuse_doubt(self, name: str, only_if_likely: bool = False, suspect: str | None = None) -> None:
        """Stop if the angles may be in another unit. `suspect` is one that is worth a question whenever it fits."""
        fitting = self.fitting_units()
        likely = [unit for unit in fitting if self.is_likely(unit) or unit == suspect]
        if likely or (fitting and self.rows >= _MANY_ROWS and not only_if_likely):
            ranges = " and ".join(
                f"{angle.name} runs from {low:g} to {high:g}"
                for angle, low, high in zip(self.sphere.angles, self.low, self.high, strict=True)
            )
            units = dict.fromkeys([*likely, "degrees", *fitting])
            raise AmbiguousInputError(f"{name}: {ranges}, so the angles may be in {' or '.join(fitting)}.").offering(
                *({"angle_unit": unit} for unit in units)
            )


def refuse_radians(points: Floats, fix: str) -> None:
    """An array is otherwise never questioned, but scikit-learn's haversine metric takes radians."""
    assert GEO.sphere
    angles = AngleRange(GEO.sphere)
    if points.ndim == 2 and points.shape[1] == 2:
        angles.see(points)
    if angles.fitting_units():
        raise AmbiguousInputError(f"the points may be radians, and an index takes degrees; {fix}")
