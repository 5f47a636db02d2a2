"""Refusing calls that lack the token."""

from functools import partial
from typing import Any

import grpc

from kdstore.v1 import kdstore_pb2 as pb
from kdstore_server.answering.call_log import Call
from kdstore_server.answering.runner import Runner
from kdstore_server.answering.token import admits, no_token
from kdstore_server.credentials import Keyring
from kdstore_server.grpc.aborting import abort

_METHODS = pb.DESCRIPTOR.services_by_name["KdStoreService"].methods_by_name


class TokenCheck(grpc.aio.ServerInterceptor):
    def __init__(self, keyring: Keyring, runner: Runner) -> None:
        self._keyring, self._runner = keyring, runner

    async def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        path, token = handler_call_details.method, self._keyring.current.token
        authorization = dict(handler_call_details.invocation_metadata).get("authorization", "")
        assert token
        if admits(token, authorization.encode(errors="replace")) or path.startswith("/grpc.health.v1.Health/"):
            return await continuation(handler_call_details)
        method = path.rpartition("/")[2]
        # As a stream handler, it refuses any kind of call without reading a message.
        return grpc.stream_stream_rpc_method_handler(partial(self._refuse, method if method in _METHODS else "other"))

    async def _refuse(self, method: str, _: Any, context: Any) -> None:
        await abort(context, self._runner.failed(Call(method, context.peer), no_token()))
