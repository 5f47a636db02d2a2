"""Testing an index on its own points, each of which may see only the points outside its fold.

No tree is rebuilt: a search asks for spare neighbours and drops those of the query's own fold.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints, spans
from kdstore.base.progress import Meter
from kdstore.errors import UsageError
from kdstore.interface import checks
from kdstore.interface.index import Index
from kdstore.interface.search import Search
from kdstore.learn.labels import Labels
from kdstore.learn.targets import Targets

BATCH_NEIGHBOURS = 2**20
MAX_HOLDOUT = 0.9  # the search widens as the rest shrinks
UNTESTED = -1  # the fold of a point that only ever serves as a neighbour


class Trial(NamedTuple):
    """A batch of held-out points."""

    truth: Array  # (m,) class codes, or a column's values
    distances: Floats  # (m, k)
    codes: Array  # (m, k) the same of the neighbours


def assign_folds(codes: Ints, folds: int | None, holdout: float | None, seed: int) -> Ints:
    """Each row's fold, with every class spread evenly. A hold-out share is fold 0."""
    if folds is not None and holdout is not None:
        raise UsageError("folds and holdout exclude each other; give only one")
    shuffled = np.random.default_rng(checks.whole_number("seed", seed, 0)).permutation(np.flatnonzero(codes >= 0))
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    assigned, count = np.full(len(codes), UNTESTED), len(by_class)
    if folds is not None:
        if checks.whole_number("folds", folds, 2) > count:
            raise UsageError(f"{folds} folds are more than the {count:,} labelled points; lower folds")
        assigned[by_class] = np.arange(count) % folds
    else:
        if not isinstance(holdout, int | float | np.floating) or not 0 < holdout <= MAX_HOLDOUT:
            raise UsageError(f"holdout must be a share above 0 and up to {MAX_HOLDOUT}, such as 0.2, not {holdout!r}")
        held = max(1, min(round(holdout * count), count - 1))
        assigned[by_class[((np.arange(held) + 0.5) * (count / held)).astype(np.int64)]] = 0
    return assigned


def trials(index: Index, labels: Labels | Targets, search: Search, folds: Ints | None, meter: Meter) -> Iterator[Trial]:
    """Every tested point with its k nearest outside its fold. Without `folds`, each point is a fold."""
    k = search.k
    if folds is None:
        for rows, truth in labels.in_batches(max(1, BATCH_NEIGHBOURS // k)):
            labelled = labels.known(truth)
            distances, found = index.answer_neighbors(rows[labelled], search)
            yield Trial(truth[labelled], distances, labels.of_rows(found))
            meter.advance(len(rows))
        return
    waiting = np.flatnonzero(folds != UNTESTED)
    meter.advance(len(folds) - len(waiting))
    hidden = largest_fold(folds) / len(index)
    # The number of neighbours that it takes to meet k outside a fold: its mean plus two deviations.
    reach = math.ceil((k + 2 * math.sqrt(k * hidden)) / (1 - hidden))
    fold_of = np.append(folds, UNTESTED)  # a missing neighbour ends the search as a real one does
    while len(waiting):
        short = []
        for start, stop in spans(len(waiting), max(1, BATCH_NEIGHBOURS // reach)):
            rows = waiting[start:stop]
            distances, found = index.answer_neighbors(rows, search._replace(k=reach))
            outside = fold_of[found] != folds[rows, None]
            ranks = outside.cumsum(axis=1, dtype=np.int32)
            enough = ranks[:, -1] >= k
            kept = outside & (ranks <= k) & enough[:, None]
            codes = labels.of_rows(found[kept].reshape(-1, k))
            yield Trial(labels.of_rows(rows[enough]), distances[kept].reshape(-1, k), codes)
            meter.advance(len(codes))
            short.append(rows[~enough])
        waiting, reach = np.concatenate(short), 2 * reach


def largest_fold(folds: Ints | None) -> int:
    return 1 if folds is None else int(np.bincount(folds[folds != UNTESTED]).max())
