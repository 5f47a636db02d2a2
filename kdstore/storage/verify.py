"""Checking an index: its checksums, and that its arrays agree with each other."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from kdstore.base.allowance import in_pieces
from kdstore.base.arrays import Array, Ints, spans
from kdstore.base.atomic import storage_errors
from kdstore.base.progress import Meter, Progress
from kdstore.base.shape import FAN, ceil_div
from kdstore.base.threads import for_each
from kdstore.kernels.audit import OUTSIDE, audit_leaves, imbalance
from kdstore.kernels.tree import NO_PROGRAM
from kdstore.storage.boxes import enclose
from kdstore.storage.disk import read_into
from kdstore.storage.keys import Keys
from kdstore.storage.layout import CLASSES, new_checksum
from kdstore.storage.sketch import CENTRE, sketch_of
from kdstore.storage.store import Store

CHUNK_BYTES = 2**20
CHUNK = 2**16


def check_checksums(store: Store, progress: Progress | None = None) -> None:
    header, wrong = store.header, []
    meter = Meter(progress, "checking checksums", sum(spec.nbytes for spec in header.specs.values()))

    def check(name: str) -> None:
        checksum = new_checksum()
        for chunk in _bytes_of(store, name):
            checksum.update(chunk)
            meter.advance(len(chunk))
        if checksum.hexdigest() != header.checksums[name]:
            wrong.append(f"/{name}")

    for_each(check, sorted(header.specs, key=lambda name: -header.specs[name].nbytes), 2)
    if wrong:
        raise store.damaged(f"wrong checksum in {', '.join(sorted(wrong))}")


def _bytes_of(store: Store, name: str) -> Iterator[Array]:
    """Read from the file, not the map: a bad sector or a shrinking file is then an error and not a signal."""
    mapped, buffer = store.arrays[name].reshape(-1).view(np.uint8), np.empty(CHUNK_BYTES, np.uint8)
    for start, stop in spans(len(mapped), CHUNK_BYTES):
        if store.file is None:
            yield mapped[start:stop]
            continue
        with storage_errors(f"read /{name} of {store.file.path}"):
            read_into(store.file.descriptor, buffer[: stop - start], store.file.offsets[name] + start)
        yield buffer[: stop - start]


def check_structure(store: Store, progress: Progress | None = None) -> None:
    """Finds what a checksum cannot: arrays that were wrong when they were written."""
    with store.reading_ahead():
        _check_leaves(store, Meter(progress, "checking the tree", store.header.info.points))
        _check_upper_nodes(store)
        _check_records(store)
        if store.header.sketched:
            _check_sketch(store)
        if store.header.info.key is not None:
            _check_keys(store, store.header.info.key)


def _check_leaves(store: Store, meter: Meter) -> None:
    shape, sums = store.header.shape, []
    locator = store.arrays.get("locator", np.frombuffer(b"", np.uint16))

    def check(leaves: tuple[int, int]) -> None:
        problem, leaf = audit_leaves(store.handle, NO_PROGRAM, *leaves)
        if problem:
            what = "a point lies outside its box" if problem == OUTSIDE else "/rows and /nodes/first_rows disagree"
            raise store.damaged(f"in leaf {leaf}, {what}")
        start, stop = (min(leaf * shape.leaf_size, shape.points) for leaf in leaves)
        sums.append(imbalance(store.arrays["rows"], locator, shape.locator_shift, start, stop))
        meter.advance(stop - start)

    for_each(check, spans(shape.leaves, ceil_div(16 * CHUNK, shape.leaf_size)), None)
    of_records, of_locator = (sum(parts) % 2**64 for parts in zip(*sums, strict=True))
    if of_records or of_locator:
        raise store.damaged("/rows repeats or invents a row" if of_records else "/locator and /rows disagree")


def _check_upper_nodes(store: Store) -> None:
    boxes, first_rows, shape = store.arrays["nodes/boxes"], store.arrays["nodes/first_rows"], store.header.shape
    starts = shape.level_starts
    for height in range(1, shape.height):
        for start, stop in spans(starts[height + 1] - starts[height], FAN * ceil_div(CHUNK // FAN, boxes.shape[1])):
            own = slice(starts[height] + start, starts[height] + stop)
            above = slice(starts[height + 1] + start // FAN, starts[height + 1] + ceil_div(stop, FAN))
            expected_boxes, expected_rows = enclose(boxes[own], first_rows[own])
            if not (np.array_equal(boxes[above], expected_boxes) and np.array_equal(first_rows[above], expected_rows)):
                raise store.damaged(f"a node of height {height + 1} does not enclose its children")
    if store.arrays["nodes/split_dim"].max() >= boxes.shape[1]:
        raise store.damaged("/nodes/split_dim names an axis that does not exist")


def _check_sketch(store: Store) -> None:
    arrays = store.arrays

    def check(span: tuple[int, int]) -> None:
        for name, expected in sketch_of(arrays["points"][slice(*span)], arrays[CENTRE]).items():
            if not np.array_equal(arrays[name][slice(*span)], expected):
                raise store.damaged(f"/{name} and /points disagree")

    for_each(check, spans(len(arrays["points"]), ceil_div(CHUNK_BYTES, arrays["points"][0].nbytes)), None)


def _check_records(store: Store) -> None:
    info, arrays = store.header.info, store.arrays
    for span in spans(info.class_count, CHUNK):
        _read_all(store.classes, np.arange(*span))
    stored = [name for name, kind in info.columns.items() if kind == "text"]

    def check(span: tuple[int, int]) -> None:
        records = np.arange(*span)
        if CLASSES in store.header.cells:
            store.class_codes(records)
        _read_all(partial(store.columns, stored), records)
        if "source_rows" in arrays:
            rows = arrays["source_rows"][span[0] : span[1] + 1]
            if rows[0] < 0 or rows[-1] >= info.row_count or (np.diff(rows) <= 0).any():
                raise store.damaged("/source_rows does not ascend within the row count")

    for_each(check, spans(info.points, CHUNK), None)


def _check_keys(store: Store, name: str) -> None:
    keys = Keys([store])

    def check(records: Ints) -> None:
        if (keys.rows_of(store.gather(store.numbers[name], records)) != store.to_rows(records.copy())).any():
            raise store.damaged("/keys does not lead from each key to its row")

    for_each(lambda span: _read_all(check, np.arange(*span)), spans(store.header.info.points, CHUNK), None)


def _read_all(read: Callable[[Ints], object], numbers: Ints) -> None:
    """Reading text checks it."""
    for _ in in_pieces(len(numbers), len(numbers), lambda start, stop: read(numbers[start:stop])):
        pass
