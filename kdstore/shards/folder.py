"""The life of a set's files: a build's claim on them, publishing, and removing those that nobody needs.

Each build has a lock file. Whoever holds it shared keeps that build's files in place: the builder, and a reader
whose workers may still open them. The lock ends with its holder, however that ends.
"""

import fcntl
import os
import re
import secrets
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kdstore.base.atomic import publish, storage_errors, sync_folder
from kdstore.errors import DamagedIndexError, NotAnIndexError, StorageError
from kdstore.shards.manifest import BUILD, NAME, Manifest, read_manifest

_OURS = re.compile(rf"(?:shard-\d{{4}}-|classes-|places-|\.kdstore-)({BUILD})\.(?:h5|bin|lock|scratch)")


class Draft:
    """A build in progress. Its tasks write only in `scratch`, so one that outlives the build can do no harm."""

    def __init__(self, folder: Path, build: str) -> None:
        self.folder, self.build, self.scratch = folder, build, folder / f".kdstore-{build}.scratch"

    def adopt(self, files: dict[str, Path]) -> None:
        """Move finished files to their names in the folder."""
        for name, path in files.items():
            path.rename(self.folder / name)
        sync_folder(self.folder)

    def publish(self, manifest: Manifest) -> None:
        with publish(self.folder / NAME) as draft:
            draft.write_bytes(manifest.encode())
            _check_target(self.folder)  # again, as a build can take hours


@contextmanager
def new_draft(folder: Path) -> Iterator[Draft]:
    with storage_errors(f"write {folder}"):
        _check_target(folder)
        is_new = not folder.exists()
        folder.mkdir(exist_ok=True)
        try:
            _sweep(folder)
            with _claim(folder) as build:
                draft = Draft(folder, build)
                draft.scratch.mkdir()
                try:
                    yield draft
                finally:
                    shutil.rmtree(draft.scratch, ignore_errors=True)
        finally:
            _sweep(folder)
            if is_new:
                with suppress(OSError):  # unless the build failed, it is not empty
                    folder.rmdir()


def hold(folder: Path, build: str, until: ExitStack) -> None:
    """Keep a build's files from being removed. A set that was copied without its lock file goes unprotected."""
    with suppress(OSError):
        fcntl.flock(until.enter_context(_lock_path(folder, build).open("rb")), fcntl.LOCK_SH)


def _lock_path(folder: Path, build: str) -> Path:
    return folder / f".kdstore-{build}.lock"


def _check_target(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise StorageError(f"{folder} is a file, and a shard set is a folder; choose another output path")
    if os.path.lexists(folder / NAME):
        try:
            read_manifest(folder)
        except NotAnIndexError:
            raise StorageError(f"{folder / NAME} is not kdstore's, so it is kept; choose another folder") from None
        except DamagedIndexError:
            pass


@contextmanager
def _claim(folder: Path) -> Iterator[str]:
    while True:
        path = _lock_path(folder, build := secrets.token_hex(8))
        with path.open("x+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            if path.exists():  # else a racing build swept it before it was locked
                yield build
                return


def _sweep(folder: Path) -> None:
    """Remove every build that is neither published nor held."""
    builds = defaultdict(list)
    for path in folder.iterdir():
        if match := _OURS.fullmatch(path.name):
            builds[match[1]].append(path)
    for build, paths in builds.items():
        # A manifest that cannot be read may yet be restored, so it keeps everything.
        with suppress(OSError, StorageError):
            if not _is_published(folder, build):
                _remove(folder, build, paths)


def _is_published(folder: Path, build: str) -> bool:
    return (folder / NAME).exists() and read_manifest(folder).build == build


def _remove(folder: Path, build: str, paths: list[Path]) -> None:
    lock_path = _lock_path(folder, build)
    with lock_path.open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not _is_published(folder, build):  # again: until now, its builder could have published it
            for path in {*paths} - {lock_path}:
                shutil.rmtree(path) if path.suffix == ".scratch" else path.unlink(missing_ok=True)
            lock_path.unlink()
