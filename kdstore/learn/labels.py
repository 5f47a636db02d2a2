"""Labels as class codes, for any kind of index."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from kdstore.base.arrays import Array, Ints, spans
from kdstore.base.column import Column
from kdstore.errors import UsageError
from kdstore.interface.filters import conditions, each_condition
from kdstore.interface.index import Index

NO_CLASS = -1
_SURELY_CLASSES = 20


class Labels:
    """A code is a position in `index.classes`. Labels that the index lacks get the codes after those."""

    def __init__(self, index: Index) -> None:
        if index.info.label is None:
            raise UsageError(
                "this index has no labels to score; name a numeric column with `column=`, or build it with `label=`"
            )
        self._index, self._column = index, index.info.label

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {label: code for code, label in enumerate(self._index.classes.tolist())}

    @staticmethod
    def known(codes: Array) -> Array:
        return codes != NO_CLASS

    def refuse_measurements(self) -> None:
        """An accuracy says nothing about a label such as a weight. Classes that are numbered count up from 0 or 1."""
        info = self._index.info
        if info.label_kind not in ("int", "float") or info.class_count <= _SURELY_CLASSES:
            return
        first, last = self._index.fetch_classes(np.array([0, info.class_count - 1])).to_list()
        are_numbered = first in (0, 1) and last == first + info.class_count - 1
        if not are_numbered and (info.label_kind == "float" or info.class_count**2 > info.points):
            raise UsageError(
                f"the label {info.label!r} has {info.class_count:,} different numbers, from {first} to {last}, so it "
                "is likelier a measurement than a class. Score it as a regression, by the error of its mean."
            ).offering({"column": info.label}, {"as_classes": True})

    def decode(self, codes: Ints) -> list[Any]:
        labels = list(self._codes)
        return [labels[code] for code in codes.tolist()]

    def encode(self, cells: Any) -> Ints:
        """From an Arrow array, whatever its type; NO_CLASS for null."""
        encoded = cells.dictionary_encode()
        codes = np.array([*map(self._code, encoded.dictionary.to_pylist()), NO_CLASS])
        places = Column.from_arrow(encoded.indices.cast(pa.int64()))
        return codes[places.values if places.valid is None else np.where(places.valid, places.values, -1)]

    def of_rows(self, rows: Ints) -> Ints:
        """In the shape of `rows`; NO_CLASS for a missing neighbour, a skipped row or an empty label."""
        if stored_codes := getattr(self._index, "class_codes", None):
            return stored_codes(rows.ravel()).reshape(rows.shape)
        distinct, places = np.unique(rows, return_inverse=True)
        real = distinct[distinct < self._index.row_count]
        codes = self.encode(self._index.fetch(real, self._column)[self._column].to_arrow())
        return np.append(codes, NO_CLASS)[places].reshape(rows.shape)

    def in_batches(self, size: int) -> Iterator[tuple[Ints, Ints]]:
        """(rows, codes) that cover the index."""
        for start, stop in spans(self._index.row_count, size):
            rows = np.arange(start, stop)
            yield rows, self.of_rows(rows)

    def _code(self, label: Any) -> int:
        if label != label:
            return NO_CLASS
        if label not in self._codes:
            label = self._in_stored_type(label)
        return NO_CLASS if label is None else self._codes.setdefault(label, len(self._codes))

    def _in_stored_type(self, label: Any) -> Any:
        """A label means what it would in `where`: "7" and 7.0 are the class 7, and 7 is the class "7"."""
        if isinstance(label, float) and label.is_integer() and str(label) not in self._codes:
            label = int(label)
        try:
            allowed = each_condition(conditions({self._column: [label]}, self._index.info))[0].allowed
        except UsageError:
            return str(label)
        assert isinstance(allowed, tuple)
        return next((value for value in allowed if value in self._codes), allowed[0])
