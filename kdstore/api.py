"""`kdstore.build`, `kdstore.open` and `kdstore.verify`."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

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
    progress: Progress | None = None,
    **table_options: Any,
) -> TreeIndex:
    """Build an index, in memory or at `path`, and return it open.

    `data` is an (n, dimensions) array, one or several paths, a data frame or an Arrow table; for the last
    three, `table_options` are those of the command line (`coords`, `label`, `keep`, ...). `labels` and each
    of `columns` have one value a row. `path` is replaced only by a whole index, and only if it holds one.
    A build that needs more than `memory` works through scratch files beside `path`.
    """
    source = _source(data, metric, labels is not None, table_options)
    if labels is not None or columns is not None:
        source = WithCells(source, labels, columns)
    recipe = Recipe.checked(source, p, period, scale, split, leaf_size, threads)
    index = TreeIndex(build_store(source, recipe, path, memory, progress))
    if recipe.space.plain:
        _mention_drowning(source.coords, *index.tree.extent)
    return index


def open(path: str | os.PathLike[str]) -> TreeIndex:
    """Map an index. This takes the same time and private memory at any size."""
    return TreeIndex(open_store(path))


def verify(path: str | os.PathLike[str], progress: Progress | None = None) -> None:
    """Read the whole index, and raise a DamagedIndexError that names whatever is wrong with it."""
    store = open_store(path)
    check_checksums(store, progress)
    check_structure(store, progress)


def _source(data: Any, metric: str | None, labelled: bool, options: dict[str, Any]) -> Source:
    first = data[0] if isinstance(data, list | tuple) and data else data
    if isinstance(first, str | os.PathLike) or hasattr(data, "columns"):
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
