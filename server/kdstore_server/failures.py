"""What a caller is told when a request fails."""

from grpc import StatusCode

from kdstore import errors
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1.status import error_message
from kdstore_server.logs import log


class Refusal(Exception):
    """An error whose text was written for the caller."""

    def __init__(self, error: errors.KdstoreError, code: StatusCode | None = None) -> None:
        self.message = error_message(error, code)


def describe(error: Exception) -> pb.Error:
    """Errors about the request go back as they are. Any other may name a file, so only the log gets its text."""
    if isinstance(error, Refusal):
        return error.message
    if isinstance(error, errors.UsageError | errors.DataError | errors.LimitError):
        return error_message(error)
    log.error("a request failed: %s", error, exc_info=None if isinstance(error, errors.KdstoreError) else error)
    if isinstance(error, errors.DamagedIndexError):
        return error_message(errors.DamagedIndexError("the index is damaged; the server's log says how"))
    if isinstance(error, errors.StorageError | errors.UnavailableError | errors.VersionError):
        return error_message(errors.UnavailableError("the index cannot be read now; the server's log says why"))
    return error_message(errors.KdstoreError("the server failed; its log says why"))
