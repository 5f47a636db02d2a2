"""Ending a call with an error."""

from typing import Any

from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1 import protocol
from kdstore.v1.status import STATUS_CODES


async def abort(context: Any, error: pb.Error) -> None:
    await context.abort(STATUS_CODES[error.code], error.message, ((protocol.ERROR_TRAILER, error.SerializeToString()),))
