"""Exact nearest-neighbour search that you build once and serve for years.

Names load on first use, so that `--help` and remote commands import neither LLVM nor h5py.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kdstore.api import build as build
    from kdstore.api import open as open
    from kdstore.api import verify as verify
    from kdstore.errors import KdstoreError as KdstoreError
    from kdstore.interface.filters import any_of as any_of
    from kdstore.interface.filters import between as between
    from kdstore.interface.filters import other_than as other_than
    from kdstore.interface.index import Index as Index
    from kdstore.interface.results import Hits as Hits
    from kdstore.interface.results import Vote as Vote
    from kdstore.updating.update import update as update

_HOMES = {
    "build": "api",
    "open": "api",
    "verify": "api",
    "update": "updating.update",
    "KdstoreError": "errors",
    "between": "interface.filters",
    "other_than": "interface.filters",
    "any_of": "interface.filters",
    "Index": "interface.index",
    "Hits": "interface.results",
    "Vote": "interface.results",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kdstore' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"kdstore.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
