"""`kdstore.update`."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from kdstore import api
from kdstore.base.arrays import Ints
from kdstore.base.atomic import exclusive
from kdstore.base.column import Kind
from kdstore.base.progress import Progress
from kdstore.base.text import counted
from kdstore.building.arrays import ArraySource, WithCells
from kdstore.building.keys import refuse_repeated_keys
from kdstore.building.pipeline import build_nameless
from kdstore.building.recipe import Recipe
from kdstore.errors import DataError, UsageError
from kdstore.interface.keys import key_name
from kdstore.interface.source import Source
from kdstore.search.local import LocalIndex
from kdstore.search.single import TreeIndex
from kdstore.shards.manifest import NAME
from kdstore.tables.changes import open_changes, read_keys
from kdstore.tables.names import listed
from kdstore.updating.edited import Edited
from kdstore.updating.kinds import is_blank, merged_kinds


@dataclass(frozen=True)
class Update:
    """The result of `update`.

    Attributes:
        replaced: The number of rows whose keys the changes had.
        appended: The number of new rows.
        deleted: The number of rows that were removed.
        unknown: The keys that were to be deleted, but that the index did not have.
        version: The index's version afterwards.
    """

    replaced: int
    appended: int
    deleted: int
    unknown: list[Any]
    version: str

    def __repr__(self) -> str:
        counts = f"{self.replaced:,} replaced, {self.appended:,} appended, {self.deleted:,} deleted"
        return f"<Update: {counts}, {counted(len(self.unknown), 'unknown key')}>"


def update(
    path: str | os.PathLike[str],
    changes: Any = None,
    *,
    delete: str | os.PathLike[str] | Iterable[Any] | None = None,
    labels: Any = None,
    columns: Mapping[str, Any] | None = None,
    p: float | None = None,
    k: int | None = None,
    weights: str | None = None,
    ties: str | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
    **read_options: Any,
) -> Update:
    """Replace, append and remove rows of an index. It is built anew with its own settings, and swapped in one step.

    Args:
        path: An index file, or a shard set's folder.
        changes: A table that has the index's columns, in any form that `build` takes, or an array of points. A row
            replaces the one that has its key, and is otherwise appended. Without a key, all are appended.
        delete: The keys of the rows to remove, or the path of a file that has one on each line.
        labels: With an array of points, their labels.
        columns: With an array of points, a mapping from the name of each stored column to its values.
        p: A new default for the Minkowski p.
        k: A new default for the number of neighbours in a vote or a mean.
        weights: A new default for their weighting.
        ties: A new default for who wins a tied vote.
        threads: The most threads to use.
        memory: The memory to work within, as for `build`.
        scheduler: For a shard set, a Dask scheduler whose workers build the shards.
        progress: A function that is called with the stage, the amount done and the total.
        **read_options: For a table, the options that say how to read it, such as `delimiter` and `encoding`.
    """
    target = Path(path).resolve()
    if scheduler is not None and not target.is_dir():
        raise UsageError(f"{path} is one file, and a scheduler builds a shard set")
    folder, settings = target if target.is_dir() else target.parent, {"p": p, "k": k, "weights": weights, "ties": ties}
    api.open(path).close()  # so that a wrong path is named, and gets no lock beside it
    with exclusive(target / NAME if target.is_dir() else target), api.open(target) as old:
        with _source_of(changes, labels, columns, old, read_options) as source:
            given = _as_index(source, folder, memory, threads) if source else None
        kinds: dict[str, Kind] = merged_kinds(old, given, source) if given and source else old.info.kinds
        deleted, unknown = _rows_to_delete(old, given, delete, read_options.get("encoding"))
        edited = Edited(old, given, kinds, deleted, folder)
        edited.updated_from = source.built_from if source else ()
        recipe = Recipe.checked(edited, threads=threads, **settings)
        if not given and not len(deleted) and recipe == Recipe.checked(edited, threads=threads):
            return Update(0, 0, 0, unknown, old.version)
        with api.write_index(edited, recipe, target, old.info.shards or None, scheduler, memory, progress) as new:
            return Update(edited.replaced, edited.appended, len(deleted), unknown, new.version)


@contextmanager
def _source_of(
    changes: Any, labels: Any, columns: Mapping[str, Any] | None, old: LocalIndex, options: dict[str, Any]
) -> Iterator[Source | None]:
    if changes is not None and not api.is_table(changes):
        if options:
            raise UsageError(f"{next(iter(options))!r} is not an option for an array of points")
        yield _array_source(changes, labels, columns or {}, old)
        return
    if labels is not None or columns is not None:
        raise UsageError("labels and columns go with an array of points; a table holds its own")
    source = None if changes is None else open_changes(api.with_indexes_opened(changes), old.info, options)
    if source is None:
        yield None
        return
    for name in old.info.stored_names:
        if old.info.kinds[name] == "text" and not is_blank(old, name):
            source.keep_as_typed(name)
    with source.resources:
        yield source


def _array_source(points: Any, labels: Any, columns: Mapping[str, Any], old: LocalIndex) -> Source | None:
    info, source = old.info, ArraySource(points, old.info.metric)
    if not source.row_count:
        return None
    cells = {**columns, **({} if labels is None else {info.label or "label": labels})}
    if len(source.coords) != info.dimensions or cells.keys() != set(info.stored_names):
        raise DataError(
            f"the index has {info.dimensions} dimensions and the columns [{listed(info.stored_names)}], but the "
            f"changes have {len(source.coords)} and [{listed(cells)}]"
        )
    source.coords, source.dtype = info.coords, info.dtype
    return WithCells(source, None, cells, info.key)


def _as_index(source: Source, folder: Path, memory: Any, threads: int | None) -> LocalIndex:
    store = build_nameless(source, replace(Recipe.checked(source, threads=threads), part=True), folder, memory)
    refuse_repeated_keys(source, [store])
    return TreeIndex(store)


def _rows_to_delete(old: LocalIndex, changes: LocalIndex | None, delete: Any, encoding: Any) -> tuple[Ints, list[Any]]:
    """In ascending order, and the keys that have none."""
    found, unknown = [np.empty(0, np.int64)], dict[Any, None]()
    if isinstance(delete, str | os.PathLike):
        pieces: Iterable[list[Any]] = read_keys(delete, key_name(old.info), encoding)
    else:
        pieces = [] if delete is None else [list(delete) if isinstance(delete, Iterable) else [delete]]
    for keys in pieces:
        rows = old.rows_of(keys)
        found.append(rows[rows != old.row_count])
        unknown |= dict.fromkeys(keys[place] for place in np.flatnonzero(rows == old.row_count))
        if changes and len(both := np.flatnonzero(changes.rows_of(keys) != changes.row_count)):
            raise DataError(f"the key {keys[both[0]]!r:.80} is both changed and deleted; leave it out of one")
    deleted = np.unique(np.concatenate(found))
    if len(deleted) == len(old) and not changes:
        raise DataError("the update would delete every row, and an index needs at least one")
    return deleted, list(unknown)
