"""Real `kdstore serve` processes for tests."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace

import grpc
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc

from kdstore.v1.kdstore_pb2_grpc import KdStoreServiceStub

COMMAND = [sys.executable, "-m", "kdstore_client", "serve"]
TOKEN = "correct-horse-battery"


def wait_for(condition, seconds=60):
    """The condition's first true value. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def environment(**variables):
    """The caller's environment without its own server settings."""
    return {name: value for name, value in os.environ.items() if not name.startswith("KDSTORE_")} | variables


class Server:
    def __init__(self, process, log_path):
        self.process, self._log_path = process, log_path
        wait_for(lambda: "ready on" in self.log or process.poll() is not None, 300)
        ready = re.search(r"ready on (grpcs?://(\S+:\d+))", self.log)
        assert ready, f"the server did not start:\n{self.log}"
        self.url, self.address = ready.groups()
        http = re.search(r" and (https?://\S+:\d+)", self.log)
        self.http_url = http and http[1]
        metrics = re.search(r"metrics at (\S+)/metrics", self.log)
        self.metrics = metrics and SimpleNamespace(http_url=metrics[1])

    @cached_property
    def channel(self):
        """With gRPC's default settings, as a client in another language has."""
        return grpc.insecure_channel(self.address, [("grpc.enable_http_proxy", 0)])

    @cached_property
    def stub(self):
        return KdStoreServiceStub(self.channel)

    def is_serving(self, index=""):
        request = health_pb2.HealthCheckRequest(service=index)
        reply = health_pb2_grpc.HealthStub(self.channel).Check(request, timeout=60, wait_for_ready=True)
        return reply.status == reply.SERVING

    @property
    def log(self):
        return self._log_path.read_text()

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()


@contextmanager
def serve(*args, env=None):
    """Run `kdstore serve ARGS` on a free loopback port. Yields a Server: `.address` is HOST:PORT, `.url` a target."""
    command = [*COMMAND, "--listen", "127.0.0.1:0", *map(str, args)]
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment(**env or {}))
        try:
            yield Server(process, Path(log.name))
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(60)
            process.kill()
            process.wait()
