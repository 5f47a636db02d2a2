"""Code at rest, in a wheel or in a cache: one file for each key.

A file starts with a checksum of its key and its code, so one that is damaged, or is another key's, is never run.
"""

import hashlib
import os
import secrets
from contextlib import suppress
from pathlib import Path

from kdstore.native.loader import Code

_CHECKSUM_SIZE = hashlib.sha256().digest_size


def cache_folders(package: Path) -> list[Path]:
    """Where code that is compiled on demand goes: the first of these that takes it."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "kdstore")]
    users = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111 (Path's raises)
    return [package / "__pycache__", *([users / "numba/kdstore"] if users.is_absolute() else [])]


def read(folder: Path, name: str, key: str) -> Code | None:
    try:
        content = _path(folder, name, key).read_bytes()
    except OSError:
        return None
    checksum, body = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
    if checksum != _checksum(key, body):
        return None
    entry, environment, object_code = body.split(b"\n", 2)
    return Code(entry.decode(), environment.decode(), object_code)


def write(folder: Path, name: str, key: str, code: Code) -> None:
    """Writers may race, as each renames a whole file. None syncs: what a crash leaves fails its checksum."""
    body = b"\n".join([code.entry.encode(), code.environment.encode(), code.object_code])
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f"{secrets.token_hex(8)}.tmp"
    try:
        draft.write_bytes(_checksum(key, body) + body)
        draft.replace(_path(folder, name, key))
    finally:
        with suppress(OSError):
            draft.unlink()


def _path(folder: Path, name: str, key: str) -> Path:
    return folder / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.code"


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + b"\0" + body).digest()
