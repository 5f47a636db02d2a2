"""Driving the sweep kernel: when it beats the tree, the spans of a batch, and the sketch that each of them uses."""

from functools import cached_property

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints, spans
from kdstore.base.interrupts import current_interrupt
from kdstore.base.machine import usable_cores
from kdstore.base.shape import ceil_div
from kdstore.base.threads import for_each
from kdstore.kernels.batch import Order, Wanted
from kdstore.kernels.jit import entry_for
from kdstore.kernels.order import QUERY_MASK
from kdstore.kernels.pool import pool_words
from kdstore.kernels.sketch import Sketch
from kdstore.kernels.sweep import GROUP, MEMBER, Sweep, sweep_nearest
from kdstore.kernels.tree import NO_PROGRAM
from kdstore.storage.sketch import centre_of, empty_sketch, stored_sketch
from kdstore.storage.store import Store

# A span has enough queries to pay for sketching each block, yet stays in the cache and ends within about a second.
FEWEST_QUERIES, MOST_QUERIES = 24, 384
CACHED_BYTES = 2**19
POOL_WORDS = 2**19
TERMS_IN_A_SECOND = 2**35

OVERHEAD = 8  # what a sweep spends on each query besides its blocks, in the tree's blocks
GLANCE = 128  # a short trial of the tree scans one block in so many
RETRY_EVERY = 64  # failures, at the most, between long trials

CENTRE_SAMPLE = 8  # queries
OFF_CENTRE = 8  # times their own spread, from which queries are too far from the stored centre for its sketch


class Sweeper:
    def __init__(self, store: Store) -> None:
        self._store, self.stored = store, stored_sketch(store.arrays)
        self._failures = 0  # of the tree's trials, since the last long one that it passed

    def break_even(self, gain: int) -> int:
        """The blocks that the tree may scan for a query on trial, if a block costs the sweep `gain` times less."""
        return self._store.header.shape.blocks // (gain if self._trial_is_long() else GLANCE) + OVERHEAD

    def note_trial(self, failed: bool) -> None:
        if failed and self.stored:
            self._failures += 1
        elif self._trial_is_long():
            self._failures = 0

    def _trial_is_long(self) -> bool:
        """A long trial costs as much as a short sweep. So it follows only 0, 1, 2, 4 and so on failures."""
        return self._failures.bit_count() <= 1 or self._failures % RETRY_EVERY == 0

    def run(
        self,
        handle: Array,
        points: Floats,
        order: Order,
        wanted: Wanted,
        answers: tuple[Floats, Ints],
        threads: int | None,
    ) -> int:
        """In tree order, a span's queries lie near their centre. Returns 0, or a negative failure."""
        (count, dimensions), k, failures = points.shape, answers[0].shape[1], [0]
        numbers = order.visits & QUERY_MASK if len(order.visits) else np.arange(count)
        kernel = entry_for(sweep_nearest, handle.dtype)

        def answer(span: tuple[int, int]) -> None:
            own = numbers[slice(*span)]
            sketch = self._sketch_for(points, own)
            sweep = Sweep(
                numbers=own,
                sketch=sketch,
                is_stored=sketch is self.stored,
                reach=self._stored_reach if sketch is self.stored else self._reach_from(sketch.centre),
                codes=np.empty((len(own), sketch.codes.shape[1]), np.uint32),
                members=np.empty(len(own), MEMBER),
                memory=np.empty(pool_words(k, len(own))),
                interrupt=current_interrupt().address,
            )
            failures.append(kernel.call(handle, NO_PROGRAM, points, wanted, sweep, *answers))

        terms = self._store.header.shape.points * dimensions
        affordable = min(CACHED_BYTES // (2 * dimensions), POOL_WORDS // (4 * k), TERMS_IN_A_SECOND // terms)
        most, sharers = max(FEWEST_QUERIES, min(MOST_QUERIES, affordable)), threads or usable_cores()
        size = ceil_div(count, ceil_div(count, most * sharers) * sharers)
        for_each(answer, spans(count, ceil_div(size, GROUP) * GROUP), threads)
        return min(failures)

    def _sketch_for(self, points: Floats, numbers: Ints) -> Sketch:
        """A sketch is sharpest near its centre, so queries in a far-off cluster get one of their own."""
        if self.stored and len(numbers) < FEWEST_QUERIES:
            return self.stored
        sample = points[numbers[:: len(numbers) // CENTRE_SAMPLE + 1]]
        centre = centre_of(sample)
        if self.stored:
            with np.errstate(all="ignore"):  # the kernel reports a bad query
                if np.abs(centre - self.stored.centre).max() <= OFF_CENTRE * np.abs(sample - centre).max():
                    return self.stored
        return empty_sketch(centre, 1)

    @cached_property
    def _stored_reach(self) -> float:
        assert self.stored
        return self._reach_from(self.stored.centre)

    def _reach_from(self, centre: Floats) -> float:
        return float(np.abs(np.subtract(self._store.extent, centre)).max()) * len(centre) ** 0.5
