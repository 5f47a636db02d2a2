"""A dataset in an HDF5 file.

h5py, given an open stream, resolves every other file's name to that same stream. So nothing that leads out of the
file may be followed.
"""

import posixpath
from dataclasses import replace
from typing import Any

import h5py

from kdstore.errors import DataError
from kdstore.tables.formats.input import Input
from kdstore.tables.formats.matrix import array_table
from kdstore.tables.table import Table

_MOST_LINKS = 16  # soft ones, in a row


def read(given: Input) -> Table:
    file = given.resources.enter_context(h5py.File(given.seekable(), "r"))
    links: dict[str, Any] = {}
    file.visititems_links(lambda path, link: links.update({f"/{path}": link}))
    inside = [
        path for path, link in links.items() if isinstance(link, h5py.HardLink) and isinstance(file[path], h5py.Dataset)
    ]
    outside = [path for path, link in links.items() if isinstance(link, h5py.ExternalLink)]
    wanted = given.part and _resolved(posixpath.join("/", given.part), links)
    if (wanted and any(f"{wanted}/".startswith(f"{path}/") for path in outside)) or (outside and not inside):
        raise DataError(f"{given.name} is a link to another file, which is not followed; name that file instead")
    dataset = file[replace(given, part=wanted).chosen_part(inside, "array")]
    if dataset.is_virtual or dataset.external:
        raise DataError(
            f"{given.name} is a virtual or external dataset, which is not read; name the file with its data"
        )
    # Whole HDF5 chunks at a time, or a compressed one would be unpacked again for each of its parts.
    step = dataset.chunks[0] if dataset.chunks else 1
    return array_table(given.name, dataset.shape or (), dataset.dtype, lambda start, stop: dataset[start:stop], step)


def _resolved(path: str, links: dict[str, Any]) -> str:
    """The path without its soft links."""
    for _ in range(_MOST_LINKS):
        for start, link in links.items():
            if isinstance(link, h5py.SoftLink) and f"{path}/".startswith(f"{start}/"):
                path = posixpath.join(posixpath.dirname(start), link.path) + path.removeprefix(start)
                break
    return posixpath.normpath(path)
