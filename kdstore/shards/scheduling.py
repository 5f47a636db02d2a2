"""Choosing where a set's tasks run. Dask is imported only for a scheduler."""

from typing import Any

from kdstore.errors import import_extra
from kdstore.shards.executor import Executor


def executor_for(scheduler: Any) -> Executor:
    if scheduler is None:
        return Executor()
    import_extra("distributed", "cluster", "a scheduler")
    from kdstore.shards.cluster import Cluster

    return Cluster(scheduler)
