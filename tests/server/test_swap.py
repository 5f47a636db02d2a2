"""Rebuilding, damaging and overwriting a file under a running server."""

import shutil
import threading
from pathlib import Path

import grpc
import numpy as np
import pytest

import kdstore
from kdstore.errors import VersionError
from kdstore.v1 import kdstore_pb2 as pb
from kdstore_client import connect
from serving import serve, wait_for
from wire import Stream, failure

ORIGIN = {"index": "live", "coordinates": [0, 0]}


def build(path, distance, **options):
    """Every answer from this index tells which build gave it: the origin's neighbour is `distance` away."""
    points = np.column_stack([distance + np.arange(20_000.0), np.zeros(20_000)])
    with kdstore.build(points, path, labels=[f"v{distance}"] * len(points), **options) as index:
        return index.version


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swap")
    build(folder / "live.h5", 0)
    build(folder / "other.h5", 0)
    with serve(folder / "live.h5", folder / "other.h5") as server:
        server.path = folder / "live.h5"
        yield server


def served_version(server):
    return server.stub.ListIndexes(pb.ListIndexesRequest(), wait_for_ready=True, timeout=60).indexes[0].version


def swap(server, distance, **options):
    version = build(server.path, distance, **options)
    wait_for(lambda: served_version(server) == version)
    return version


def old_maps(server):
    return [line for line in Path(f"/proc/{server.workers[0].pid}/maps").read_text().splitlines() if "h5 (del" in line]


def test_no_answer_fails_or_mixes_across_swaps(running):
    swap(running, 1)
    remote, stop, seen = connect(f"{running.url}/live"), threading.Event(), []

    def ask():
        while not stop.is_set():
            seen.append(set(remote.query(np.zeros((140_000, 2)))[0].ravel()))

    asker = threading.Thread(target=ask)
    asker.start()
    try:
        for distance in range(2, 6):
            version = swap(running, distance)
            reply = running.stub.Query(pb.QueryRequest(**ORIGIN))
            assert (reply.header.version, reply.hits.distances) == (version, [distance])
        wait_for(lambda: {5} in seen or not asker.is_alive())
        assert asker.is_alive()
    finally:
        stop.set()
        asker.join()
    assert all(len(distances) == 1 for distances in seen)
    wait_for(lambda: not old_maps(running))


def test_a_snapshot_outlives_a_swap_while_other_calls_move_on(running):
    old = swap(running, 10)
    remote = connect(f"{running.url}/live")
    with remote.snapshot() as snapshot:
        new = swap(running, 11, columns={"size": np.arange(20_000)})
        assert (snapshot.version, snapshot.take([0], "label")["label"].tolist()) == (old, ["v10"])
        assert remote.query([0, 0], where={"size": iter([2])})[0].tolist() == [[13]]
        assert remote.version == new and old_maps(running)
    wait_for(lambda: not old_maps(running))
    with pytest.raises(VersionError, match=new):
        snapshot.query([0, 0])


@pytest.mark.parametrize("first", ["touched", "rebuilt alike", "copied over alike"])
def test_a_snapshot_outlives_a_change_that_keeps_the_content(running, first):
    old = swap(running, 70 + len(first))
    with connect(f"{running.url}/live").snapshot() as snapshot:
        loads = running.log.count(f"version {old}")
        if first == "rebuilt alike":
            build(running.path, 70 + len(first))
        elif first == "touched":
            running.path.touch()
        else:
            with running.path.open("r+b") as file:
                file.write(running.path.read_bytes())
        wait_for(lambda: running.log.count(f"version {old}") > loads)
        swap(running, 12)
        assert snapshot.query([0, 0])[0].tolist() == [[70 + len(first)]]


def test_a_version_that_may_break_callers_is_logged(running):
    swap(running, 13, columns={"size": np.arange(20_000)})
    before = len(running.log)
    swap(running, 14, columns={"size": np.arange(20_000), "more": np.arange(20_000)})
    assert " warning " not in running.log[before:]
    with kdstore.build({"u": [1.0], "v": [2.0]}, running.path, metric="cosine"):
        warning = wait_for(lambda: [line for line in running.log[before:].splitlines() if " warning " in line])[0]
    assert all(word in warning for word in ("live", "('u', 'v')", "cosine", "'size'", "'more'"))


def test_a_stream_keeps_only_a_version_that_it_named(running):
    old = swap(running, 20)
    with Stream(running.stub.StreamQuery) as following:
        following.ask(pb.QueryRequest(**ORIGIN))
        following.ask(pb.QueryRequest(k=0, **ORIGIN))
        remote, named = connect(f"{running.url}/live"), pb.QueryRequest(version=old, **ORIGIN)
        with Stream(running.stub.StreamQuery) as pinned:
            pinned.ask(named)
            swap(running, 21)
            reply = pinned.ask(named)
            assert (reply.hits.distances, reply.header.replaced) == ([20], True)
            assert remote.query([0, 0])[0].tolist() == [[21]]
        wait_for(lambda: not old_maps(running))
        assert failure(running.stub.Query, pb.QueryRequest(version=old, **ORIGIN))[0] == "FAILED_PRECONDITION"
        assert following.ask(pb.QueryRequest(**ORIGIN)).hits.distances == [21]


@pytest.mark.parametrize("damage", ["text", "truncated", "flipped", "removed"])
def test_a_bad_new_file_is_logged_and_the_old_one_stays(running, damage):
    running.path.unlink(missing_ok=True)
    swap(running, 30 + len(damage))
    complaints, draft = running.log.count("keeping the old version"), running.path.with_suffix(".new")
    build(draft, 99)
    whole = draft.read_bytes()
    flipped = whole.replace(np.float64(5000).tobytes(), np.float64(5000.5).tobytes())
    draft.write_bytes({"truncated": whole[: len(whole) // 2], "flipped": flipped}.get(damage, b"x,y\n"))
    draft.replace(running.path)
    if damage == "removed":
        running.path.unlink()
    wait_for(lambda: running.log.count("keeping the old version") > complaints)
    assert running.stub.Query(pb.QueryRequest(**ORIGIN)).hits.distances == [30 + len(damage)]
    assert running.is_serving()


def test_a_half_overwritten_file_is_unavailable_until_it_is_whole(running):
    swap(running, 50)
    build(draft := running.path.with_suffix(".new"), 51)
    content = draft.read_bytes()
    with running.path.open("wb", buffering=0) as file:
        file.write(content[: len(content) // 2])
        code, text = failure(running.stub.Query, pb.QueryRequest(**ORIGIN))
        assert code == "UNAVAILABLE" and ".h5" not in text
        wait_for(lambda: not running.is_serving("live"))
        assert running.is_serving("other") and not running.is_serving()
        file.write(content[len(content) // 2 :])
    wait_for(running.is_serving)
    assert running.stub.Query(pb.QueryRequest(**ORIGIN)).hits.distances == [51]


def test_copying_over_a_file_under_load_gives_no_wrong_answer(running):
    swap(running, 60)
    version = build(draft := running.path.with_suffix(".new"), 61)
    request = pb.QueryRequest(index="live", coordinates=[0, 0] * 100_000, dimensions=2, k=20, omit_labels=True)
    replies = running.stub.StreamQuery(iter([request] * 5))
    next(replies)
    shutil.copyfile(draft, running.path)
    try:
        for reply in replies:
            nearest = 61 if reply.header.version == version else 60
            assert np.array_equal(np.asarray(reply.hits.distances), nearest + np.asarray(reply.hits.rows))
            assert reply.header.error.type in ("", "UnavailableError")
    except grpc.RpcError as error:  # the truncation caught the worker reading
        assert error.code().name == "UNAVAILABLE"
    wait_for(lambda: served_version(running) == version)
    assert connect(f"{running.url}/live").query([0, 0])[0].tolist() == [[61]]
