"""An index as a table, so that it can be built again in another way."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kdstore.interface.index import Index
from kdstore.interface.info import IndexInfo
from kdstore.interface.scan import scan
from kdstore.spaces.metrics import METRICS, SPHERES
from kdstore.spaces.naming import angle_pairs
from kdstore.tables.table import Chunk, Declared, Table


@dataclass(frozen=True)
class IndexInput:
    index: Index
    name: str

    def __len__(self) -> int:
        return len(self.index)

    def table(self) -> Table:
        from kdstore.base.arrow import from_numpy  # every build loads this module, and an array needs no Arrow

        info = self.index.info
        names = info.table_names

        def chunks() -> Iterator[Chunk]:
            for batch in scan(self.index):
                assert batch.rows is not None
                cells = batch.cells | dict(zip(info.coords, map(from_numpy, batch.points.T), strict=True))
                yield Chunk([cells[name] for name in names], f"{self.name}, row", batch.rows)

        in_degrees = dict.fromkeys(map(names.index, info.coords), 1.0) if METRICS[info.metric].sphere else {}
        declared = Declared(degrees_per_unit=in_degrees, row_count=info.row_count)
        return Table(self.name, names, chunks(), info.points, declared)


def roles_of(info: IndexInfo, given: dict[str, Any]) -> dict[str, Any]:
    """The options that keep an index's columns in their roles, as far as the given ones leave that open."""
    roles: dict[str, Any] = {"label": info.label or "none", "key": info.key}
    if given.get("coords") is None:
        roles["metric"] = metric = given.get("metric") or info.metric
        are_named = metric in SPHERES and info.dimensions == 2 and angle_pairs(info.coords, metric)
        if metric == info.metric or metric not in SPHERES or are_named:  # else the plan asks which is the latitude
            roles["coords"] = info.coords
    return given | {name: value for name, value in roles.items() if given.get(name) is None}
