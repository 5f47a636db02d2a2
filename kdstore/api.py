"""`kdstore.build`, `kdstore.open` and `kdstore.verify`."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kdstore.base.progress import Progress
from kdstore.building.arrays import ArraySource, WithCells
from kdstore.building.pipeline import build_store
from kdstore.building.recipe import Recipe
from kdstore.errors import UsageError
from kdstore.interface import checks
from kdstore.interface.index import Index
from kdstore.interface.quantities import in_degrees
from kdstore.interface.source import Source
from kdstore.search.single import TreeIndex
from kdstore.spaces.metrics import GEO, HAVERSINE, metric_and_p
from kdstore.storage.reader import is_index, open_store
from kdstore.storage.verify import check_checksums, check_structure
from kdstore.tables.angles import refuse_radians
from kdstore.tables.options import is_flat

if TYPE_CHECKING:
    from kdstore.shards.index import ShardSet

DROWNING = 10  # times the next widest range


def build(
    data: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    labels: Any = None,
    columns: Mapping[str, Any] | None = None,
    key: str | None = None,
    metric: str | None = None,
    p: float | None = None,
    period: float | Sequence[float] | None = None,
    scale: str | None = None,
    k: int | None = None,
    weights: str | None = None,
    ties: str | None = None,
    split: str | None = None,
    leaf_size: int | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    shards: int | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
    **table_options: Any,
) -> "TreeIndex | ShardSet":
    """Build an index, and return it open.

    Args:
        data: An array of the shape (n, dimensions), or a table: a path, a data frame, an Arrow or astropy table,
            an array of records, an index, or a list of them. An index's own settings replace the defaults below.
        path: Where to write the index. It is replaced only by a whole index, and only if it holds an index or nothing.
            Without a path the index is in memory.
        labels: The class of each row, for `classify`. `None` and NaN mean that a row has none.
        columns: A mapping from names to arrays, each with a value for every row, to store beside the points.
        key: The name of a stored column of unique text or whole numbers, for `Index.rows_of` and `update`.
        metric: `"minkowski"`, `"geo"`, `"sky"` or `"cosine"`. The default is what a table's columns call for, and
            otherwise `"minkowski"`. `"euclidean"`, `"manhattan"`, `"chebyshev"` and scikit-learn's other names for
            those set p. `"haversine"` means `"geo"`, in degrees and metres.
        p: The Minkowski p that queries use unless they give their own, from 1 to infinity. The default is 2.
        period: The size of a box in which space wraps around: one size, or one for each axis, with 0 or infinity for
            an axis that does not wrap.
        scale: `"standard"` or `"minmax"`, to scale each axis, and every query alike.
        k: The number of neighbours that `Index.classify` and `Index.regress` use by default, in place of 5.
        weights: Their default weighting, in place of `"uniform"`.
        ties: The default for who wins a tied vote, in place of `"lowest"`.
        split: How a node of the tree chooses its axis: by the widest `"spread"`, which is the default, by the largest
            `"variance"`, or in a `"cycle"`. It changes no answer.
        leaf_size: The number of points in a leaf of the tree, by default 32. It changes no answer.
        threads: The most threads to use. The default is one for each core that this process may use, as is -1.
        memory: The memory to build within, as bytes or as text such as `"512MB"`. A larger build works through scratch
            files beside `path`. The default is half of the memory of the machine, container or batch job.
        shards: Make `path` a folder of this many files, which answer as one index.
        scheduler: A Dask scheduler's address, cluster or `Client`. Its workers build the shards, and do the searches
            of the index that is returned.
        progress: A function that is called with the stage, the amount done and the total.
        **table_options: For a table, the options of `kdstore build` that say how to read it, such as `coords`, `label`,
            `keep`, `delimiter` and `skip_bad_rows`.
    """
    if shards is None and scheduler is not None:
        raise UsageError("a scheduler builds a shard set; give the number of shards too, with `shards=`")
    if shards is not None and path is None:
        raise UsageError("a shard set lives in a folder; give a path too")
    if shards is None and path is not None and _holds_a_set(path):
        raise UsageError(f"{path} holds a shard set; give `shards=` to rebuild it, or choose another output path")
    if isinstance(labels, str):
        raise UsageError(f"labels takes a value for each row; to name a table's column, give `label={labels!r:.60}`")
    if metric == HAVERSINE and is_table(data):
        table_options["may_be_radians"] = True
    elif metric == HAVERSINE:
        refuse_radians(checks.numbers(in_degrees(data, GEO.name), "points"), "give degrees, with `metric='geo'`")
    metric, p = metric_and_p(metric, p)
    given_key = key if isinstance(columns, Mapping) and key in columns else None
    if key is not None and given_key is None:
        table_options["key"] = key
    source = _source(data, metric, labels is not None, is_flat(p, period, scale), table_options)
    if labels is not None or columns is not None:
        source = WithCells(source, labels, columns, given_key)
    space, model = {"p": p, "period": period, "scale": scale}, {"k": k, "weights": weights, "ties": ties}
    recipe = Recipe.checked(source, threads, split=split, leaf_size=leaf_size, **space, **model)
    index = write_index(source, recipe, path, shards, scheduler, memory, progress)
    if recipe.space.plain:
        _mention_drowning(source.coords, *(index.store.extent if isinstance(index, TreeIndex) else index.extent))
    return index


def write_index(
    source: Source,
    recipe: Recipe,
    path: str | os.PathLike[str] | None,
    shards: int | None,
    scheduler: Any,
    memory: Any,
    progress: Progress | None,
) -> "TreeIndex | ShardSet":
    if shards is None or path is None:
        return TreeIndex(build_store(source, recipe, path, memory, progress))
    from kdstore.shards.build import build_set

    return build_set(source, recipe, path, shards, scheduler, memory, progress)


def open(path: str | os.PathLike[str], scheduler: Any = None) -> "TreeIndex | ShardSet":
    """Open an index by mapping it into memory, which takes the same time and memory for any number of points.

    Args:
        path: An index file, or a shard set's folder.
        scheduler: A Dask scheduler's address, cluster or `Client`, whose workers then do a shard set's searches.
    """
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        from kdstore.shards.index import open_set

        return open_set(path, scheduler)
    index = TreeIndex(open_store(path))
    if scheduler is not None:
        raise UsageError(f"{path} is one file, and a scheduler searches a shard set; build it with `shards=`")
    return index


def verify(path: str | os.PathLike[str], progress: Progress | None = None) -> None:
    """Read a whole index, and raise a `DamagedIndexError` that names whatever is wrong with it.

    Args:
        path: An index file, or a shard set's folder.
        progress: A function that is called with the stage, the amount done and the total.
    """
    with open(path) as index:
        if isinstance(index, TreeIndex):
            check_checksums(index.store, progress)
            check_structure(index.store, progress)
        else:
            index.verify(progress, structure=True)


def is_table(data: Any) -> bool:
    """As opposed to an array of points, or a `Source`."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    has_columns = (
        hasattr(first, "columns") or isinstance(first, Mapping) or getattr(getattr(data, "dtype", None), "names", None)
    )
    return isinstance(first, str | os.PathLike | Index) or bool(has_columns and not isinstance(first, Source))


def with_indexes_opened(data: Any) -> list[Any]:
    """The inputs of a build, with each index among them ready to be read as a table."""
    from kdstore.tables.formats.index import IndexInput
    from kdstore.tables.opening import inputs_of, is_hdf5, is_shared_file, locate

    def opened(item: Any) -> Any:
        if isinstance(item, Index):
            return IndexInput(item.snapshot(), "an index")
        path, part = locate(item)
        if path and not part and (_holds_a_set(path) or (is_shared_file(item) and is_hdf5(path) and is_index(path))):
            return IndexInput(open(path), os.fspath(item))
        return item

    return list(map(opened, inputs_of(data)))


def _source(data: Any, metric: str | None, labelled: bool, flat: bool, options: dict[str, Any]) -> Source:
    if is_table(data):
        from kdstore.tables.source import open_source

        if labelled and options.setdefault("label", "none") != "none":
            raise UsageError("give either labels or label, not both")
        return open_source(with_indexes_opened(data), metric=metric, flat=flat, **options)
    if "key" in options:
        raise UsageError(f"the key {options['key']!r:.60} must be one of the names in `columns`")
    if options:
        raise UsageError(f"{next(iter(options))!r} is not an option for an array of points")
    return data if isinstance(data, Source) else ArraySource(data, metric)


def _holds_a_set(path: str | os.PathLike[str]) -> bool:
    return os.path.isfile(Path(path, "manifest.json"))  # noqa: PTH113


def _mention_drowning(names: Sequence[str], low: Any, high: Any) -> None:
    ranges = (high - low).tolist()
    *_, second, widest = 0, *sorted(ranges)
    if 0 < DROWNING * second < widest:
        logging.getLogger("kdstore").warning(
            "column %r spans %.4g and no other over %.4g, so it all but decides every distance; "
            "if the columns have different units, build with `scale='standard'`",
            names[ranges.index(widest)],
            widest,
            second,
        )
