"""Asks a kdstore server about several points at once from an asyncio program, without blocking its event loop.

python asyncio_client.py 127.0.0.1:50051 3 48.86,2.29 -22.57,17.08
"""

import asyncio
import sys

import grpc

from kdstore.v1.kdstore_pb2 import QueryRequest
from kdstore.v1.kdstore_pb2_grpc import KdStoreServiceStub


async def main(address: str, k: str, *points: str) -> None:
    requests = [QueryRequest(coordinates=map(float, point.split(",")), k=int(k)) for point in points]
    async with grpc.aio.insecure_channel(address) as channel:
        server = KdStoreServiceStub(channel)
        replies = await asyncio.gather(*(server.Query(request, timeout=10) for request in requests))
    for number, reply in enumerate(replies):
        for row, distance in zip(reply.hits.rows, reply.hits.distances, strict=True):
            print("neighbour", number, row, distance)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
