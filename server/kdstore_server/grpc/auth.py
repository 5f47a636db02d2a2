"""The bearer token. Only health checks go without it, since probes cannot send one."""

import hmac
from typing import Any

import grpc

from kdstore.errors import KdstoreError
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1 import protocol
from kdstore_server.failures import Refusal, describe
from kdstore_server.grpc.aborting import abort
from kdstore_server.metrics import Metrics

_METHODS = pb.DESCRIPTOR.services_by_name["KdStoreService"].methods_by_name


class TokenCheck(grpc.aio.ServerInterceptor):
    def __init__(self, token: str, metrics: Metrics | None) -> None:
        self._token, self._metrics = token.encode(), metrics
        # As a stream handler, it refuses any kind of call without reading a message.
        self._refusal: Any = grpc.stream_stream_rpc_method_handler(_refuse)

    async def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        path = handler_call_details.method
        scheme, _, token = dict(handler_call_details.invocation_metadata).get("authorization", "").partition(" ")
        known = hmac.compare_digest(token.strip().encode(errors="replace"), self._token)
        if (known and scheme.lower() == "bearer") or path.startswith("/grpc.health.v1.Health/"):
            return await continuation(handler_call_details)
        if self._metrics:
            method = path.rpartition("/")[2]
            self._metrics.failed(method if method in _METHODS else "other", "UNAUTHENTICATED")
        return self._refusal


async def _refuse(_: Any, context: Any) -> None:
    fix = f"set {protocol.TOKEN_VARIABLE}, or send the header 'authorization: Bearer TOKEN'"
    error = KdstoreError(f"the token is missing or wrong; {fix}")
    await abort(context, describe(Refusal(error, grpc.StatusCode.UNAUTHENTICATED)))
