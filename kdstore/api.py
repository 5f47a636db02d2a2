"""`kdstore.build`, `kdstore.open` and `kdstore.verify`."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kdstore.building.arrays import ArraySource, WithCells
from kdstore.building.pipeline import Recipe, build_store
from kdstore.errors import UsageError
from kdstore.limits import DEFAULT_LEAF_SIZE
from kdstore.progress import Progress
from kdstore.search.single import TreeIndex
from kdstore.source import Source
from kdstore.storage.reader import open_store
from kdstore.storage.verify import check_checksums, check_structure

if TYPE_CHECKING:
    from kdstore.shards.index import ShardSet

DROWNING = 10  # times the next widest range


def build(
    data: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    labels: Any = None,
    columns: Mapping[str, Any] | None = None,
    metric: str | None = None,
    p: float = 2,
    period: float | Sequence[float] | None = None,
    scale: str | None = None,
    split: str = "spread",
    leaf_size: int = DEFAULT_LEAF_SIZE,
    threads: int | None = None,
    memory: int | str | None = None,
    shards: int | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
    **table_options: Any,
) -> "TreeIndex | ShardSet":
    """Build an index, in memory or at `path`, and return it open.

    `data` is an (n, dimensions) array, one or several paths, a data frame or an Arrow table; for the last
    three, `table_options` are those of the command line (`coords`, `label`, `keep`, ...). `labels` and each
    of `columns` have one value a row. `path` is replaced only by a whole index, and only if it holds one.
    A build that needs more than `memory` works through scratch files beside `path`.

    With `shards`, `path` is a folder of that many files, which answer as one. `scheduler` (an address, a Dask
    cluster or a Client) gives the work to its workers, as it does the returned index's searches.
    """
    if shards is None and scheduler is not None:
        raise UsageError("a scheduler builds a shard set; give the number of shards too, with --shards")
    if shards is not None and path is None:
        raise UsageError("a shard set lives in a folder; give a path too")
    if shards is None and path is not None and os.path.isfile(Path(path, "manifest.json")):  # noqa: PTH113
        raise UsageError(f"{path} holds a shard set; give --shards N to rebuild it, or choose another output path")
    source = _source(data, metric, labels is not None, table_options)
    if labels is not None or columns is not None:
        source = WithCells(source, labels, columns)
    recipe = Recipe.checked(source, p, period, scale, split, leaf_size, threads)
    index: TreeIndex | ShardSet
    if shards is None or path is None:
        index = TreeIndex(build_store(source, recipe, path, memory, progress))
        extent = index.tree.extent
    else:
        from kdstore.shards.build import build_set

        index = build_set(source, recipe, path, shards, scheduler, memory, progress)
        extent = index.extent
    if recipe.space.plain:
        _mention_drowning(source.coords, *extent)
    return index


def open(path: str | os.PathLike[str], scheduler: Any = None) -> "TreeIndex | ShardSet":
    """Map an index file, or a shard set's folder. This takes the same time and private memory at any size.

    With `scheduler` (an address, a Dask cluster or a Client), a shard set's searches run on its workers.
    """
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        from kdstore.shards.index import open_set

        return open_set(path, scheduler)
    index = TreeIndex(open_store(path))
    if scheduler is not None:
        raise UsageError(f"{path} is one file, and a scheduler searches a shard set; build it with --shards")
    return index


def verify(path: str | os.PathLike[str], progress: Progress | None = None) -> None:
    """Read the whole index, and raise a DamagedIndexError that names whatever is wrong with it."""
    with open(path) as index:
        if isinstance(index, TreeIndex):
            check_checksums(index.store, progress)
            check_structure(index.store, progress)
        else:
            index.verify(progress, structure=True)


def _source(data: Any, metric: str | None, labelled: bool, options: dict[str, Any]) -> Source:
    first = data[0] if isinstance(data, list | tuple) and data else data
    if isinstance(first, str | os.PathLike) or (hasattr(first, "columns") and not isinstance(first, Source)):
        from kdstore.tables.source import open_source

        if labelled and options.setdefault("label", "none") != "none":
            raise UsageError("give either labels or label, not both")
        return open_source(data, metric=metric, **options)
    if options:
        raise UsageError(f"{next(iter(options))!r} is not an option for an array of points")
    return data if isinstance(data, Source) else ArraySource(data, metric)


def _mention_drowning(names: Sequence[str], low: Any, high: Any) -> None:
    ranges = high - low
    if len(ranges) > 1 and 0 < DROWNING * (second := np.sort(ranges)[-2]) < ranges.max():
        logging.getLogger("kdstore").warning(
            "column %r spans %.4g and no other over %.4g, so it all but decides every distance; "
            "if the columns have different units, build with --scale standard",
            names[ranges.argmax()],
            ranges.max(),
            second,
        )
