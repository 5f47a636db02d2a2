"""What an index says about itself: small at any index size, and the same locally and remotely."""

import reprlib
from dataclasses import dataclass, field
from functools import cached_property

from kdstore.base.column import Kind
from kdstore.base.limits import DEFAULT_VOTERS
from kdstore.base.text import fold
from kdstore.errors import UsageError


@dataclass(frozen=True)
class IndexInfo:
    """What `index.info` says about an index.

    Attributes:
        version: A hash of the content.
        points: The number of indexed points.
        row_count: The number of data rows in the input, skipped ones included.
        coords: The coordinates' names, in the order that queries give them.
        dtype: How the coordinates are stored: `"float32"` or `"float64"`.
        metric: The metric's name.
        p: The Minkowski p that queries use unless they give their own.
        period: The size of the periodic box along each axis, with infinity where it does not wrap, or `None`.
        scale: The kind of scaling, or `None`.
        split: The rule that chose each node's axis.
        leaf_size: The number of points in a leaf.
        label: The label column's name, or `None`.
        label_kind: That column's kind: `"int"`, `"float"`, `"bool"` or `"text"`.
        class_count: The number of distinct labels.
        columns: A mapping from each stored column's name to its kind, without the coordinates and the label.
        layout: Every column of the table that was built, in its order.
        named: Whether those names came from a header.
        shards: The number of shards, or 0 for a single file.
        angle_unit: `"hours"` or `"radians"` if the table that was built gave its angles so. The index holds degrees.
        key: The name of the stored column whose values identify the rows, or `None`.
        k: The number of neighbours that `classify` and `regress` use unless they are given their own.
        weights: Their default weighting.
        ties: The default for who wins a tied vote.
        classes_as_text: Whether labels sort as text even if all are numbers, as they do in scikit-learn.
        built_at: When the file was written, in UTC and ISO 8601, or `None` if it does not say. It is no part of the
            version, and nor are the next two.
        built_from: The names of the files that were built, without their folders.
        updated_from: Those of the changes in the latest update.
    """

    version: str
    points: int
    row_count: int
    coords: tuple[str, ...]
    dtype: str
    metric: str
    p: float
    period: tuple[float, ...] | None
    scale: str | None
    split: str
    leaf_size: int
    label: str | None = None
    label_kind: Kind | None = None
    class_count: int = 0
    columns: dict[str, Kind] = field(default_factory=dict)
    layout: tuple[str, ...] = ()
    named: bool = False
    shards: int = 0
    angle_unit: str | None = None
    key: str | None = None
    k: int = DEFAULT_VOTERS
    weights: str = "uniform"
    ties: str = "lowest"
    classes_as_text: bool = False
    built_at: str | None = field(default=None, compare=False)
    built_from: tuple[str, ...] = field(default=(), compare=False)
    updated_from: tuple[str, ...] = field(default=(), compare=False)

    def __repr__(self) -> str:
        shown = {name: getattr(self, name) for name in ("points", "coords", "metric", "label", "columns", "key")}
        return f"<IndexInfo: {', '.join(f'{name}={reprlib.repr(value)}' for name, value in shown.items() if value)}>"

    def with_version(self, version: str) -> "IndexInfo":
        """As `dataclasses.replace`, which would take a twentieth of a small build's time."""
        info = object.__new__(IndexInfo)
        vars(info).update(vars(self), version=version)
        return info

    @property
    def dimensions(self) -> int:
        return len(self.coords)

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """Every name that `take` and `where` accept: coordinates, label, stored columns."""
        kinds: dict[str, Kind] = dict.fromkeys(self.coords, "float")
        if self.label is not None and self.label_kind is not None:
            kinds[self.label] = self.label_kind
        return kinds | self.columns

    @cached_property
    def stored_names(self) -> tuple[str, ...]:
        """The label and the stored columns."""
        return tuple(self.kinds)[self.dimensions :]

    @property
    def table_names(self) -> tuple[str, ...]:
        """All that the index holds, in the order of the table that was built."""
        return tuple(name for name in dict.fromkeys((*self.layout, *self.kinds)) if name in self.kinds)

    def resolve(self, column: str | int) -> str:
        """The stored name of a column given by name, by its number from 1, as "last" or as "label"."""
        known, wanted = self.kinds, str(column)
        if wanted in known:
            return wanted
        aliases = {str(number): name for number, name in enumerate(self.layout, 1)}
        if self.layout:
            aliases["last"] = self.layout[-1]
        if self.label is not None:
            aliases["label"] = self.label
        aliases |= {fold(name): name for name in reversed(known)}
        name = aliases.get(fold(wanted))
        if name is None or name not in known:
            raise UsageError(f"there is no column {wanted!r}; the index has {', '.join(map(repr, known))}")
        return name
