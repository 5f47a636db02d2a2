"""kdstore's errors to statuses and back, so that a remote index raises what a local one does."""

from grpc import StatusCode

from kdstore import errors
from kdstore.errors import PointError
from kdstore.v1 import kdstore_pb2 as pb

# Clients drop trailers past 8 KB. The text is there twice, once percent-encoded and once in base64.
_MAX_TEXT_BYTES = 1200
_CODES: dict[type[Exception], StatusCode] = {
    errors.UsageError: StatusCode.INVALID_ARGUMENT,
    errors.DataError: StatusCode.INVALID_ARGUMENT,
    errors.LimitError: StatusCode.RESOURCE_EXHAUSTED,
    errors.VersionError: StatusCode.FAILED_PRECONDITION,
    errors.UnavailableError: StatusCode.UNAVAILABLE,
    errors.DamagedIndexError: StatusCode.DATA_LOSS,
    errors.KdstoreError: StatusCode.INTERNAL,
}
_TYPES = {kind.__name__: kind for kind in _CODES}
STATUS_CODES = {code.value[0]: code for code in StatusCode}


def error_message(error: errors.KdstoreError, code: StatusCode | None = None) -> pb.Error:
    kind = next(kind for kind in _CODES if isinstance(error, kind))
    return pb.Error(
        code=(code or _CODES[kind]).value[0],
        message=str(error).encode(errors="replace")[:_MAX_TEXT_BYTES].decode(errors="ignore"),
        type=kind.__name__,
        row=error.row if isinstance(error, PointError) else None,
        busy=isinstance(error, errors.BusyError),
    )


def get_error(message: pb.Error, first_row: int = 0) -> Exception:
    """`first_row` is where the request starts in the caller's whole batch."""
    if message.HasField("row"):
        what, _, problem = message.message.partition(f" row {message.row}")
        return PointError(what, first_row + message.row, problem)
    if message.busy:
        return errors.BusyError(message.message)
    return _TYPES.get(message.type, errors.KdstoreError)(message.message)
