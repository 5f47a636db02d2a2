"""Which arrays an index has. The writer and the reader both derive them from the header, here."""

import copy
import json
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xxhash

from kdstore.base.column import DTYPES, Kind
from kdstore.base.shape import BLOCK, FAN, Shape, ceil_div
from kdstore.interface.info import IndexInfo
from kdstore.spaces.metrics import METRICS
from kdstore.spaces.space import Space, space_for

FORMAT = b"kdstore"
FORMAT_VERSION = 2  # the one that is written
CHECKSUM_SIZE = 32  # hex digits of XXH3-128
CLASSES = "classes"
_REALS = {"float32": "<f4", "float64": "<f8"}
_ENCODER = json.JSONEncoder(allow_nan=False, sort_keys=True, check_circular=False)
# Fields that /metadata has only where they differ from these, so that the same index keeps its version in format 2.
_USUAL: dict[str, Any] = {"angle_unit": None, "key": None, "classes_as_text": False}
_USUAL |= {"k": 5, "weights": "uniform", "ties": "lowest"}


class Spec(NamedTuple):
    shape: tuple[int, ...]
    dtype: str

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * np.dtype(self.dtype).itemsize

    @property
    def nbytes(self) -> int:
        return self.shape[0] * self.row_bytes


class Cells(NamedTuple):
    """How a stored column, or the list of classes, is laid out."""

    kind: Kind
    length: int
    text_bytes: int = 0
    nullable: bool = False


def column_group(number: int) -> str:
    """Groups are numbered, so that a column's name can be any text."""
    return f"columns/{number}"


def new_checksum(data: Any = b"") -> Any:
    return xxhash.xxh3_128(data)


@dataclass
class Header:
    info: IndexInfo
    space: Space
    cells: dict[str, Cells]  # by group
    sketched: bool  # whether it holds its points' sketch
    checksums: dict[str, str] = field(default_factory=dict)  # by array

    def __post_init__(self) -> None:
        self.shape = Shape(self.info.points, self.info.leaf_size)

    @property
    def holds_lengths(self) -> bool:
        """In place of the originals: a float32 vector is its float64 direction times its length, rounded."""
        return self.sketched and self.space.metric.needs_direction and self.info.dtype == "float32"

    @cached_property
    def specs(self) -> dict[str, Spec]:
        info, shape, axes = self.info, self.shape, self.space.tree_dimensions
        given = _REALS[info.dtype]
        real = given if self.space.plain else "<f8"
        specs = {
            "nodes/split_dim": Spec((1 << shape.depth,), "<u2"),
            "nodes/split_value": Spec((1 << shape.depth,), real),
            "nodes/boxes": Spec((shape.level_starts[-1], axes, 2, FAN), real),
            "nodes/first_rows": Spec((shape.level_starts[-1], FAN), "<u4"),
            "points": Spec((shape.blocks, axes, BLOCK), real),
            "rows": Spec((info.points,), "<u4"),
        }
        if self.sketched:
            specs["sketch/centre"] = Spec((axes,), "<f8")
            specs["sketch/lengths"] = Spec((shape.blocks, BLOCK), "<f8")
            specs["sketch/codes"] = Spec((shape.blocks, ceil_div(axes, 2), BLOCK, 2), "<i2")
        if self.space.plain or self.holds_lengths or info.key is not None:
            specs["locator"] = Spec((info.points,), "<u2")
        if info.key is not None:
            specs["keys"] = Spec((info.points,), "<u8")
        if self.holds_lengths:
            specs["lengths"] = Spec((info.points,), "<f8")
        elif not self.space.plain:
            specs["originals"] = Spec((info.points, info.dimensions), given)
        if info.row_count != info.points:
            specs["source_rows"] = Spec((info.points,), "<i8")
        if info.label is not None:
            specs["labels"] = Spec((info.points,), np.min_scalar_type(-info.class_count - 1).str)
        for group, cells in self.cells.items():
            text = cells.kind == "text"
            specs[f"{group}/values"] = Spec((cells.text_bytes if text else cells.length,), DTYPES[cells.kind])
            if text:
                specs[f"{group}/offsets"] = Spec((cells.length + 1,), "<i8")
            if cells.nullable:
                specs[f"{group}/valid"] = Spec((cells.length,), "|u1")
        return specs

    def sealed(self, checksums: dict[str, str]) -> "Header":
        """With its arrays' checksums, and the version that follows from them."""
        header = copy.copy(self)  # with its specs, which `replace` would have to work out again
        header.checksums = checksums
        header.info = self.info.with_version(new_checksum(header.encode()).hexdigest())
        return header

    def encode(self) -> bytes:
        """The file's /metadata. Every field is listed, so that no change to IndexInfo can change the format."""
        info = self.info
        fields = {
            "points": info.points,
            "row_count": info.row_count,
            "coords": info.coords,
            "dtype": info.dtype,
            "metric": info.metric,
            "p": _or_null(info.p),
            "period": info.period and [_or_null(size) for size in info.period],
            "scale": info.scale,
            "centre": self.space.centre,
            "width": self.space.width,
            "split": info.split,
            "leaf_size": info.leaf_size,
            "label": info.label,
            "label_kind": info.label_kind,
            "class_count": info.class_count,
            "columns": list(info.columns.items()),
            "layout": info.layout,
            "named": info.named,
            "cells": {group: cells._asdict() for group, cells in self.cells.items()},
            "checksums": self.checksums,
            "shards": 0,
        }
        fields |= {name: getattr(info, name) for name, usual in _USUAL.items() if getattr(info, name) != usual}
        fields |= {"sketched": True} if self.sketched else {}
        return _ENCODER.encode(fields).encode()

    def encode_origin(self) -> bytes:
        """The file's /origin, which is no part of the version, and so starts with a checksum of its own."""
        info = self.info
        fields = {"built_at": info.built_at, "built_from": info.built_from, "updated_from": info.updated_from}
        text = json.dumps(fields).encode()
        return new_checksum(text).hexdigest().encode() + text

    def with_origin(self, data: bytes) -> "Header":
        if new_checksum(data[CHECKSUM_SIZE:]).hexdigest().encode() != data[:CHECKSUM_SIZE]:
            raise ValueError("/origin does not match its checksum")
        fields = json.loads(data[CHECKSUM_SIZE:])
        built_from, updated_from = tuple(fields["built_from"]), tuple(fields["updated_from"])
        info = replace(self.info, built_at=fields["built_at"], built_from=built_from, updated_from=updated_from)
        return replace(self, info=info)

    @classmethod
    def decode(cls, text: bytes) -> "Header":
        fields: dict[str, Any] = json.loads(text)
        info = IndexInfo(
            version=new_checksum(text).hexdigest(),
            points=fields["points"],
            row_count=fields["row_count"],
            coords=tuple(fields["coords"]),
            dtype=fields["dtype"],
            metric=fields["metric"],
            p=fields["p"] or np.inf,
            period=fields["period"] and tuple(size or np.inf for size in fields["period"]),
            scale=fields["scale"],
            split=fields["split"],
            leaf_size=fields["leaf_size"],
            label=fields["label"],
            label_kind=fields["label_kind"],
            class_count=fields["class_count"],
            columns=dict(fields["columns"]),
            layout=tuple(fields["layout"]),
            named=fields["named"],
            **{name: fields.get(name, usual) for name, usual in _USUAL.items()},
        )
        centre, width = (fields[name] and tuple(fields[name]) for name in ("centre", "width"))
        space = space_for(METRICS[info.metric], info.dimensions, info.period, info.scale, centre, width)
        cells = {group: Cells(**layout) for group, layout in fields["cells"].items()}
        return cls(info, space, cells, fields.get("sketched", False), fields["checksums"])


def _or_null(number: float) -> float | None:
    """Standard JSON has no infinity."""
    return None if number == np.inf else number
