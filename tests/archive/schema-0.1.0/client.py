"""A client of the stubs generated from released.proto: prints the replies to the [method, request] pairs it is given.

It runs in a process of its own, as the released messages have the same names as today's.
"""

import json
import sys

import grpc
import released_pb2
from google.protobuf.json_format import MessageToDict
from released_pb2_grpc import KdStoreServiceStub

stub = KdStoreServiceStub(grpc.insecure_channel(sys.argv[1], [("grpc.enable_http_proxy", 0)]))
for method, fields in json.load(sys.stdin):
    request = getattr(released_pb2, f"{method}Request")(**fields)
    call = getattr(stub, method)
    (reply,) = call(iter([request])) if method.startswith("Stream") else [call(request)]
    print(json.dumps(MessageToDict(reply)))
