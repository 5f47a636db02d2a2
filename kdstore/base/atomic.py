"""Publishing a file so that its path holds the old content or all of the new, whatever happens."""

import fcntl
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kdstore.errors import StorageError


@contextmanager
def storage_errors(action: str) -> Iterator[None]:
    """Turn the system's errors into a StorageError that starts "cannot <action>"."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StorageError(f"cannot {action}: {os.strerror(error.errno) if error.errno else error}") from error


@contextmanager
def publish(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty draft beside `path`; on success, sync it and rename it over `path`.

    A draft is locked while its writer lives, so the next writer can tell and remove those of killed ones.
    """
    target = Path(path).resolve()  # through a link, replace the file and keep the link
    prefix = f".kdstore-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]}-"
    with storage_errors(f"write {path}"):
        if target.exists() and not target.is_file():
            raise StorageError(f"cannot write {path}: it is not a regular file")
        _remove_abandoned(target.parent, prefix)
        draft, descriptor = _locked_draft(target.parent, prefix)
        try:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)  # a private index stays private
                draft.chmod(draft.stat().st_mode | 0o600)
            yield draft
            os.fsync(descriptor)
            draft.replace(target)
            sync_folder(target.parent)
        finally:
            draft.unlink(missing_ok=True)
            os.close(descriptor)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _locked_draft(folder: Path, prefix: str) -> tuple[Path, int]:
    while True:
        draft = folder / f"{prefix}{secrets.token_hex(6)}.tmp"
        descriptor = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if draft.exists():  # else a racing writer removed it before it was locked
            return draft, descriptor
        os.close(descriptor)


def _remove_abandoned(folder: Path, prefix: str) -> None:
    for draft in folder.glob(f"{prefix}*.tmp"):
        with suppress(OSError), draft.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.unlink()
