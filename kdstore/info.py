"""What an index says about itself: small at any index size, and the same locally and remotely."""

from dataclasses import dataclass, field
from functools import cached_property

from kdstore.column import Kind
from kdstore.errors import UsageError


def fold(name: str) -> str:
    """Column names match without regard to case or stray spaces."""
    return " ".join(name.split()).casefold()


@dataclass(frozen=True)
class IndexInfo:
    version: str  # a hash of the content
    points: int
    row_count: int  # the input's data rows, skipped ones counted
    coords: tuple[str, ...]  # geo: latitude, longitude; sky: right ascension, declination
    dtype: str  # "float32" or "float64"
    metric: str
    p: float
    period: tuple[float, ...] | None  # inf on an axis that does not wrap
    scale: str | None
    split: str
    leaf_size: int
    label: str | None = None  # the label column's name
    label_kind: Kind | None = None
    class_count: int = 0
    columns: dict[str, Kind] = field(default_factory=dict)  # stored columns, without coordinates and label
    layout: tuple[str, ...] = ()  # every column of the table that was built, in its order
    named: bool = False  # whether those names came from a header
    shards: int = 0  # 0 for a single file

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
