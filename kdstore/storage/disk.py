"""Whole reads and writes at an offset, safe from many threads on one descriptor."""

import os
import shutil
from pathlib import Path

import numpy as np

from kdstore.base.arrays import Array
from kdstore.errors import StorageError


def read_into(descriptor: int, array: Array, offset: int) -> None:
    left = array.reshape(-1).view(np.uint8).data
    while left.nbytes:
        count = os.preadv(descriptor, [left], offset)
        if not count:
            raise OSError("the file ends early")
        left, offset = left[count:], offset + count


def write_from(descriptor: int, array: Array, offset: int) -> None:
    left = array.reshape(-1).view(np.uint8).data
    while left.nbytes:
        count = os.pwrite(descriptor, left, offset)
        left, offset = left[count:], offset + count


def require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise StorageError(
            f"the build needs about {needed / 1e6:,.0f} MB in {folder}, which has {free / 1e6:,.0f} MB free; "
            "make room, or choose another output path"
        )
