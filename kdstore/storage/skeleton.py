"""The HDF5 structure around an index's arrays."""

import os

import h5py
import numpy as np

from kdstore.base.arrays import ALIGNMENT
from kdstore.storage.disk import write_from
from kdstore.storage.layout import FORMAT, FORMAT_VERSION, Spec


class _Skeleton:
    """The file object that h5py writes to. HDF5 can crash on a failed write, so it never meets the disk."""

    def __init__(self) -> None:
        self.pieces: list[tuple[int, bytes]] = []
        self.position = self.size = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = offset + (self.size if whence == os.SEEK_END else 0)
        return self.position

    def tell(self) -> int:
        return self.position

    def write(self, data: bytes) -> None:
        self.pieces.append((self.position, bytes(data)))
        self.position += len(data)
        self.size = max(self.size, self.position)

    def read(self, count: int) -> bytes:
        data = bytearray(count)
        for offset, piece in self.pieces:
            start, stop = max(offset, self.position), min(offset + len(piece), self.position + count)
            if start < stop:
                data[start - self.position : stop - self.position] = piece[start - offset : stop - offset]
        self.position += count
        return bytes(data)

    def truncate(self, size: int) -> None:
        self.size = size

    def flush(self) -> None:
        pass


def lay_out(descriptor: int, specs: dict[str, Spec]) -> dict[str, int]:
    """Write a file of empty datasets, and return where each one's bytes go."""
    skeleton, offsets = _Skeleton(), {}
    with h5py.File(skeleton, "w", libver=("v108", "v108"), alignment_threshold=1, alignment_interval=ALIGNMENT) as root:
        root.attrs["format"] = np.bytes_(FORMAT)
        root.attrs["format_version"] = np.uint32(FORMAT_VERSION)
        for name, spec in specs.items():
            storage = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            storage.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            dataset = root.create_dataset(name, *spec, dcpl=storage, fill_time="never", track_times=False)
            offsets[name] = dataset.id.get_offset() if spec.nbytes else 0
    os.ftruncate(descriptor, skeleton.size)
    for offset, piece in skeleton.pieces:
        write_from(descriptor, np.frombuffer(piece, np.uint8), offset)
    return offsets
