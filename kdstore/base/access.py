"""Who may read a file. One that replaces another is never open to more people than that was."""

import os
import stat
from contextlib import suppress
from pathlib import Path

_ACCESS_LIST = "system.posix_acl_access"


def inherit_access(new: Path, old: Path, writable: bool = False) -> None:
    """Give `new` the mode of `old`, if that exists, and its owner and group as far as this user may.

    A folder is opened to those who may read `old`. A `writable` file, such as a lock, can be written by its owner.
    """
    try:
        was = old.stat()
    except FileNotFoundError:
        return
    mode = stat.S_IMODE(was.st_mode) & 0o777 | (stat.S_IWUSR if writable else 0)
    if new.is_dir():
        mode |= 0o700 | (mode & 0o044) >> 2
    for owner, group in ((-1, was.st_gid), (was.st_uid, -1)):
        with suppress(OSError):
            os.chown(new, owner, group)
    if new.stat().st_gid != was.st_gid:  # each group's members then get only what both they and strangers had
        both = mode >> 3 & mode & 0o7
        mode = mode & 0o700 | both << 3 | both
    elif hasattr(os, "getxattr"):  # with an access list, the group's bits are only its mask
        with suppress(OSError):
            os.removexattr(new, _ACCESS_LIST)
        with suppress(OSError):
            os.setxattr(new, _ACCESS_LIST, os.getxattr(old, _ACCESS_LIST))
    with suppress(PermissionError):  # a file system without modes, whose mount decides for all its files
        new.chmod(mode | new.stat().st_mode & stat.S_ISGID)
