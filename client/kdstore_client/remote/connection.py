"""Calls to a server, with deadlines and retries. Every failure leaves here as a KdstoreError."""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from typing import Any

import grpc
from grpc import StatusCode

from kdstore.errors import BusyError, KdstoreError, LimitError, UnavailableError, UsageError, VersionError
from kdstore.interface import checks
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1 import protocol
from kdstore.v1.kdstore_pb2_grpc import KdStoreServiceStub
from kdstore.v1.status import get_error
from kdstore_client.remote.endpoint import Endpoint

_RETRY_SECONDS = 15.0  # enough for a server to replace a worker
_FIRST_CONTACT_SECONDS = 2.0  # a wrong address should fail soon
_CONTACT_PAUSE_SECONDS = 0.1
_REPLICA_TRIES = 8  # round robin takes each try to the next replica, which may still have the version
_BROKEN = (StatusCode.UNAVAILABLE, StatusCode.CANCELLED, StatusCode.INTERNAL, StatusCode.UNKNOWN)


class DeadlineError(UnavailableError):
    """No reply came in time. Unlike other unavailability, it is not retried."""


class Retries:
    """Decides whether a failed attempt gets another."""

    def __init__(self, seconds: float) -> None:
        self._left, self._pause, self._version_tries = seconds, 0.02, 0

    def wait_or_raise(self, error: Exception) -> None:
        if isinstance(error, VersionError) and self._version_tries < _REPLICA_TRIES:
            self._version_tries += 1
        elif type(error) in (UnavailableError, BusyError) and self._left > 0:
            time.sleep(min(self._pause, self._left))
            self._left -= self._pause
            self._pause = min(2 * self._pause, 0.5)
        else:
            raise error from None


class Connection:
    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:
        self.endpoint = endpoint
        # gRPC and threading both overflow on an endless timeout.
        self._timeout = 1e8 if timeout is None else min(checks.at_least("timeout", timeout, 0.001), 1e8)
        self._metadata = (("authorization", f"Bearer {endpoint.token}"),) if endpoint.token else None
        self._closed = False
        self._open()

    def __reduce__(self) -> tuple[Any, ...]:
        return Connection, (self.endpoint, self._timeout)

    def close(self) -> None:
        self._closed = True
        self._channel.close()

    def unary(self, method: str, request: Any, retry_seconds: float = _RETRY_SECONDS) -> Any:
        return self._retried(lambda: self._start(method, request, timeout=self._timeout), retry_seconds)

    def describe(self, first_contact: bool = False) -> pb.IndexInfo:
        request = pb.DescribeRequest(index=self.endpoint.index)
        if not first_contact:
            return self.unary("Describe", request).info
        began = time.monotonic()
        while True:
            starting = self.endpoint.is_starting()  # `kdstore serve &` may be checking a large file
            try:
                return self.unary("Describe", request, retry_seconds=0).info
            except UnavailableError:
                waited, starting = time.monotonic() - began, starting or self.endpoint.is_starting()
                if waited > self._timeout or (waited > _FIRST_CONTACT_SECONDS and not starting):
                    raise
            self._channel.close()  # an older grpcio lets seconds pass before an idle channel connects again
            time.sleep(_CONTACT_PAUSE_SECONDS)
            self._open()

    def hold(self) -> tuple[pb.IndexInfo, Any]:
        """The current version's description, and the call that keeps it until cancelled or dropped."""

        def attempt() -> tuple[pb.IndexInfo, Any]:
            call = self._start("Hold", pb.HoldRequest(index=self.endpoint.index))
            return self._next(call).info, call

        return self._retried(attempt, _RETRY_SECONDS)

    def stream(
        self, method: str, spans: Sequence[tuple[int, int]], request: Callable[[tuple[int, int]], Any]
    ) -> Generator[tuple[int, Any]]:
        """Send a request for each span of a batch, and yield (the span's start, reply) in order.

        After a break the unfinished request is sent again, so its replies start over.
        """
        done, furthest, retries = 0, (0, 0, 0), self._retries(_RETRY_SECONDS)
        while done < len(spans):
            try:
                with closing(self._replies(method, map(request, spans[done:]))) as replies:
                    while done < len(spans):
                        header = (reply := next(replies)).header
                        if header.HasField("error"):
                            raise get_error(header.error, spans[done][0])
                        if (position := (done, header.first, header.skipped)) > furthest:
                            furthest, retries = position, self._retries(_RETRY_SECONDS)
                        yield spans[done][0], reply
                        done += header.last
            except (grpc.RpcError, KdstoreError) as error:
                retries.wait_or_raise(self._error(error))

    def _replies(self, method: str, requests: Iterable[Any]) -> Generator[Any]:
        call = self._start(method, requests)
        try:
            while True:
                yield self._next(call)
        finally:
            call.cancel()

    def _next(self, call: Any) -> Any:
        """A stream's next reply. A deadline on the whole stream would cut off a big job or a slow reader."""
        watchdog = threading.Timer(self._timeout, call.cancel)
        watchdog.daemon = True
        watchdog.start()
        try:
            return next(call)
        except StopIteration:
            raise UnavailableError(f"{self.endpoint} ended a stream before its last reply") from None
        except grpc.RpcError:
            if call.cancelled() and not self._closed:
                raise self._too_late() from None
            raise
        finally:
            watchdog.cancel()

    def _open(self) -> None:
        self._channel = self.endpoint.channel()
        self._stub, self._process = KdStoreServiceStub(self._channel), os.getpid()

    def _start(self, method: str, request: Any, timeout: float | None = None) -> Any:
        if self._closed:
            raise UsageError("the connection is closed")
        if self._process != os.getpid():  # a channel does not survive a fork
            self._open()
        return getattr(self._stub, method)(request, timeout=timeout, metadata=self._metadata)

    def _retries(self, seconds: float) -> Retries:
        return Retries(min(seconds, self._timeout))

    def _retried(self, attempt: Callable[[], Any], seconds: float) -> Any:
        retries = None
        while True:
            try:
                return attempt()
            except (grpc.RpcError, KdstoreError) as error:
                retries = retries or self._retries(seconds)
                retries.wait_or_raise(self._error(error))

    def _too_late(self) -> DeadlineError:
        return DeadlineError(f"{self.endpoint} gave no reply within {self._timeout:g} s; raise the timeout")

    def _error(self, error: Any) -> Exception:
        if isinstance(error, KdstoreError):
            return error
        if detail := dict(error.trailing_metadata() or ()).get(protocol.ERROR_TRAILER):
            return get_error(pb.Error.FromString(detail))
        code, details = error.code(), " ".join(str(error.details()).split())
        if code == StatusCode.DEADLINE_EXCEEDED:
            return self._too_late()
        if code == StatusCode.RESOURCE_EXHAUSTED:
            return LimitError(details)
        if code in _BROKEN:
            details = details.rpartition("last error: ")[2].removeprefix("UNKNOWN: ")
            check = "its certificate" if self.endpoint.tls else "whether it needs grpcs://"
            return UnavailableError(f"cannot reach {self.endpoint} ({details}); check that it is serving, and {check}")
        return KdstoreError(f"{self.endpoint} answered {code.name} ({details}); is it a kdstore server?")
