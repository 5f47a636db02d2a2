"""Arranging the points into a tree, and writing its arrays."""

import numpy as np

from kdstore.base.arrays import Array, spans
from kdstore.base.limits import SPLITS
from kdstore.base.progress import Meter, Progress
from kdstore.base.shape import BLOCK, FAN, ceil_div
from kdstore.base.threads import for_each
from kdstore.building.external import Stretches, split_on_disk
from kdstore.building.slots import PIECE_BYTES, RELEASED_BYTES, SlotStore, as_slots
from kdstore.kernels.jit import entry_for
from kdstore.kernels.pack import fill_locator, pack_leaves
from kdstore.kernels.partition import FRAMES, SCRATCH_SIZE, Rule, split_nodes
from kdstore.storage.boxes import enclose
from kdstore.storage.sink import Sink
from kdstore.storage.sketch import CENTRE, centre_of, sketch_of

TASK_BYTES = 2**21  # a subtree this small is one thread's job, and stays in its cache
CHUNK_BYTES = 2**22
SAMPLED_BLOCKS = 16  # for the centre of the sketch


def smallest_subtree(leaf_size: int) -> int:
    """The slots that a build holds at the least: whole blocks and whole wide nodes, and enough to sample."""
    return max(BLOCK * leaf_size, 256)


class TreeWriter:
    def __init__(self, sink: Sink, store: SlotStore, threads: int | None, progress: Progress | None) -> None:
        self._sink, self._store, self._threads, self._shape = sink, store, threads, sink.header.shape
        self._rule = Rule(SPLITS.index(sink.header.info.split), store.dimensions, self._shape.leaf_size, 0)
        self._meter = Meter(progress, "building", self._shape.points)

    def write(self) -> None:
        store = self._store
        if store.spilled:
            self._write_split(0, 0, np.inf)
            self._descend(1, Stretches([(0, store.count)]), store.empty(min(store.limit, store.count)))
        else:
            self._write_subtree(1, store.resident())
        store.release()
        self._write_upper_nodes()
        if "locator" in self._sink.header.specs:
            self._write_locator()
        if self._sink.header.sketched:
            self._write_sketch()

    def _passed(self, points: int, levels: int) -> None:
        """Progress counts a point as built in equal steps: each level, and being written."""
        self._meter.advance(points * levels / (self._shape.depth + 1))

    def _descend(self, node: int, points: Stretches, buffer: Array) -> None:
        if len(points) <= len(buffer):
            self._write_subtree(node, points.load(self._store, buffer, self._threads))
            return
        start, middle, stop = self._shape.positions(node)
        if middle == stop:
            self._write_split(node, 0, np.inf)
            self._passed(len(points), 1)
            self._descend(2 * node, points, buffer)
        else:
            rule = self._rule._replace(first_level=node.bit_length() - 1)
            split = split_on_disk(self._store, points, middle - start, rule, buffer, self._threads)
            self._write_split(node, split.axis, split.value)
            self._passed(len(points), 1)
            self._descend(2 * node, split.left, buffer)
            self._descend(2 * node + 1, split.right, buffer)

    def _write_split(self, node: int, axis: int, value: float) -> None:
        self._sink.write("nodes/split_dim", node, np.array([axis]))
        self._sink.write("nodes/split_value", node, np.array([value]))

    def _write_subtree(self, root: int, values: Array) -> None:
        first_level = root.bit_length() - 1
        depth = self._shape.depth - first_level
        axes, cuts = np.zeros(1 << depth, np.uint16), np.full(1 << depth, np.inf, values.dtype)
        self._arrange(values, self._rule._replace(first_level=first_level), axes, cuts)
        # Each level's nodes lie side by side, and under the top root all levels do.
        for first, end in [(1 << level, 2 << level) for level in range(depth)] if root > 1 else [(0, 1 << depth)]:
            self._sink.write("nodes/split_dim", root * first, axes[first:end])
            self._sink.write("nodes/split_value", root * first, cuts[first:end])
        first, unit = self._shape.positions(root)[0], BLOCK * self._shape.leaf_size
        chunk = unit * ceil_div(self._store.piece, unit)
        for start, stop in spans(len(values), chunk * (RELEASED_BYTES // PIECE_BYTES)):
            starts = range(start, stop, chunk)
            for_each(lambda slot: self._pack(first + slot, values[slot : slot + chunk]), starts, self._threads)
            self._store.release_before(stop)

    def _arrange(self, values: Array, rule: Rule, axes: Array, cuts: Array) -> None:
        """The top levels are split one at a time, each across the threads; then whole subtrees are."""
        slots, depth, level = as_slots(values), len(axes).bit_length() - 1, 0
        while level < depth:
            span = rule.leaf_size << (depth - level)
            levels = 1 if span * self._store.slot_bytes > TASK_BYTES else depth - level

            def split(place: int, level: int = level, levels: int = levels, span: int = span) -> None:
                scratch = np.empty(SCRATCH_SIZE), np.empty(FRAMES, np.int64)
                entry_for(split_nodes, values.dtype).call(
                    slots, rule, (1 << level) + place, levels, axes, cuts, *scratch
                )
                self._passed(min(span, len(values) - place * span), levels)

            for_each(split, range(ceil_div(len(values), span)), self._threads)
            level += levels

    def _pack(self, start: int, values: Array) -> None:
        stop, group, window = start + len(values), FAN * self._shape.leaf_size, self._sink.window
        nodes = start // group, ceil_div(stop, group)
        with (
            window("points", start // BLOCK, ceil_div(stop, BLOCK)) as points,
            window("rows", start, stop) as records,
            window("nodes/boxes", *nodes) as boxes,
            window("nodes/first_rows", *nodes) as first_records,
        ):
            sides = np.empty(SCRATCH_SIZE, values.dtype)
            pack = entry_for(pack_leaves, values.dtype).call
            pack(as_slots(values), self._shape.leaf_size, points, records, boxes, first_records, sides)
        self._passed(len(values), 1)

    def _write_upper_nodes(self) -> None:
        sink, starts = self._sink, self._shape.level_starts
        names = "nodes/boxes", "nodes/first_rows"
        chunk = FAN * ceil_div(CHUNK_BYTES, FAN * sink.header.specs["nodes/boxes"].row_bytes)
        for height in range(1, self._shape.height):
            for start, stop in spans(starts[height + 1] - starts[height], chunk):
                children = (sink.read(name, starts[height] + start, starts[height] + stop) for name in names)
                for name, parents in zip(names, enclose(*children), strict=True):
                    sink.write(name, starts[height + 1] + start // FAN, parents)

    def _write_locator(self) -> None:
        """The inverse of the rows, a window of records at a time, in the memory that the slots have left."""
        sink, shape = self._sink, self._shape

        def fill(span: tuple[int, int]) -> None:
            entry_for(fill_locator).call(sink.read("rows", *span), span[0], shape.locator_shift, first, locator)

        for first, end in spans(shape.points, max(self._store.limit * self._store.slot_bytes, CHUNK_BYTES) // 2):
            with sink.window("locator", first, end) as locator:
                for_each(fill, spans(shape.points, CHUNK_BYTES // 4), self._threads)

    def _write_sketch(self) -> None:
        sink, blocks = self._sink, self._shape.blocks
        sample = [
            sink.read("points", block, block + 1)[0].T for block in range(0, blocks, blocks // SAMPLED_BLOCKS + 1)
        ]
        sink.write(CENTRE, 0, centre := centre_of(np.concatenate(sample)))

        def write(span: tuple[int, int]) -> None:
            for name, rows in sketch_of(sink.read("points", *span), centre).items():
                sink.write(name, span[0], rows)

        for_each(write, spans(blocks, ceil_div(TASK_BYTES, sink.header.specs["points"].row_bytes)), self._threads)
