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
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kdstore.base.access import inherit_access
from kdstore.base.atomic import publish, storage_errors, sync_folder, try_lock
from kdstore.errors import DamagedIndexError, NotAnIndexError, StorageError
from kdstore.shards.manifest import BUILD, NAME, Manifest, read_manifest

_OURS = re.compile(rf"(?:shard-\d{{4}}-|classes-|places-|\.kdstore-)({BUILD})\.(?:h5|bin|lock|scratch)")


class SetDraft:
    """A build in progress. Its tasks write only in `scratch`, so one that outlives the build can do no harm."""

    def __init__(self, folder: Path, build: str) -> None:
        self.folder, self.build, self.scratch = folder, build, folder / f".kdstore-{build}.scratch"
        self.finished_builds = {build}  # known to have no builder, once this one has ended
        model = _least_open_file(folder)
        self.scratch.mkdir(0o700 if model else 0o777)
        if model:
            inherit_access(self.scratch, model)
            inherit_access(_lock_path(folder, build), model, writable=True)

    def adopt(self, files: dict[str, Path]) -> None:
        """Move finished files to their names in the folder."""
        model = _least_open_file(self.folder)
        for name, path in files.items():
            if model:
                inherit_access(path, model)
            path.rename(self.folder / name)
        sync_folder(self.folder)

    def publish(self, manifest: Manifest, confirm: Callable[[], None]) -> None:
        def check() -> None:
            _check_target(self.folder)  # again, as a build can take hours
            confirm()
            with suppress(StorageError):
                self.finished_builds.add(read_manifest(self.folder).build)

        with publish(self.folder / NAME, check) as draft:
            draft.file.write(manifest.encode())


@contextmanager
def new_draft(folder: Path) -> Iterator[SetDraft]:
    with storage_errors(f"write {folder}"):
        _check_target(folder)
        is_new, draft = not folder.exists(), None
        folder.mkdir(exist_ok=True)
        try:
            _sweep(folder)
            with _claim(folder) as build:
                draft = SetDraft(folder, build)
                try:
                    yield draft
                finally:
                    shutil.rmtree(draft.scratch, ignore_errors=True)
        finally:
            _sweep(folder, draft.finished_builds if draft else ())
            if is_new:
                with suppress(OSError):  # unless the build failed, it is not empty
                    folder.rmdir()


def is_set(folder: Path) -> bool:
    """Whether a folder holds a shard set, or part of one."""
    return (folder / NAME).exists() or any(_OURS.fullmatch(path.name) for path in folder.iterdir())


def hold(folder: Path, build: str, until: ExitStack) -> None:
    """Keep a build's files from being removed. A set that was copied without its lock file goes unprotected."""
    with suppress(OSError):
        fcntl.flock(until.enter_context(_lock_path(folder, build).open("rb")), fcntl.LOCK_SH)


def _lock_path(folder: Path, build: str) -> Path:
    return folder / f".kdstore-{build}.lock"


def _least_open_file(folder: Path) -> Path | None:
    """Of those that hold a set's data. A new build's files take after it."""
    modes = {}
    for path in folder.iterdir():
        if _OURS.fullmatch(path.name) and path.suffix in (".h5", ".bin"):
            with suppress(FileNotFoundError):  # a racing build has removed it
                modes[path] = path.stat().st_mode
    return min(modes, key=lambda path: (modes[path] & 0o007, modes[path] & 0o070), default=None)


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
            try_lock(lock, fcntl.LOCK_SH)
            if path.exists():  # else a racing build swept it before it was locked
                yield build
                return


def _sweep(folder: Path, finished: Container[str] = ()) -> None:
    """Remove every build that is neither published nor held. Without locks, only the `finished` ones are safe to."""
    builds = defaultdict(list)
    for path in folder.iterdir():
        if match := _OURS.fullmatch(path.name):
            builds[match[1]].append(path)
    for build, paths in builds.items():
        # A manifest that cannot be read may yet be restored, so it keeps everything.
        with suppress(OSError, StorageError):
            if not _is_published(folder, build):
                _remove(folder, build, paths, build in finished)


def _is_published(folder: Path, build: str) -> bool:
    return (folder / NAME).exists() and read_manifest(folder).build == build


def _remove(folder: Path, build: str, paths: list[Path], is_finished: bool) -> None:
    lock_path = _lock_path(folder, build)
    with lock_path.open("ab") as lock:
        is_free = try_lock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB) or is_finished
        if is_free and not _is_published(folder, build):  # again: until now, its builder could have published it
            for path in {*paths} - {lock_path}:
                shutil.rmtree(path) if path.suffix == ".scratch" else path.unlink(missing_ok=True)
            lock_path.unlink()
