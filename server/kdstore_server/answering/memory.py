"""A worker's one budget for the requests and replies in progress. Only the event loop uses it."""

import asyncio
import math
import time
from collections import deque

from kdstore.errors import BusyError

FREE_BYTES = 2**16  # a claim this small is never refused; the limit on requests in progress bounds their sum
MODEST_BYTES = 2**20
LARGE_SHARE = 0.75  # of the budget, for claims that are not modest, so that they never shut the others out


class Memory:
    def __init__(self, total: int) -> None:
        self.total, self.used, self.refused_at = total, 0, -math.inf
        self.claims: set[Claim] = set()
        self._waiting: deque[tuple[Claim, int, asyncio.Future[None]]] = deque()

    @property
    def has_queue(self) -> bool:
        return bool(self._waiting)

    def was_wanted_since(self, moment: float) -> bool:
        return self.has_queue or self.refused_at >= moment

    def has_room(self, claim: "Claim", request: int, work: int) -> bool:
        """For a claim to change to these sizes. So that any one call can run, the first of each kind always fits."""
        growth, size = request + work - claim.size, request + work
        if growth <= 0 or size <= FREE_BYTES:
            return True
        if self.used + growth <= self.total * (1 if size <= MODEST_BYTES else LARGE_SHARE):
            return True
        others = (other for other in self.claims if other is not claim)
        if request > claim.request:
            return all(other.size <= MODEST_BYTES for other in others) and self.used <= self.total
        others_hold_little = self.used - claim.size <= self.total * LARGE_SHARE / 2
        return work > MODEST_BYTES and (others_hold_little or all(other.work <= MODEST_BYTES for other in others))

    async def wait_for(self, claim: "Claim", work: int) -> None:
        waiter = claim, work, asyncio.get_running_loop().create_future()
        self._waiting.append(waiter)
        self.admit_waiting()
        try:
            await waiter[2]
        finally:
            if waiter in self._waiting:
                self._waiting.remove(waiter)

    def admit_waiting(self) -> None:
        """In the order in which they came."""
        while self._waiting:
            claim, work, granted = self._waiting[0]
            if not granted.cancelled():
                if not self.has_room(claim, claim.request, work):
                    return
                claim.resize(claim.request, work)
                granted.set_result(None)
            self._waiting.popleft()


class Claim:
    """What one call holds: its request, and the results and replies that are its work."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self.request, self.work = memory, 0, 0
        memory.claims.add(self)

    @property
    def size(self) -> int:
        return self.request + self.work

    def hold_request(self, size: int) -> None:
        """A request takes its memory even while it waits, so one that does not fit is refused."""
        if not self._memory.has_room(self, size, self.work):
            self._memory.refused_at = time.monotonic()
            raise BusyError("the server's memory for requests is in use; try again later, or send smaller batches")
        self.resize(size, self.work)

    def try_to_hold(self, work: int) -> bool:
        if work <= self.work:
            return True
        behind_others = work > MODEST_BYTES and self._memory.has_queue
        if work > FREE_BYTES and (behind_others or not self._memory.has_room(self, self.request, work)):
            return False
        self.resize(self.request, work)
        return True

    async def wait_to_hold(self, work: int) -> None:
        self.shrink_to(0)
        await self._memory.wait_for(self, work)

    def shrink_to(self, work: int) -> None:
        self.resize(self.request, min(work, self.work))
        self._memory.admit_waiting()

    def keep_only(self, work: int) -> None:
        """Give up the request too."""
        self.resize(0, self.work)
        self.shrink_to(work)

    def resize(self, request: int, work: int) -> None:
        self._memory.used += request + work - self.size
        self.request, self.work = request, work

    def release(self, *_: object) -> None:
        self._memory.claims.discard(self)
        self.resize(0, 0)
        self._memory.admit_waiting()

    def __enter__(self) -> "Claim":
        return self

    __exit__ = release
