"""Large arrays whose memory goes back to the system at once, where malloc might keep it."""

import mmap
from contextlib import suppress

import numpy as np

from kdstore.base.arrays import address_of

HUGE_PAGE = 2**21
WORTH_MAPPING = 2 * HUGE_PAGE  # bytes


class Pages:
    """`data` is so many bytes, and starts on a huge page."""

    def __init__(self, size: int) -> None:
        self._map = mmap.mmap(-1, size + HUGE_PAGE, mmap.MAP_PRIVATE)
        with suppress(AttributeError, OSError):  # only Linux has them, and not always
            self._map.madvise(mmap.MADV_HUGEPAGE)
        whole = np.frombuffer(self._map, np.uint8)
        self._start = -address_of(whole) % HUGE_PAGE
        self.data = whole[self._start : self._start + size]

    def give_back(self, size: int) -> None:
        """The first bytes will not be read again."""
        self._map.madvise(mmap.MADV_DONTNEED, self._start, size - size % HUGE_PAGE)
