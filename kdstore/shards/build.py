"""The steps of a sharded build: stage, cut, route, build each cell, write the set's tables, publish."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kdstore.base.arrays import offsets_of
from kdstore.base.column import Column
from kdstore.base.limits import MAX_FILE_POINTS, MAX_SHARDS
from kdstore.base.progress import Meter, Progress
from kdstore.building.keys import refuse_repeated_keys
from kdstore.building.pipeline import build_store, check_filled
from kdstore.building.recipe import Recipe
from kdstore.building.slots import slot_bytes
from kdstore.errors import LimitError, StorageError
from kdstore.interface import checks
from kdstore.interface.source import Batch, Source
from kdstore.shards.blocks import Block, as_table, fresh_path, new_block_file, read_block
from kdstore.shards.classes import ShardClasses
from kdstore.shards.cuts import Cuts, choose_cuts
from kdstore.shards.executor import Executor
from kdstore.shards.folder import SetDraft, new_draft
from kdstore.shards.index import ShardSet
from kdstore.shards.manifest import Manifest
from kdstore.shards.places import write_places
from kdstore.shards.scheduling import executor_for
from kdstore.shards.shard import Shard
from kdstore.shards.staging import Portion, stage
from kdstore.storage.disk import require_space

MIN_PORTION_BYTES, MAX_PORTION_BYTES = 2**16, 2**25


def build_set(
    source: Source,
    recipe: Recipe,
    path: str | os.PathLike[str],
    shards: Any,
    scheduler: Any,
    memory: Any,
    progress: Progress | None,
) -> ShardSet:
    if (shards := checks.whole_number("shards", shards)) > MAX_SHARDS:
        raise LimitError(f"a set holds up to {MAX_SHARDS:,} shards, not {shards:,}")
    with ExitStack() as failure:
        executor = executor_for(scheduler)
        failure.callback(executor.close)
        with new_draft(Path(path).resolve()) as draft:
            next(executor.each([partial(_check_shared, draft.scratch)]))
            recipe = replace(recipe, threads=executor.threads(recipe.threads))
            plan = _Plan(recipe, draft.scratch, executor.memory(memory))
            manifest = _SetBuild(source, plan, executor, progress).run(shards, draft)
            index = ShardSet(draft.folder, manifest, executor)  # first, as a racing build may replace it at once
            refuse_repeated_keys(source, index.stores)
            draft.publish(manifest, source.confirm)
        failure.pop_all()
        return index


@dataclass(frozen=True)
class _Plan:
    """What every task is told."""

    recipe: Recipe
    scratch: Path
    memory: int


class _ShardRows(Source):
    """The rows that were routed to one shard."""

    def __init__(self, whole: Source, blocks: list[Block]) -> None:
        self.describe_like(whole)
        self._blocks, self.expected_rows = blocks, sum(block.points for block in blocks)

    def batches(self) -> Iterator[Batch]:
        return (read_block(block, self.dtype) for block in self._blocks)


class _SetBuild:
    def __init__(self, source: Source, plan: _Plan, executor: Executor, progress: Progress | None) -> None:
        self.source, self.plan, self.executor, self.progress = source, plan, executor, progress

    def run(self, count: int, draft: SetDraft) -> Manifest:
        cells = self._cells(count)
        meter, shards = Meter(self.progress, "building", sum(map(_points, cells))), []
        tasks = (partial(_build_cell, _ShardRows(self.source, blocks), self.plan) for blocks in cells)
        for shard, blocks in zip(self.executor.each(tasks), cells, strict=True):
            shards.append(shard)
            meter.advance(_points(blocks))
        Meter(self.progress, "syncing", None)
        places, classes = next(self.executor.each([partial(_write_tables, shards, self.plan)]))
        manifest = Manifest(draft.build, tuple(shard.version for shard in shards), classes.version if classes else None)
        files = {manifest.shard_name(number): shard.path for number, shard in enumerate(shards)}
        draft.adopt(files | {manifest.places_name: places} | ({manifest.classes_name: classes.path} if classes else {}))
        return manifest

    def _cells(self, count: int) -> list[list[Block]]:
        """Each shard's blocks, in row order."""
        source, plan, space = self.source, self.plan, self.plan.recipe.space
        # The routed rows and the shards lie side by side for a while.
        require_space(plan.scratch.parent, 2 * (source.expected_rows or 0) * slot_bytes(space.dimensions, source.dtype))
        portion_bytes = min(max(plan.memory // 16, MIN_PORTION_BYTES), MAX_PORTION_BYTES)
        reading = Meter(self.progress, "reading", source.expected_rows)
        staged = stage(source, space, plan.scratch, portion_bytes, self.executor, reading)
        total = sum(portion.points for portion in staged.portions)
        check_filled(total)
        staged.magnitude.refuse_if_tiny()
        if total > 0.9 * MAX_FILE_POINTS * count:
            raise LimitError(f"{total:,} points need at least {int(total / 0.9 / MAX_FILE_POINTS) + 1} shards")
        space = staged.statistics.fit(space, source.dtype) if staged.statistics else space
        self.plan = plan = replace(plan, recipe=replace(plan.recipe, space=space))
        cuts = choose_cuts(staged.portions, min(count, total), space, source.dtype, self.executor)

        route = partial(_route, cuts, source, plan)
        executor = self.executor if staged.by_workers else Executor()
        meter, cells = Meter(self.progress, "routing", total), [list[Block]() for _ in cuts.axes]
        for routed in executor.each(partial(route, portion) for portion in staged.portions):
            for number, block in routed.items():
                cells[number].append(block)
            meter.advance(_points(routed.values()))
        for path in {portion.blocks[0].path for portion in staged.portions}:
            path.unlink()
        return [blocks for blocks in cells if blocks]


def _points(blocks: Iterable[Block]) -> int:
    return sum(block.points for block in blocks)


def _check_shared(scratch: Path) -> None:
    if not scratch.is_dir():
        raise StorageError(f"a worker cannot see {scratch.parent}; choose a folder that all machines have at that path")


def _route(cuts: Cuts, source: Source, plan: _Plan, portion: Portion) -> dict[int, Block]:
    tables, numbers = [], []
    for block in portion.blocks:
        batch, space = read_block(block, source.dtype), plan.recipe.space
        assert batch.rows is not None
        rows = batch.rows + portion.first_row
        mapped = batch.points.astype(np.float64, copy=False) if space.plain else space.to_tree(batch.points, "point")
        numbers.append(cuts.cells_of(mapped, rows))
        settled = {name: source.settle(name, cells) for name, cells in batch.cells.items()}
        tables.append(as_table(batch.points, rows, settled))
    cells, table = np.concatenate(numbers), pa.concat_tables(tables).combine_chunks()
    table = table.take(Column("int", np.argsort(cells, kind="stable")).to_arrow())
    ends = offsets_of(np.bincount(cells))
    with new_block_file(plan.scratch) as file:
        return {n: file.write(table[ends[n] : ends[n + 1]]) for n in np.diff(ends).nonzero()[0].tolist()}


def _build_file(source: Source, recipe: Recipe, plan: _Plan) -> Shard:
    path = fresh_path(plan.scratch)
    return Shard(path, build_store(source, recipe, path, plan.memory).header.info.version)


def _build_cell(cell: _ShardRows, plan: _Plan) -> Shard:
    return _build_file(cell, replace(plan.recipe, part=True), plan)


def _write_tables(shards: list[Shard], plan: _Plan) -> tuple[Path, Shard | None]:
    shards = [Shard.opened(shard.path, shard.version) for shard in shards]  # not to be kept, as they will move
    places, label = fresh_path(plan.scratch), shards[0].index.info.label
    write_places(shards, places)
    if label is None:
        return places, None
    classes = ShardClasses(shards)
    check_filled(classes.row_count, label)
    return places, _build_file(classes, Recipe.checked(classes, threads=plan.recipe.threads), plan)
