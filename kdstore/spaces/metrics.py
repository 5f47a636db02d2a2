"""The one description of each metric. Other code asks it, and never compares a metric's name.

It imports no NumPy, so `--help` may use it. `space.py` maps points as these descriptions say.
"""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kdstore.base.units import Conversion, Unit
from kdstore.errors import UsageError

EARTH_RADIUS = 6_371_008.8  # metres


class Angle(NamedTuple):
    """One coordinate of a point on a sphere, in degrees."""

    name: str
    limit: int  # it lies between -limit and limit
    column_pattern: str  # what tables call it, in lower-case words
    in_hours: bool = False  # whether it is customary to give it in hours


class Sphere(NamedTuple):
    angles: tuple[Angle, Angle]  # in the order that points give them
    up: int  # which of the two runs from pole to pole
    seam: int  # where the other one usually starts

    @property
    def around(self) -> int:
        return 1 - self.up


class NamedUnit(NamedTuple):
    """A unit that users may give distances in: `parts` of it make `length` in the metric's own unit."""

    parts: int
    length: float


@dataclass(frozen=True)
class Metric:
    name: str
    # The tree holds unit vectors, and this converts their measures. None where it holds the coordinates themselves.
    vector_unit: Unit | None = None
    sphere: Sphere | None = None
    named_units: dict[str, NamedUnit] = field(default_factory=dict)

    @property
    def flat(self) -> bool:
        """Whether distance is measured along the coordinates' own axes, so that p, period and scale apply."""
        return self.vector_unit is None

    @property
    def needs_direction(self) -> bool:
        """Whether a point stands for its direction from the origin, which the zero vector lacks."""
        return not self.flat and self.sphere is None


def _angle_units(degree: float) -> dict[str, NamedUnit]:
    return {"deg": NamedUnit(1, degree), "arcmin": NamedUnit(60, degree), "arcsec": NamedUnit(3600, degree)}


MINKOWSKI = Metric("minkowski")
GEO = Metric(
    "geo",
    Unit(Conversion.ARC.value, EARTH_RADIUS),
    Sphere(
        (Angle("latitude", 90, r"lat|\w*latitude"), Angle("longitude", 360, r"lon|lng|long|\w*longitude")),
        up=0,
        seam=-180,
    ),
    {
        "m": NamedUnit(1, 1.0),
        "km": NamedUnit(1, 1000.0),
        "mi": NamedUnit(1, 1609.344),
        **_angle_units(math.radians(EARTH_RADIUS)),
    },
)
SKY = Metric(
    "sky",
    Unit(Conversion.ARC.value, 180 / math.pi),
    Sphere(
        (
            Angle(
                "right ascension", 360, r"ra|raj2000|ra(deg|rad|hours?)|right ?ascension|alpha ?j2000", in_hours=True
            ),
            Angle("declination", 90, r"dec?|dec?j2000|dec?(deg|rad)|decl|declination|delta ?j2000"),
        ),
        up=1,
        seam=0,
    ),
    _angle_units(1.0),
)
COSINE = Metric("cosine", Unit(Conversion.HALF.value))

METRICS = {metric.name: metric for metric in (MINKOWSKI, GEO, SKY, COSINE)}
SPHERES = {name: metric.sphere for name, metric in METRICS.items() if metric.sphere}
UNIT_NAMES = tuple(dict.fromkeys(name for metric in METRICS.values() for name in metric.named_units))

# scikit-learn's names.
HAVERSINE = "haversine"
_NAMED_P = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1, "chebyshev": math.inf}
METRIC_NAMES = (*METRICS, HAVERSINE, *_NAMED_P)


def metric_and_p(name: Any, p: Any) -> tuple[Any, Any]:
    """For any of METRIC_NAMES, the metric's own name and the p that it implies. Anything else is left as it is."""
    if not isinstance(name, str) or name not in _NAMED_P:
        return GEO.name if name == HAVERSINE else name, p
    if p not in (None, _NAMED_P[name]):
        raise UsageError(f"the {name} metric has p={_NAMED_P[name]:g}, not {p}; leave p out")
    return MINKOWSKI.name, _NAMED_P[name]
