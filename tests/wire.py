"""What the server's tests share: a brute-force answer, raw calls, and a connection that breaks."""

import queue
import socket
import threading
from contextlib import contextmanager, suppress

import grpc
import numpy as np
import pytest


def distances_to(points, query):
    return np.sqrt(sum((points[:, axis] - query[axis]) ** 2 for axis in range(points.shape[1])))


def brute(points, query, k):
    """(distances, rows) of the k nearest, as lists."""
    distances = distances_to(points, query)
    rows = np.argsort(distances, kind="stable")[:k]
    return distances[rows].tolist(), rows.tolist()


def failure(call, *args, **options):
    """(status name, text) of a call that must fail."""
    with pytest.raises(grpc.RpcError) as caught:
        reply = call(*args, **options)
        if isinstance(reply, grpc.Call):
            list(reply)
    return caught.value.code().name, caught.value.details()


class Stream:
    """A stream that stays open between requests."""

    def __init__(self, method):
        self._requests = queue.SimpleQueue()
        self.call = method(iter(self._requests.get, None))
        self.send = self._requests.put

    def ask(self, request):
        self.send(request)
        return next(self.call)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.send(None)
        self.call.cancel()


@contextmanager
def breaking_relay(address, breaks, own_port=0):
    """Yield the address of a relay. It cuts its nth connection after breaks[n] bytes of replies, popping the list."""
    host, port = address.split(":")

    def pump(source, sink, budget):
        with suppress(OSError):
            while budget > 0 and (data := source.recv(65536)):
                sink.sendall(data)
                budget -= len(data)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()

    def accept():
        with suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.create_connection((host, int(port)))
                for args in ((near, far, np.inf), (far, near, breaks.pop(0) if breaks else np.inf)):
                    threading.Thread(target=pump, args=args, daemon=True).start()

    with socket.create_server(("127.0.0.1", own_port), reuse_port=bool(own_port)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)
