"""A failure's HTTP status, and its JSON."""

from typing import Any

from grpc import StatusCode

from kdstore.errors import BusyError, KdstoreError
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1.status import STATUS_CODES
from kdstore_server.failures import Refusal

_STATUSES = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.RESOURCE_EXHAUSTED: 400,  # a limit that the same request would always exceed
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.NOT_FOUND: 404,
    StatusCode.FAILED_PRECONDITION: 409,
    StatusCode.UNAVAILABLE: 503,
}


class HttpRefusal(Refusal):
    """One that only HTTP has a status for."""

    def __init__(self, status: int, error: KdstoreError, code: StatusCode | None = None) -> None:
        super().__init__(error, code)
        self.status = status


def status_of(error: Exception, failure: pb.Error) -> int:
    if isinstance(error, HttpRefusal):
        return error.status
    return 429 if isinstance(error, BusyError) else _STATUSES.get(STATUS_CODES[failure.code], 500)


def document_of(failure: pb.Error) -> dict[str, Any]:
    return {"error": failure.message, "type": failure.type} | ({"row": failure.row} if failure.HasField("row") else {})
