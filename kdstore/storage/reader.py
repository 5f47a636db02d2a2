"""Opening an index file. h5py only finds the arrays; they are read through one memory map."""

import errno
import os
import stat
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

from kdstore.base.atomic import storage_errors
from kdstore.errors import DamagedIndexError, KdstoreError, NewerFormatError, NotAnIndexError, TruncatedIndexError
from kdstore.storage.layout import CHECKSUM_SIZE, FORMAT, FORMAT_VERSION, Header, Spec
from kdstore.storage.store import MappedFile, Store

SIGNATURE = b"\x89HDF\r\n\x1a\n"
HEAD_SIZE = 512  # the superblock, and the root group with its attributes
MAX_HEADER_BYTES = 2**26


def open_store(path: str | os.PathLike[str]) -> Store:
    with storage_errors(f"open {path}"), _open_regular(path) as file:
        return read_store(file, path)


def read_store(file: BinaryIO, path: str | os.PathLike[str]) -> Store:
    """From an open file that is at `path`, or is about to be."""
    opened = os.fstat(file.fileno())
    _check_head(path, os.pread(file.fileno(), HEAD_SIZE, 0), opened.st_size)
    try:
        with h5py.File(file, "r") as root:
            header, offsets = _read_directory(path, root, file.fileno())
        mapped = MappedFile(Path(path).absolute(), file.fileno(), offsets, opened)
        arrays = {
            name: np.ndarray(spec.shape, spec.dtype, mapped.map, offsets[name]) for name, spec in header.specs.items()
        }
    except KdstoreError:
        raise
    except Exception as error:  # h5py reports damage under many types
        if getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise  # the process is short of something, and the file may be sound
        cause = str(error).partition("\n")[0]
        raise DamagedIndexError(f"{path} is damaged: {cause}; restore it, or build it again") from error
    return Store(header, arrays, mapped)


def is_index(path: str | os.PathLike[str]) -> bool:
    """Whether kdstore wrote this file, whole or not."""
    try:
        open_store(path)
    except NotAnIndexError:
        return False
    except (DamagedIndexError, NewerFormatError):
        with _open_regular(path) as file:
            return FORMAT in file.read(HEAD_SIZE)
    return True


def _open_regular(path: str | os.PathLike[str]) -> BinaryIO:
    if not stat.S_ISREG(Path(path).stat().st_mode):
        raise NotAnIndexError(f"{path} is not a kdstore index: it is not a regular file")
    return Path(path).open("rb")


def _foreign(path: object) -> NotAnIndexError:
    return NotAnIndexError(f"{path} is not a kdstore index; make one with: kdstore build DATA -o INDEX")


def _check_head(path: object, head: bytes, size: int) -> None:
    """Only superblock versions 2 and 3 have checksums, which keep damage away from the HDF5 library."""
    if not head.startswith(SIGNATURE) or head[8:9] not in (b"", b"\x02", b"\x03"):
        raise _foreign(path)
    written = int.from_bytes(head[28:36], "little")
    if size < max(written, 48):
        length = f"{size:,} of its {written:,} bytes" if size >= 48 else f"only {size} bytes"
        raise TruncatedIndexError(f"{path} is truncated: it has {length}; copy it again, or build it again")


def _read_directory(path: object, root: Any, descriptor: int) -> tuple[Header, dict[str, int]]:
    if _attribute(root, "format", "S") != FORMAT:
        raise _foreign(path)
    version = _attribute(root, "format_version", "iu")
    if version is not None and version > FORMAT_VERSION:
        raise NewerFormatError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}; upgrade kdstore"
        )
    if version is None or version < 1:
        raise ValueError("it has no valid format_version")
    nodes = {"": root.id}

    def read(name: str, most: int) -> bytes:
        offset, spec = _locate(nodes, name)
        if spec.dtype != "|u1" or spec.nbytes > most:
            raise ValueError(f"/{name} has the wrong type or size")
        return os.pread(descriptor, spec.nbytes, offset)

    text = read("metadata", MAX_HEADER_BYTES)
    try:
        header = Header.decode(text)
    except (ValueError, KeyError, RecursionError):
        raise ValueError("/metadata cannot be read") from None
    if header.info.version.encode() != read("version", CHECKSUM_SIZE):
        raise ValueError("/metadata does not match its checksum")
    if version >= 2:
        header = header.with_origin(read("origin", MAX_HEADER_BYTES))
    offsets = {}
    for name, expected in header.specs.items():
        offsets[name], spec = _locate(nodes, name)
        if spec != expected:
            raise ValueError(f"/{name} is {spec.dtype} {spec.shape}, and should be {expected.dtype} {expected.shape}")
    return header, offsets


def _attribute(root: Any, name: str, kinds: str) -> Any:
    """The type comes first: a variable-length value has no checksum, and a damaged one can hang h5py."""
    if name not in root.attrs:
        return None
    attribute = root.attrs.get_id(name)
    return root.attrs[name] if attribute.dtype.kind in kinds and attribute.shape == () else None


def _open_node(nodes: dict[str, Any], name: str, wanted: str) -> Any:
    """`nodes` keeps the groups that are open, by name. A link that leads elsewhere is refused."""
    group, _, own = name.rpartition("/")
    if group not in nodes:
        nodes[group] = _open_node(nodes, group, wanted)
    parent, part = nodes[group], own.encode()
    if not parent.links.exists(part):
        raise ValueError(f"/{wanted} is missing")
    if parent.links.get_info(part).type != h5py.h5l.TYPE_HARD:
        raise ValueError(f"/{wanted} is a link to somewhere else")
    return h5py.h5o.open(parent, part)


def _locate(nodes: dict[str, Any], name: str) -> tuple[int, Spec]:
    """Where a dataset's bytes lie in this file. Storage that leads elsewhere is refused."""
    node = _open_node(nodes, name, name)
    storage = node.get_create_plist()
    if storage.get_layout() != h5py.h5d.CONTIGUOUS or storage.get_external_count():
        raise ValueError(f"/{name} is chunked, compressed or stored outside the file")
    spec = Spec(node.shape, node.dtype.str)
    offset = node.get_offset() if spec.nbytes else 0
    if offset is None:
        raise ValueError(f"/{name} holds no data")
    return offset, spec
