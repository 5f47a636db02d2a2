"""Starting, replacing and stopping."""

import json
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

import grpc
import psutil
import pytest

from kdstore.errors import KdstoreError
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1.kdstore_pb2_grpc import KdStoreServiceStub
from kdstore_client import connect
from kdstore_client.remote.endpoint import Endpoint
from kdstore_server import port
from serving import COMMAND, environment, serve, wait_for
from wire import Stream, breaking_relay, brute

POINT = [0.5, 0.4, 0.3]


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_workers_share_a_port_and_are_replaced(site, tmp_path):
    (odd := tmp_path / "two\nlines.h5").symlink_to(site.folder / "small.h5")
    with serve(odd, env={"KDSTORE_WORKERS": "2", "KDSTORE_LOG_FORMAT": "json"}) as server:
        first = server.workers
        remotes = [connect(server.address) for _ in range(24)]
        assert [any(each.status == "ESTABLISHED" for each in worker.net_connections()) for worker in first] == [
            True
        ] * 2
        first[0].kill()
        for remote in remotes:
            assert remote.query(POINT, 3)[1].tolist() == [brute(site.small, POINT, 3)[1]]
        wait_for(lambda: server.log.count("serving two_lines") == 3)
        assert any("starting another" in json.loads(line)["message"] for line in server.log.splitlines()[3:])
        assert all(json.loads(line)["level"] for line in server.log.splitlines())

        workers = server.workers
        server.process.kill()
        wait_for(lambda: all(map(gone, workers)))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains_calls_in_flight(site, number):
    with serve(site.folder / "big.h5", "--grace", 600) as server:
        workers = server.workers
        with Stream(server.stub.StreamQuery) as idle, Stream(server.stub.StreamNeighbors) as busy:
            idle.ask(pb.QueryRequest(coordinates=POINT))
            replies = [busy.ask(pb.NeighborsRequest(k=10, omit_labels=True))]
            server.process.send_signal(number)
            wait_for(lambda: not any(each.status == "LISTEN" for each in workers[0].net_connections()))
            while not replies[-1].header.last:
                replies.append(next(busy.call))
            assert sum(len(reply.hits.rows) for reply in replies) == 4_000_000
            assert server.process.wait(60) == 0
        assert all(map(gone, workers)) and "Traceback" not in server.log


def test_under_sigterm_every_call_finishes_or_is_unavailable(site):
    def keep_calling():
        with grpc.insecure_channel(server.address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
            query = KdStoreServiceStub(channel).Query
            while server.process.poll() is None:
                calls = [query.future(pb.QueryRequest(coordinates=POINT, k=k), timeout=60) for k in (1, 300) * 25]
                outcomes.extend(call.code().name for call in calls)

    outcomes = []
    with ThreadPoolExecutor() as pool, serve(site.folder / "small.h5") as server:
        callers = [pool.submit(keep_calling) for _ in range(4)]
        wait_for(lambda: len(outcomes) > 1000)
        server.process.terminate()
        assert server.process.wait(60) == 0 and not any(caller.exception() for caller in callers)
    assert set(outcomes) == {"OK", "UNAVAILABLE"}


def test_a_list_of_replicas_ignores_a_proxy(server, monkeypatch):
    monkeypatch.setattr(Endpoint, "loopback", False)  # no test listens beyond loopback, which is never proxied
    with port.claimed("127.0.0.1", 0, "--listen") as nobody:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{nobody}")
        monkeypatch.delenv("no_proxy", raising=False)
        assert len(connect(f"{server.address},{server.address}/small")) == 500


def refusal(*args):
    done = subprocess.run([*COMMAND, *map(str, args)], capture_output=True, text=True, env=environment(), timeout=120)
    assert "Traceback" not in done.stderr
    return done.returncode, done.stderr


def test_a_taken_port_is_a_clear_error(server, site):
    for options in (["--listen", server.address], ["--listen", "0", "--metrics", server.address]):
        status, text = refusal(site.folder / "small.h5", *options)
        assert status == 1 and f"cannot listen on {server.address}" in text and options[-2] in text


def test_a_port_stays_claimed_while_no_worker_listens():
    with port.claimed("127.0.0.1", 0, "--listen") as number:
        with pytest.raises(KdstoreError, match="in use"), port.claimed("127.0.0.1", number, "--listen"):
            pass
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", number))


def test_a_client_waits_for_a_server_that_is_starting(server):
    with ExitStack() as cleanup, ThreadPoolExecutor() as pool:
        number = cleanup.enter_context(port.claimed("127.0.0.1", 0, "--listen"))
        connecting = pool.submit(connect, f"127.0.0.1:{number}/small")
        assert not wait([connecting], timeout=3.5).done
        cleanup.enter_context(breaking_relay(server.address, [], number))
        assert len(connecting.result()) == 500


def test_a_bad_file_or_name_stops_the_start(site, tmp_path):
    (tmp_path / "small.h5").write_text("x,y\n")
    status, text = refusal(tmp_path / "small.h5", "--listen", "0")
    assert status == 1 and "small.h5" in text and "ready" not in text
    status, text = refusal(tmp_path / "small.h5", site.folder / "small.h5")
    assert status == 2 and "NAME=PATH" in text
