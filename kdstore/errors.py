"""Every error that a user can cause. A message names the cause and, where there is one, the fix.

A message names an option as a keyword in backticks, such as `label='none'`. The command line shows that as its flag.
"""

from importlib import import_module
from types import ModuleType
from typing import Any, Self

Choice = dict[str, Any]  # keywords to add to the call that failed


class KdstoreError(Exception):
    """The base of all of kdstore's errors. Its `choices` list the sets of keywords that would get past it, if any."""

    choices: tuple[Choice, ...] = ()

    def offering(self, *choices: Choice) -> Self:
        """With these ways out, the likeliest first."""
        self.choices = choices
        return self

    @property
    def causes(self) -> tuple[str, ...]:
        """The lines of the message, without the choices."""
        return tuple(map(str, self.args))

    def __str__(self) -> str:
        lines = list(self.causes)
        if self.choices:
            lines.append(
                "Call again with:" if len(self.choices) == 1 else "Call again with one of these, the likeliest first:"
            )
            lines += ["  " + ", ".join(f"{name}={value!r}" for name, value in each.items()) for each in self.choices]
        return "\n".join(lines)


class UsageError(KdstoreError, ValueError):
    """An option is wrong, or does not suit this index."""


class DataError(KdstoreError, ValueError):
    """Points, queries or an input file are wrong."""


class PointError(DataError):
    """One point is wrong, and `row` says which."""

    def __init__(self, what: str, row: int, problem: str) -> None:
        super().__init__(what, row, problem)
        self.what, self.row, self.problem = what, row, problem

    @property
    def causes(self) -> tuple[str, ...]:
        return (f"{self.what} row {self.row}{self.problem}",)

    def at(self, row: int) -> "PointError":
        """The same error for another row number, as a caller that works in batches needs."""
        return PointError(self.what, row, self.problem)


class AmbiguousInputError(UsageError, DataError):
    """A table can be read in more than one way, and a wrong guess would give wrong neighbours."""


class LimitError(KdstoreError):
    """A request is past a stated limit."""


class BusyError(LimitError):
    """A server is at one of its limits now, so the same request may succeed later."""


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
