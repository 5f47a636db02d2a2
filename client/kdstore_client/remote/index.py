"""The index that `connect` returns. It follows rebuilds between calls, and never within one."""

import functools
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from kdstore.errors import DataError, UsageError, VersionError
from kdstore.interface.filters import repeatable
from kdstore.interface.index import Index
from kdstore.interface.info import IndexInfo
from kdstore_client.remote.connection import Connection
from kdstore_client.remote.snapshot import Snapshot

_Method = TypeVar("_Method", bound=Callable[..., Any])
_FRESH_SECONDS = 0.5  # how long `info` trusts the version that it last saw
_RESTARTS = 10


def _on_one_version(method: _Method) -> _Method:
    """Run a method on the version last seen, and run it again from the start if that has been replaced."""

    @functools.wraps(method)
    def call(self: "RemoteIndex", *args: Any, **options: Any) -> Any:
        if options.get("where") is not None:
            options["where"] = repeatable(options["where"])
        for restarts_left in range(_RESTARTS, -1, -1):
            latest = self._latest
            try:
                result = method(latest, *args, **options)
                if isinstance(result, Iterator):  # its first piece is the last chance to start again
                    result = itertools.chain(list(itertools.islice(result, 1)), result)
            except (VersionError, UsageError, DataError) as error:
                # Arguments that the old version refuses may suit the new one.
                moved = self._refresh().version != latest.version
                if not restarts_left or not (moved or isinstance(error, VersionError)):
                    raise
            else:
                self._seen_at = time.monotonic()
                return result

    call.__module__, call.__qualname__ = __name__, f"RemoteIndex.{method.__name__}"  # where pickle looks for it
    return cast(_Method, call)


class RemoteIndex(Snapshot):
    """An index on a server. Use `snapshot()` where several calls must see one version."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._refresh(first_contact=True)

    @property
    def info(self) -> IndexInfo:  # type: ignore[override]
        fresh = time.monotonic() - self._seen_at < _FRESH_SECONDS
        return (self._latest if fresh else self._refresh()).info

    @property
    def has_empty_labels(self) -> bool:
        return self._latest.has_empty_labels

    query = _on_one_version(Index.query)
    query_table = _on_one_version(Index.query_table)
    radius_table = _on_one_version(Index.radius_table)
    take = _on_one_version(Index.take)
    neighbors = _on_one_version(Index.neighbors)
    classify = _on_one_version(Index.classify)
    regress = _on_one_version(Index.regress)
    radius = _on_one_version(Index.radius)
    iter_radius = _on_one_version(Index.iter_radius)
    count = _on_one_version(Index.count)
    box = _on_one_version(Index.box)
    iter_box = _on_one_version(Index.iter_box)
    rows_of = _on_one_version(Index.rows_of)
    fetch = _on_one_version(Index.fetch)
    fetch_classes = _on_one_version(Snapshot.fetch_classes)
    classes = property(_on_one_version(lambda latest: latest.classes))

    def snapshot(self) -> Index:
        """The current version, which the server keeps through rebuilds until the view is closed or dropped."""
        info, hold = self._connection.hold()
        return Snapshot(self._connection, info, hold=hold)

    def close(self) -> None:
        self._connection.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteIndex, (self._connection,)

    def __repr__(self) -> str:
        return f"<RemoteIndex at {self._connection.endpoint}>"

    def _refresh(self, first_contact: bool = False) -> Snapshot:
        info = self._connection.describe(first_contact)
        self._latest, self._seen_at = Snapshot(self._connection, info, while_current=True), time.monotonic()
        return self._latest
