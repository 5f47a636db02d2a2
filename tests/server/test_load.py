"""No caller can hold up the others, or make the server's memory or work grow without bound."""

import time
from contextlib import ExitStack

import numpy as np
import pytest

from kdstore.v1 import codec
from kdstore.v1 import kdstore_pb2 as pb
from serving import wait_for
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


def test_an_expired_call_stops(server):
    assert failure(server.stub.Query, endless(pb.QueryRequest), timeout=0.5)[0] == "DEADLINE_EXCEEDED"
    wait_for(lambda: not is_busy(server))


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
