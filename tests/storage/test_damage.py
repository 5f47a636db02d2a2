"""A damaged file ends in a clear error or in the right answers: never a crash, a hang or another file's data."""

import os
import shutil
from contextlib import suppress

import h5py
import numpy as np
import pytest

import kdstore
from kdstore.errors import DamagedIndexError
from kdstore.search.single import TreeIndex
from kdstore.storage.reader import open_store
from kdstore.storage.sink import MemorySink
from kdstore.storage.store import Store
from samples import CELLS, POINTS, QUERIES


def answers(index):
    """One of every kind of read. A kind that fails gives its error, so that the others still run."""
    calls = [
        *(lambda k=k: index.query(QUERIES, k) for k in (1, 5, 30)),
        lambda: index.query(QUERIES[:3], 4, p=1, where={"name": "name 8", "label": ["é", "NA"]}),
        lambda: [index.classify(QUERIES[:9]).labels, index.regress(QUERIES[:9], "stock"), index.classes],
        lambda: vars(index.radius(QUERIES[:9], 1.5)).values(),
        lambda: [piece.hits.rows for piece in index.iter_radius(QUERIES[0], 9, piece_hits=400)],
        lambda: [index.box([0, 0, 0], [2, 2, 2])],
        lambda: index.neighbors(2, rows=np.arange(0, 900, 9)),
        lambda: index.take(np.arange(900), list(index.info.kinds)).values(),
    ]
    found = []
    for call in calls:
        try:
            found.append([part.tobytes() if part.dtype != object else part.tolist() for part in call()])
        except kdstore.KdstoreError as error:
            found.append(error)
    return found


@pytest.fixture(scope="module", params=[{}, {"scale": "minmax"}], ids=["plain", "scaled"])
def original(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("damage") / "x.h5"
    return path, answers(kdstore.build(POINTS, path, leaf_size=6, **CELLS, **request.param))


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copy(original[0], tmp_path / "copy.h5")


def test_bit_flips(original, copy):
    data, random, store = original[0].read_bytes(), np.random.default_rng(0), open_store(original[0])
    in_array = np.zeros(len(data), bool)
    places = [*random.integers(0, len(data), 100)]
    for name, offset in store.file.offsets.items():
        in_array[offset : offset + store.arrays[name].nbytes] = True
        places += [*offset + random.integers(0, store.arrays[name].nbytes, 8)]
    places += [*random.choice(np.flatnonzero(~in_array), 250), *range(48)]
    with copy.open("r+b", buffering=0) as file:
        for place in places:
            os.pwrite(file.fileno(), bytes([data[place] ^ 1 << random.integers(8)]), place)
            try:
                kdstore.verify(copy)
            except kdstore.KdstoreError:
                with suppress(kdstore.KdstoreError):
                    answers(kdstore.open(copy))
            else:
                assert not in_array[place]
                assert answers(kdstore.open(copy)) == original[1]
            os.pwrite(file.fileno(), data[place : place + 1], place)


def test_garbage_in_an_array_is_named_and_crashes_nothing(original, copy):
    data, random, store = original[0].read_bytes(), np.random.default_rng(1), open_store(original[0])
    for name, offset in store.file.offsets.items():
        size = store.arrays[name].nbytes
        for garbage in (random.bytes(size), b"\xff" * size, b"\x7f" * size, bytes(size)):
            copy.write_bytes(data[:offset] + garbage + data[offset + size :])
            answers(kdstore.open(copy))
            with pytest.raises(DamagedIndexError, match=f"wrong checksum in /{name};"):
                kdstore.verify(copy)


def test_garbage_beside_a_sketch_crashes_nothing(tmp_path):
    random, path = np.random.default_rng(1), tmp_path / "x.h5"
    points = random.normal(size=(600, 129)).astype("f4")
    store = kdstore.build(points, path, metric="cosine").store
    data = path.read_bytes()
    for name, offset in store.file.offsets.items():
        size = store.arrays[name].nbytes
        for garbage in (random.bytes(size), b"\xff" * size, b"\x7f" * size, bytes(size)):
            (copy := tmp_path / "copy.h5").write_bytes(data[:offset] + garbage + data[offset + size :])
            with kdstore.open(copy) as index:
                for count in (1, 40):
                    with suppress(kdstore.KdstoreError):
                        index.query(points[:count] + 1, 5)
                    with suppress(kdstore.KdstoreError):
                        index.neighbors(2, rows=np.arange(count), where={"column1": kdstore.between(0, 9)})
            with pytest.raises(DamagedIndexError, match=f"wrong checksum in /{name};"):
                kdstore.verify(copy)


def test_truncations(copy):
    sizes = {
        *np.random.default_rng(0).integers(0, copy.stat().st_size, 60).tolist(),
        *range(8, 50),
        copy.stat().st_size - 1,
    }
    for size in sorted(sizes, reverse=True):
        os.truncate(copy, size)
        with pytest.raises(DamagedIndexError, match="truncated"):
            kdstore.open(copy)


def virtual(file, rows, other):
    layout = h5py.VirtualLayout(rows.shape, rows.dtype)
    layout[:] = h5py.VirtualSource(other, "rows", rows.shape)
    file.create_virtual_dataset("rows", layout)


@pytest.mark.parametrize(
    ("replace", "message"),
    [
        (lambda file, rows, other: None, "missing"),
        (lambda file, rows, other: file.create_group("rows"), "damaged"),
        (lambda file, rows, other: file.create_dataset("rows", data=rows[1:]), "should be"),
        (lambda file, rows, other: file.create_dataset("rows", data=rows.astype(">u4")), "should be"),
        (lambda file, rows, other: file.create_dataset("rows", data=["a"] * len(rows)), "should be"),
        (lambda file, rows, other: file.create_dataset("rows", rows.shape, rows.dtype), "no data"),
        (lambda file, rows, other: file.create_dataset("rows", data=rows, compression="gzip"), "compressed"),
        (lambda file, rows, other: file.create_dataset("rows", rows.shape, rows.dtype, external=other), "outside"),
        (lambda file, rows, other: file.update(rows=h5py.ExternalLink(other, "rows")), "link"),
        (lambda file, rows, other: file.update(rows=h5py.SoftLink("/labels")), "link"),
        (virtual, "outside"),
    ],
)
def test_a_dataset_of_the_wrong_kind(original, copy, replace, message):
    with h5py.File(copy, "r+") as file:
        rows = file["rows"][:]
        del file["rows"]
        replace(file, rows, str(original[0]))
    with pytest.raises(DamagedIndexError, match=message):
        kdstore.open(copy)


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("points", 100, 77, "outside its box"),
        ("nodes/boxes", -16, 1, "does not enclose"),
        ("nodes/first_rows", 0, 899, "first_rows"),
        ("nodes/split_dim", 1, 3, "split_dim"),
        ("rows", 5, 900, "invents a row"),
        ("locator", 5, 901, "locator"),
        ("labels", 5, 6, "class that does not exist"),
        ("columns/2/offsets", 5, 0, "out of order"),
        ("classes/values", 0, 255, "UTF-8"),
        ("sketch/codes", 5, 32001, "/sketch/codes and /points disagree"),
        ("sketch/lengths", 5, 0, "/sketch/lengths and /points disagree"),
    ],
)
def test_verify_finds_wrong_content_under_right_checksums(tmp_path, name, place, value, message):
    store = kdstore.build(np.tile(POINTS, 50) if "sketch" in name else POINTS, **CELLS).store
    sink = MemorySink(store.header)
    for array_name, array in store.arrays.items():
        sink.write(array_name, 0, array)
    sink.arrays[name].flat[place] = value
    TreeIndex(Store(sink.seal(1), sink.arrays)).save(tmp_path / "x.h5")
    with pytest.raises(DamagedIndexError, match=message):
        kdstore.verify(tmp_path / "x.h5")
