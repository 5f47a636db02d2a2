"""What is particular to a remote index: batching, broken connections, replicas and addresses."""

import multiprocessing
import pickle
import socket
import subprocess
import sys

import numpy as np
import pytest

import kdstore
from kdstore.errors import PointError, UnavailableError, UsageError
from kdstore_client import connect
from serving import serve, wait_for
from wire import breaking_relay, brute

QUERIES = np.random.default_rng(2).random((150_000, 3))  # more than one request holds


def arrays(result):
    if isinstance(result, kdstore.Vote):
        return [result.labels, result.codes, result.probability, result.offsets, result.voted, result.shares]
    if isinstance(result, kdstore.Hits):
        return [result.offsets, result.rows, result.distances]
    return list(result.values()) if isinstance(result, dict) else result if isinstance(result, tuple) else [result]


def assert_same(remote, local):
    for got, expected in zip(arrays(remote), arrays(local), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


SMALL_CALLS = {
    "query": lambda index, queries: index.query(queries, 3, p=1, max_distance=0.1, algorithm="brute"),
    "filtered": lambda index, queries: index.query(queries, 4, where={"name": ["n1", None], "open": False}),
    "past the points": lambda index, queries: index.query(queries[:300], 600),
    "classify": lambda index, queries: index.classify(queries, 4, ties="nearest", max_distance=0.1),
    "weighted": lambda index, queries: index.classify(queries, weights="distance"),
    "regress": lambda index, queries: index.regress(queries, "price", where={"id": kdstore.between(2**53 + 1)}),
    "radius": lambda index, queries: index.radius(queries, queries[:, 0] / 8, limit=3),
    "count": lambda index, queries: index.count(queries, queries[:, 0] / 8, p=np.inf),
    "neighbors": lambda index, queries: index.neighbors(2, rows=np.arange(len(queries)) % 500),
    "take": lambda index, queries: index.take(np.arange(len(queries)) % 500),
    "classes": lambda index, queries: index.fetch_classes(np.arange(len(queries)) % 4 - 1).to_numpy(),
}


@pytest.mark.parametrize("count", [0, 1, len(QUERIES)])
@pytest.mark.parametrize("name", SMALL_CALLS)
def test_batches_of_any_size_equal_the_local_answer(server, site, name, count):
    with connect(f"{server.url}/small") as remote, kdstore.open(site.folder / "small.h5") as local:
        assert remote.info == local.info
        assert_same(SMALL_CALLS[name](remote, QUERIES[:count]), SMALL_CALLS[name](local, QUERIES[:count]))


BIG_CALLS = {
    "query": lambda index: index.query(QUERIES, 10, max_distance=0.02),
    "inside a query": lambda index: index.query(QUERIES[:4], 390_000, max_distance=0.9),
    "classify": lambda index: index.classify(QUERIES),
    "radius": lambda index: index.radius(QUERIES, np.where(np.arange(len(QUERIES)) % 70_000, 0.008, 9)),
    "box": lambda index: index.box([0, 0, 0], [1, 1, 1]),
    "classes": lambda index: index.classes,
}


@pytest.mark.parametrize("name", BIG_CALLS)
def test_a_broken_stream_neither_loses_nor_repeats(server, site, name):
    breaks = [500_000, 3_100_000, 5_000_000, 9_000_000][: 2 if name in ("box", "classes") else 4]
    with breaking_relay(server.address, breaks) as relay, connect(f"{relay}/big") as remote:
        assert_same(BIG_CALLS[name](remote), BIG_CALLS[name](kdstore.open(site.folder / "big.h5")))
    assert not breaks


@pytest.mark.parametrize("count", [1000, 900_000])
@pytest.mark.parametrize("null", [0, 500, -1])
def test_a_lone_null_keeps_its_place_when_parts_are_joined(server, count, null):
    codes = np.arange(count) % 1000
    codes[null] = -1
    column = connect(f"{server.url}/big").fetch_classes(codes)
    assert np.array_equal(column.valid, codes >= 0) and np.array_equal(column.values[codes >= 0], codes[codes >= 0])


def test_pieces_keep_to_the_size_asked_for(server, site):
    pieces = list(connect(f"{server.url}/small").iter_radius(QUERIES[0], 9, piece_hits=200))
    assert [(piece.first, piece.skipped) for piece in pieces] == [(0, 0), (0, 200), (0, 400)]
    assert np.concatenate([piece.hits.rows for piece in pieces]).tolist() == brute(site.small, QUERIES[0], 500)[1]


@pytest.mark.parametrize("row", [0, 5000, 149_999])
def test_a_bad_point_is_numbered_within_the_whole_batch(server, site, row):
    queries = QUERIES.copy()
    queries[row, 2] = np.inf
    messages = []
    for index in (connect(f"{server.url}/big"), kdstore.open(site.folder / "big.h5")):
        with pytest.raises(PointError, match=f"row {row}, column 2") as caught:
            index.count(queries, 0.001)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_replicas_share_calls_and_cover_for_one_that_is_down(server, site):
    breaks = [2000, np.inf]
    with socket.socket() as down, breaking_relay(server.address, breaks) as flaky:
        down.bind(("127.0.0.1", 0))
        remote = connect(f"grpc://localhost:{down.getsockname()[1]},{flaky},{server.address}/small")

        def flaky_was_used_and_rejoined():
            for query in QUERIES[:50]:
                assert remote.query(query)[1].tolist() == [brute(site.small, query, 1)[1]]
            return not breaks

        wait_for(flaky_was_used_and_rejoined)


def test_replicas_at_different_versions_give_whole_answers(server, site):
    with serve(f"small={site.folder / 'big.h5'}") as newer:
        remote = connect([f"{server.url}/small", f"{newer.url}/small"])
        whole = [kdstore.open(site.folder / name).query(QUERIES)[1] for name in ("small.h5", "big.h5")]
        for count in (1, len(QUERIES)) * 3:
            for index in (remote, remote.snapshot()):
                rows = index.query(QUERIES[:count])[1]
                assert any(np.array_equal(rows, each[:count]) for each in whole)


def test_no_server_and_a_silent_server_are_clear_errors(server):
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        with pytest.raises(UnavailableError, match=r"cannot reach 127\.0\.0\.1"):
            connect(f"127.0.0.1:{down.getsockname()[1]}", timeout=1)
    remote, (worker,) = connect(f"{server.url}/small", timeout=2), server.workers
    worker.suspend()
    try:
        for count in (1, 1000):
            with pytest.raises(UnavailableError, match="no reply within 2 s"):
                remote.query(QUERIES[:count])
    finally:
        worker.resume()


@pytest.mark.parametrize(
    ("address", "options", "words"),
    [
        ("localhost", {}, "HOST:PORT"),
        ("http://localhost:1", {}, "grpc://"),
        ("localhost:65536", {}, "HOST:PORT"),
        ([], {}, "not a server"),
        (["grpc://localhost:1/a", "grpc://localhost:2/b"], {}, "one index name"),
        ("grpc://localhost:1", {"ca": "ca.pem"}, "grpcs://"),
        ("grpcs://localhost:1", {"cert": "cert.pem"}, "both cert and key"),
        ("localhost:1", {"token": "two\nlines"}, "printable"),
        ("localhost:1", {"timeout": -1}, "timeout"),
    ],
)
def test_bad_arguments_are_refused_before_connecting(address, options, words):
    with pytest.raises(UsageError, match=words):
        connect(address, **options)


def test_a_closed_connection_says_so(server):
    with connect(f"{server.url}/small") as remote:
        pass
    with pytest.raises(UsageError, match="closed"):
        remote.query(QUERIES[0])


def test_it_can_be_sent_to_another_process(server, site):
    remote = connect(f"{server.url}/small")
    expected = brute(site.small, QUERIES[0], 1)[1]
    assert pickle.loads(pickle.dumps(remote.snapshot())).query(QUERIES[0])[1].tolist() == [expected]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(type(remote).query, (remote, QUERIES[0]))[1].tolist() == [expected]


def test_a_forked_child_gets_the_same_answers(server):
    script = f"""
import multiprocessing, kdstore_client
remote = kdstore_client.connect("{server.url}/small")
def ask(count):
    return remote.query([[0, 0, 0]] * count)[1].tolist()
before = [ask(1), ask(1000)]
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map(ask, [1, 1000]) == before == [ask(1), ask(1000)]
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_it_loads_no_engine_and_ignores_a_proxy_on_loopback(server):
    script = f"""
import os, sys, kdstore_client
assert not {{"grpc", "numpy"}} & set(sys.modules)
os.environ["http_proxy"] = "http://{server.address}"
kdstore_client.connect("{server.url}/small").classify([0, 0, 0])
assert not {{"llvmlite", "h5py"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
