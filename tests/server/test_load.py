"""No caller can hold up the others, or make the server's memory or work grow without bound."""

import json
import threading
import time
from contextlib import ExitStack

import numpy as np
import psutil
import pytest

import heavy
import web
from kdstore.errors import LimitError
from kdstore.v1 import codec
from kdstore.v1 import kdstore_pb2 as pb
from kdstore_client import connect
from serving import serve, wait_for
from wire import Stream, failure

SMALL = {"index": "small", "coordinates": [0.5, 0.4, 0.3]}


def endless(request_type):
    """Many minutes of work, with a reply that would fit in a unary call."""
    request = request_type(index="big", dimensions=3, p=3, algorithm="ALGORITHM_BRUTE", omit_labels=True)
    return codec.fill(request, coordinates=np.random.default_rng(0).random((150_000, 3)))


def is_busy(server):
    (worker,) = server.workers
    before = sum(worker.cpu_times()[:2])
    time.sleep(0.4)
    return sum(worker.cpu_times()[:2]) - before > 0.04


def test_idle_streams_hold_up_nobody_until_the_limit(server):
    with ExitStack() as streams:
        for number in range(601):
            stream = streams.enter_context(Stream(server.stub.StreamQuery))
            stream.send(pb.QueryRequest(**SMALL))
            if number < 590:  # other tests' streams may still be closing
                assert next(stream.call).hits.counts == [1]
        wait_for(lambda: server.stub.StreamQuery(iter(())).code().name == "RESOURCE_EXHAUSTED")
        assert "limit of 600 open streams" in failure(server.stub.StreamQuery, iter(()))[1]
        assert server.stub.Query(pb.QueryRequest(k=400, **SMALL), timeout=60).hits.counts == [400]
        assert server.is_serving()
    wait_for(lambda: server.stub.StreamQuery(iter(())).code().name == "OK")


def test_huge_batches_hold_up_nobody_and_stop_when_cancelled(server):
    calls = [server.stub.Query.future(endless(pb.QueryRequest)) for _ in range(6)]
    calls.append(server.stub.StreamQuery(iter([endless(pb.QueryRequest)])))
    wait_for(lambda: is_busy(server))
    assert server.stub.Query(pb.QueryRequest(k=400, **SMALL), timeout=60).hits.counts == [400]
    assert server.is_serving()
    assert all(call.cancel() for call in calls)
    wait_for(lambda: not is_busy(server))


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    heavy.build(path := tmp_path_factory.mktemp("wide") / "wide.h5", 2_000_000)
    with serve(path, "--threads", 1) as running:
        running.path = path
        yield running


@pytest.mark.parametrize("name", heavy.slow_calls())
def test_an_expired_call_stops_whatever_came_before_in_its_batch(wide, name):
    method, request = heavy.slow_calls()[name]
    (worker,) = wide.workers
    calls = [getattr(wide.stub, method).future(request, timeout=1) for _ in range(4)]
    assert wide.stub.Query(pb.QueryRequest(coordinates=[0.5] * 3, k=400), timeout=60).hits.counts == [400]
    assert "DEADLINE_EXCEEDED" in [call.code().name for call in calls]
    before = sum(worker.cpu_times()[:2])
    wait_for(lambda: not is_busy(wide))
    assert sum(worker.cpu_times()[:2]) - before < 1  # of processor time, which a busy machine does not stretch


@pytest.mark.parametrize(
    ("method", "make", "count"), [("StreamQuery", heavy.huge_request, 12), ("StreamRadius", heavy.wide_radius, 40)]
)
def test_callers_that_do_not_read_share_one_budget(wide, method, make, count):
    with serve(wide.path, "--memory", "200MB") as server, ExitStack() as streams:
        with heavy.peak_private_bytes(server.workers[0]) as peak:
            heavy.stall(server, method, make(), count, streams)
            wait_for(lambda: is_busy(server))
            wait_for(lambda: not is_busy(server))
        assert peak.growth < (1000e6 if method == "StreamQuery" else 350e6)  # gRPC holds what is still arriving
        assert server.stub.Query(pb.QueryRequest(coordinates=[0.5] * 3, k=500), timeout=60).hits.counts == [500]


def test_a_stalled_reader_gives_way_to_a_caller_that_waits(wide):
    with serve(wide.path, "--memory", "50MB") as server, Stream(server.stub.StreamRadius) as stalled:
        stalled.ask(heavy.wide_radius())
        _, rows = connect(server.address).query(np.full((300_000, 3), 0.5), 2)
        assert (rows == rows[0]).all()
        error = next(reply.header.error for reply in stalled.call if reply.header.last)
        assert error.busy and "not read" in error.message


def test_a_request_past_the_budget_is_refused_and_the_client_tries_again(wide):
    with serve(wide.path, "--memory", "50MB") as server, Stream(server.stub.StreamQuery) as first:
        first.ask(heavy.huge_request())
        request = codec.fill(pb.CountRequest(dimensions=3, radii=[0]), coordinates=np.zeros((100_000, 3)))
        code, text = failure(server.stub.Count, request)
        assert code == "RESOURCE_EXHAUSTED" and "try again" in text
        threading.Timer(0.5, first.call.cancel).start()
        assert not connect(server.address).count(np.zeros((100_000, 3)), 0).any()


def test_long_text_is_refused_or_cut_before_it_takes_memory(site):
    rows = np.zeros(16_384, np.int64)
    with serve(site.folder / "texts.h5", "--http", 0) as server, heavy.peak_private_bytes(server.workers[0]) as peak:
        assert failure(server.stub.Take, codec.fill(pb.TakeRequest(), rows=rows))[0] == "RESOURCE_EXHAUSTED"
        replies = server.stub.StreamTake(iter([codec.fill(pb.TakeRequest(), rows=rows[:8000])]))
        assert sum(len(reply.columns[0].texts) for reply in replies) == 8000
        with web.connection(server) as link:
            link.request("POST", "/v1/texts/query", json.dumps([[0]] * 8000))
            reply = link.getresponse()
            assert sum(map(len, iter(lambda: reply.read(2**20), b""))) > 8000 * 50_000
    assert peak.growth < 150e6


def test_a_remote_radius_over_the_limit_is_refused_from_its_count(wide):
    remote = connect(wide.address)
    with heavy.peak_private_bytes(psutil.Process()) as peak, pytest.raises(LimitError, match="iter_radius"):
        remote.radius(np.full((200, 3), 0.5), 9)
    assert peak.growth < 300e6


@pytest.mark.parametrize(("kind", "fields"), [("Radius", {"radii": [0.5]}), ("Query", {"k": 100_000})])
def test_a_stalled_reader_holds_bounded_memory(server, site, kind, fields):
    def private_bytes():
        memory = server.workers[0].memory_info()
        return memory.rss - memory.shared

    request = getattr(pb, f"{kind}Request")(index="big", dimensions=3, omit_labels=True, **fields)
    before = private_bytes()
    with Stream(getattr(server.stub, f"Stream{kind}")) as stream:
        assert stream.ask(codec.fill(request, coordinates=site.big[:60_000])).hits.rows  # of some 100 GB
        wait_for(lambda: not is_busy(server))
        assert private_bytes() - before < 250e6


def test_a_message_over_the_limit_is_refused(server):
    request = codec.fill(pb.QueryRequest(index="small", dimensions=3), coordinates=np.zeros(9_000_000))
    code, text = failure(server.stub.Query, request)
    assert code == "RESOURCE_EXHAUSTED" and str(64 * 2**20) in text
