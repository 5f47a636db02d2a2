"""The small file that says which files make up a set. docs/scaling.md describes it."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kdstore.base.atomic import storage_errors
from kdstore.errors import DamagedIndexError, NewerFormatError, NotAnIndexError
from kdstore.storage.layout import new_checksum

NAME = "manifest.json"
FORMAT = "kdstore-shards"
FORMAT_VERSION = 1
BUILD = r"[0-9a-f]{16}"
MAX_BYTES = 2**20


@dataclass(frozen=True)
class Manifest:
    """File names follow from `build`, so a manifest cannot point outside its folder."""

    build: str  # random: a rebuild shares no name with the files in use
    shards: tuple[str, ...]  # each one's version
    classes: str | None  # the class table's version; None without labels

    @cached_property
    def version(self) -> str:
        return new_checksum("".join([*self.shards, self.classes or ""]).encode()).hexdigest()

    def shard_name(self, number: int) -> str:
        return f"shard-{number:04}-{self.build}.h5"

    @property
    def classes_name(self) -> str:
        return f"classes-{self.build}.h5"

    @property
    def places_name(self) -> str:
        return f"places-{self.build}.bin"

    def encode(self) -> bytes:
        fields = {"format": FORMAT, "format_version": FORMAT_VERSION, "version": self.version, "build": self.build}
        return json.dumps(fields | {"shards": self.shards, "classes": self.classes}, indent=1).encode() + b"\n"


def read_manifest(folder: Path) -> Manifest:
    path = folder / NAME
    with storage_errors(f"read {path}"):
        text = b""
        if path.is_file():
            with path.open("rb") as file:
                text = file.read(MAX_BYTES)
    if f'"{FORMAT}"'.encode() not in text:
        raise NotAnIndexError(
            f"{folder} is not a kdstore index: it has no {NAME} of a shard set; "
            "make one with: kdstore build DATA --shards N -o FOLDER"
        )
    try:
        fields = json.loads(text)
        if fields["format_version"] > FORMAT_VERSION:
            raise NewerFormatError(
                f"{path} has format version {fields['format_version']}, "
                f"and this release reads up to {FORMAT_VERSION}; upgrade kdstore"
            )
        manifest = Manifest(fields["build"], tuple(fields["shards"]), fields["classes"])
        if manifest.shards and re.fullmatch(BUILD, manifest.build) and manifest.version == fields["version"]:
            return manifest
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise DamagedIndexError(f"{path} is damaged; restore it, or build the set again")
