"""Every error that a user can cause. A message names the cause and, where there is one, the fix."""

from importlib import import_module
from types import ModuleType


class KdstoreError(Exception):
    """The base of all of kdstore's errors."""


class UsageError(KdstoreError, ValueError):
    """An option is wrong, or does not suit this index."""


class DataError(KdstoreError, ValueError):
    """Points, queries or an input file are wrong."""


class PointError(DataError):
    """One point is wrong, and `row` says which."""

    def __init__(self, what: str, row: int, problem: str) -> None:
        super().__init__(what, row, problem)
        self.what, self.row, self.problem = what, row, problem

    def __str__(self) -> str:
        return f"{self.what} row {self.row}{self.problem}"

    def at(self, row: int) -> "PointError":
        """The same error for another row number, as a caller that works in batches needs."""
        return PointError(self.what, row, self.problem)


class LimitError(KdstoreError):
    """A request is past a stated limit."""


class StorageError(KdstoreError):
    """A file cannot be read or written."""


class NotAnIndexError(StorageError):
    """The file is something else."""


class NewerFormatError(StorageError):
    """A later release wrote the file."""


class DamagedIndexError(StorageError):
    """The file is an index, but not as it was written."""


class TruncatedIndexError(DamagedIndexError):
    """The end of the file is missing."""


class VersionError(KdstoreError):
    """The index is no longer the version that the caller expects."""


class UnavailableError(KdstoreError):
    """A server or a cluster cannot answer now."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise KdstoreError(
            f"{purpose} needs the '{extra}' extra ({error}): run pip install '.[{extra}]' in kdstore's folder"
        ) from error
