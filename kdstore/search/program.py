"""Turning a filter into the program that `kernels/filters.py` runs."""

import math
import struct
from itertools import accumulate
from typing import Any

import numpy as np

from kdstore.base.arrays import INT64, Ints
from kdstore.base.column import Kind
from kdstore.interface.filters import Between, Condition, Conditions
from kdstore.interface.periods import Period
from kdstore.kernels.filters import ACCEPT, REJECT, TEST_WORDS, Operation, ordinal_of_float
from kdstore.storage.store import Store

_LEAST, _MOST = -(2**63), 2**63 - 1
_RANGE, _NUMBERS, _TEXTS = (operation.value for operation in Operation)


def compile_filter(where: Conditions, tests: int, store: Store) -> Ints:
    """`tests` is the number of its conditions."""
    writer = _Writer(store, tests)
    writer.all_of(where, ACCEPT, REJECT)
    return np.frombuffer(struct.pack(f"{len(writer.tests)}q", *writer.tests) + writer.values, INT64)


class _Writer:
    """Writes the tests from the last to the first, so that each knows where to jump."""

    def __init__(self, store: Store, count: int) -> None:
        self._store, self._unwritten = store, count
        self.tests = [0] * (count * TEST_WORDS)
        self.values = bytearray()  # what follows the tests

    def all_of(self, where: Conditions, on_pass: int, on_fail: int) -> int:
        """Returns the number of the test to start with."""
        for part in reversed(where):
            if isinstance(part, Condition):
                on_pass = self._test(part, on_pass, on_fail)
                continue
            otherwise = on_fail
            for alternative in reversed(part.alternatives):
                otherwise = self.all_of(alternative, on_pass, otherwise)
            on_pass = otherwise
        return on_pass

    def _test(self, condition: Condition, on_pass: int, on_fail: int) -> int:
        name, allowed, negated = condition
        kind, null_passes = self._store.header.info.kinds[name], False
        if isinstance(allowed, Period):
            operation, (low, high) = _RANGE, (allowed.low, allowed.high)
        elif isinstance(allowed, Between):
            operation, (low, high) = _RANGE, _ordinal_range(allowed, kind)
        else:
            null_passes, values = None in allowed, {value for value in allowed if value is not None}
            operation = _TEXTS if kind == "text" else _NUMBERS
            low, high = self._list_texts(values) if kind == "text" else self._list_numbers(_ordinals(values, kind))
        if negated:
            on_pass, on_fail = on_fail, on_pass
        self._unwritten -= 1
        start = self._unwritten * TEST_WORDS
        self.tests[start : start + TEST_WORDS] = (
            self._store.numbers[name],
            operation,
            on_pass,
            on_fail,
            null_passes,
            low,
            high,
        )
        return self._unwritten

    def _list_numbers(self, words: list[int]) -> tuple[int, int]:
        start = len(self.tests) + len(self.values) // 8
        self.values += struct.pack(f"{len(words)}q", *words)
        return start, start + len(words)

    def _list_texts(self, values: set[Any]) -> tuple[int, int]:
        texts = sorted(sorted(map(str.encode, values)), key=len)
        first_byte = 8 * (len(self.tests) + len(texts) + 1) + len(self.values)
        boundaries = self._list_numbers(list(accumulate(map(len, texts), initial=first_byte)))
        self.values += b"".join(texts)
        self.values += bytes(-len(self.values) % 8)
        return boundaries


def _ordinals(values: set[Any], kind: Kind) -> list[int]:
    if kind == "float":
        return sorted(map(ordinal_of_float, values))
    return sorted(int(value) for value in values if _LEAST <= value <= _MOST and value == int(value))


def _ordinal_range(ends: Between, kind: Kind) -> tuple[int, int]:
    if kind == "float":
        return ordinal_of_float(ends.low), ordinal_of_float(ends.high)
    if ends.low > _MOST or ends.high < _LEAST:
        return _MOST, _LEAST
    return math.ceil(max(ends.low, _LEAST)), math.floor(min(ends.high, _MOST))
