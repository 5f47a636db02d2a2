"""The bearer token. Only health checks go without it, since probes cannot send one."""

import hmac

from grpc import StatusCode

from kdstore.errors import KdstoreError
from kdstore.v1.protocol import TOKEN_VARIABLE
from kdstore_server.failures import Refusal


def admits(token: bytes, authorization: bytes) -> bool:
    scheme, _, given = authorization.partition(b" ")
    return hmac.compare_digest(given.strip(), token) and scheme.lower() == b"bearer"


def no_token() -> Refusal:
    fix = f"set {TOKEN_VARIABLE}, or send the header 'authorization: Bearer TOKEN'"
    return Refusal(KdstoreError(f"the token is missing or wrong; {fix}"), StatusCode.UNAUTHENTICATED)
