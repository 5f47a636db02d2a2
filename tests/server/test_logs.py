import json
import subprocess
import sys

import heavy
import web
from kdstore.v1 import kdstore_pb2 as pb
from serving import TOKEN, serve, wait_for
from wire import failure

SCRIPT = """
import logging
from grpc._cython.cygrpc import ExecuteBatchError
from kdstore_server import logs

logs.configure("plain")
for error in (ExecuteBatchError("the caller has gone"), ValueError("a real fault")):
    logging.getLogger("grpc._cython.cygrpc").error("%s", error, exc_info=error)
"""


def test_a_write_to_a_caller_that_has_gone_is_no_error():
    log = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stderr
    assert "a real fault" in log
    assert "has gone" not in log


def calls_in(server):
    return [line for line in map(json.loads, server.log.splitlines()) if "method" in line]


def test_slow_and_refused_calls_are_logged_at_a_limited_rate(site):
    with serve(site.folder / "big.h5", "--log-format", "json", "--slow-call", 0.3) as server:
        server.stub.Describe(pb.DescribeRequest())
        failure(server.stub.Query, heavy.slow_calls()["brute force at p=3"][1], timeout=0.6)
        (line,) = wait_for(lambda: calls_in(server))
        assert (line["method"], line["status"], line["index"], line["queries"]) == ("Query", "CANCELLED", "big", 10**5)
        assert line["seconds"] >= 0.3 and "127.0.0.1" in line["caller"] and line["message"].startswith("slow call")
        for _ in range(200):
            failure(server.stub.Query, pb.QueryRequest(coordinates=[0]))
        assert calls_in(server)[1]["status"] == "INVALID_ARGUMENT" and len(calls_in(server)) <= 40


def test_the_access_log_has_every_call_and_nothing_that_a_caller_wrote(site, pem):
    options = ["--access-log", "--log-format", "json", "--http", 0, "--token-file", pem / "token"]
    with serve(site.folder / "small.h5", *options) as server:
        right, wrong = ({"authorization": f"Bearer {token}"} for token in (TOKEN, "wrong-secret"))
        for _ in range(30):
            server.stub.Query(pb.QueryRequest(coordinates=[0.123456789] * 3), metadata=tuple(right.items()))
        failure(server.stub.Query, pb.QueryRequest(), metadata=tuple(wrong.items()))
        failure(server.stub.Query, pb.QueryRequest(index="secret"), metadata=tuple(right.items()))
        for path in ("small/query?point=0,0,0.123456789", "small/query?point=0.123456789", "secret/query", "a/secret"):
            web.call(server, f"/v1/{path}", headers=right)
        wait_for(lambda: len(calls_in(server)) == 36)
        statuses = ["OK", "UNAUTHENTICATED", "NOT_FOUND", "OK", "INVALID_ARGUMENT", "NOT_FOUND", "NOT_FOUND"]
        assert [line["status"] for line in calls_in(server)[29:]] == statuses
        assert not any(word in server.log for word in (TOKEN, "secret", "123456789"))


def test_the_metrics_port_has_one_path(server):
    assert [web.call(server.metrics, path).status for path in ("/metrics", "/", "/healthz")] == [200, 404, 404]
