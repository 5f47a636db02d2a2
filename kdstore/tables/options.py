"""What a user can say about a table, which overrides every guess. Imports little, so `--help` may use it."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, fields
from os import PathLike
from typing import Any, Self

from kdstore.errors import UsageError

INPUT_FORMATS = (
    *("csv", "arff", "jsonl", "json", "parquet", "xlsx", "npy", "npz", "hdf5"),
    *("las", "ply", "pcd", "pts", "xyz", "geojson", "gpkg", "shapefile", "fits", "ecsv"),
)
ANGLE_UNITS = ("degrees", "hours", "radians")
DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", "space": " "}

Columns = str | int | Sequence[str | int]


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a choice to the reader."""

    input_format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None  # one character, or a key of DELIMITERS; a space stands for any run of blanks
    quote: str | None = None  # one character, or "none"
    decimal: str | None = None
    header: bool | None = None
    skip_lines: int | None = None
    angle_unit: str | None = None

    def __post_init__(self) -> None:
        if self.input_format not in (None, *INPUT_FORMATS):
            raise UsageError(f"the input format must be one of {', '.join(INPUT_FORMATS)}, not {self.input_format!r}")
        if self.delimiter not in (None, *DELIMITERS) and not _is_mark(self.delimiter, but=self.quote or '"'):
            raise UsageError(f"the delimiter must be one character, tab or space, not {self.delimiter!r}")
        if self.quote not in (None, "none") and not _is_mark(self.quote, but=" "):
            raise UsageError(f"the quote must be one character or none, not {self.quote!r}")
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")
        if self.angle_unit not in (None, *ANGLE_UNITS):
            raise UsageError(f"the angle unit must be one of {', '.join(ANGLE_UNITS)}, not {self.angle_unit!r}")
        if self.skip_lines is not None and not (isinstance(self.skip_lines, int) and self.skip_lines >= 0):
            raise UsageError(f"the lines to skip must be a whole number, not {self.skip_lines!r}")
        try:
            codecs.encode("", self.encoding or "utf-8").decode()
        except (LookupError, TypeError, AttributeError):
            raise UsageError(f"there is no encoding {self.encoding!r}; try utf-8, utf-16 or cp1252") from None

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        for name in keywords.keys() - known:
            raise UsageError(f"there is no option {name!r}; the options for reading are {', '.join(known)}")
        return cls(**keywords)


@dataclass(frozen=True)
class RoleOptions:
    """Which columns are what. None leaves a choice to the plan."""

    coords: Columns | None = None
    label: str | int | None = None
    key: str | int | None = None
    keep: Columns | None = "all"
    metric: str | None = None
    skip_bad_rows: bool = False
    may_be_radians: bool = False  # whether the geo metric was asked for by scikit-learn's name
    flat: bool = False  # whether a p, period or scale was given, which only plain coordinates can have


def is_flat(p: Any, period: Any, scale: Any) -> bool:
    """For `RoleOptions.flat`."""
    return p not in (None, 2) or period is not None or scale is not None


def split_options(keywords: dict[str, Any]) -> tuple[RoleOptions, ReadOptions]:
    names = {field.name for field in fields(RoleOptions)}
    roles = RoleOptions(**{name: value for name, value in keywords.items() if name in names})
    return roles, ReadOptions.of({name: value for name, value in keywords.items() if name not in names})


def with_part(inputs: Sequence[Any], chosen: str) -> list[Any]:
    """The inputs, with `FILE:PART` in place of the file that it names a part of."""
    return [chosen if isinstance(item, str | PathLike) and chosen.startswith(f"{item}:") else item for item in inputs]


def _is_mark(value: object, but: str) -> bool:
    return isinstance(value, str) and len(value) == 1 and value.isascii() and value not in ("\r", "\n", "\0", but)
