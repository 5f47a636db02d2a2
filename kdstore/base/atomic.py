"""Publishing a file so that its path holds the old content or all of the new, whatever happens."""

import errno
import fcntl
import hashlib
import logging
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO, NamedTuple

from kdstore.base.access import inherit_access
from kdstore.errors import StorageError

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL)
_NO_FOLDER_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EBADF, errno.EACCES)


class Draft(NamedTuple):
    """Write and read only through `file`: on SMB, a lock shuts every other descriptor out."""

    path: Path
    file: BinaryIO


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
def publish(path: str | os.PathLike[str], last_check: Callable[[], None] = lambda: None) -> Iterator[Draft]:
    """Yield an empty draft beside `path`; on success, sync it and rename it over `path`.

    A draft is locked while its writer lives, so the next writer can tell and remove those of killed ones.
    """
    target = Path(path).resolve()  # through a link, replace the file and keep the link
    prefix = _prefix(target)
    with storage_errors(f"write {path}"):
        if target.exists() and not target.is_file():
            raise StorageError(f"cannot write {path}: it is not a regular file")
        _remove_abandoned(target.parent, prefix)
        draft = _locked_draft(target.parent, prefix, 0o600 if target.exists() else 0o666)
        try:
            with draft.file:
                yield draft
                draft.file.flush()
                inherit_access(draft.path, target)
                os.fsync(draft.file.fileno())
                last_check()
                draft.path.replace(target)
                with suppress(OSError):  # a map of the draft would keep its lock
                    fcntl.flock(draft.file, fcntl.LOCK_UN)
            sync_folder(target.parent)
        finally:
            draft.path.unlink(missing_ok=True)


@contextmanager
def exclusive(target: Path) -> Iterator[None]:
    """Wait for any other process that is here with the same file. The lock is beside it, as the file gets replaced."""
    path = target.with_name(f"{_prefix(target)}update.lock")
    with storage_errors(f"lock {target}"):
        while (lock := _take_turn(path, target)) is None:
            pass
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


def _take_turn(path: Path, target: Path) -> BinaryIO | None:
    """None if the lock's holder has removed it meanwhile."""
    with ExitStack() as failure:
        try:
            lock, is_own = failure.enter_context(path.open("x+b")), True
            inherit_access(path, target, writable=True)
        except FileExistsError:
            try:
                lock, is_own = failure.enter_context(path.open("r+b")), False
            except FileNotFoundError:
                return None
        try:
            is_locked = try_lock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            logging.getLogger("kdstore").warning("waiting for another update of %s", target)
            is_locked = try_lock(lock, fcntl.LOCK_EX)
        if not is_locked and not is_own:  # without locks, the file itself is one
            raise StorageError(f"another update of {target} is running; if none is, remove {path}")
        with suppress(FileNotFoundError):
            if os.path.samestat(path.stat(), os.fstat(lock.fileno())):
                failure.pop_all()
                return lock
    return None


def _prefix(target: Path) -> str:
    return f".kdstore-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]}-"


def sync_folder(folder: Path) -> None:
    """Where the file system can."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _NO_FOLDER_SYNC:
            raise


def try_lock(file: IO[bytes], how: int) -> bool:
    """`flock`, and False on a file system without locks. On NFS, an exclusive one needs a file open for writing."""
    try:
        fcntl.flock(file, how)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        return False
    return True


def _locked_draft(folder: Path, prefix: str, mode: int) -> Draft:
    while True:
        path = folder / f"{prefix}{secrets.token_hex(6)}.tmp"
        file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode), "r+b")
        try_lock(file, fcntl.LOCK_EX)
        if path.exists():  # else a racing writer removed it before it was locked
            return Draft(path, file)
        file.close()


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Without locks, nothing tells an abandoned draft from one in use, so all stay."""
    for draft in folder.glob(f"{prefix}*.tmp"):
        with suppress(OSError), draft.open("r+b") as file:
            if try_lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB):
                draft.unlink()
