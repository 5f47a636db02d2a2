"""Choosing k, p and the weighting by cross-validation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kdstore import checks
from kdstore.arrays import Ints
from kdstore.errors import DataError, LimitError, UsageError
from kdstore.index import Index
from kdstore.learn.folds import BATCH_NEIGHBOURS, Trial, assign_folds, largest_fold, trials
from kdstore.learn.labels import Labels
from kdstore.limits import TIES, WEIGHTS
from kdstore.progress import Meter, Progress
from kdstore.search.voting import vote
from kdstore.threads import for_each

MAX_K = 1000  # the votes take time in its square


class Score(NamedTuple):
    k: int
    p: float
    weights: str
    accuracy: float
    correct: int


@dataclass(frozen=True)
class Tuning:
    scores: list[Score]  # by p, then weights, as listed, then by k
    total: int  # points tested
    method: str  # in words, such as "5 folds, seed 0"

    @property
    def best(self) -> Score:
        """Among equals the smallest k, and then the first listed."""
        return min(self.scores, key=lambda score: (-score.correct, score.k))

    @property
    def curves(self) -> dict[tuple[float, str], list[float]]:
        """For each (p, weights), the accuracies from k=1 up."""
        curves: dict[tuple[float, str], list[float]] = {}
        for score in self.scores:
            curves.setdefault((score.p, score.weights), []).append(score.accuracy)
        return curves


def tune(
    index: Index,
    max_k: int = 25,
    *,
    p: float | Iterable[float] | None = None,
    weights: str | Iterable[str] = WEIGHTS,
    ties: str = "lowest",
    folds: int | None = None,
    holdout: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Tuning:
    """Score every k up to `max_k`, for each p and weighting, on the index's own points.

    Each point is left out in turn, unless `folds` or a `holdout` share is given. One search per p serves every k.
    """
    index = index.snapshot()
    labels = Labels(index)
    powers = _each(checks.minkowski_p(one, index.info.metric) for one in _each(index.info.p if p is None else p))
    weightings = [checks.choice("weights", one, WEIGHTS) for one in _each(weights)]
    checks.choice("ties", ties, TIES)
    assigned, method = None, "leave-one-out"
    if folds is not None or holdout is not None:
        codes = np.concatenate([codes for _, codes in labels.in_batches(BATCH_NEIGHBOURS)])
        assigned = assign_folds(codes, folds, holdout, seed)
        method = f"{folds} folds, seed {seed}" if folds else f"a hold-out share of {holdout:g}, seed {seed}"
    max_k = min(checks.whole_number("max_k", max_k), len(index) - largest_fold(assigned))
    if max_k > MAX_K:
        raise LimitError(f"tune scores k up to {MAX_K:,}; lower the bound, and score a larger k with evaluate")
    if not max_k:
        raise DataError("one point has no neighbours to be tested against; build the index from more")

    scores, meter = [], Meter(progress, "scoring", len(powers) * index.row_count)
    for power in powers:
        correct, total = np.zeros((len(weightings), max_k), np.int64), 0
        for trial in trials(index, labels, max_k, assigned, meter, p=power, threads=threads):
            correct += [_correct_by_k(trial, weighting, ties, threads) for weighting in weightings]
            total += len(trial.truth)
        for weighting, counts in zip(weightings, correct.tolist(), strict=True):
            scores += [Score(k, power, weighting, count / total, count) for k, count in enumerate(counts, 1)]
    return Tuning(scores, total, method)


def _each(values: Any) -> list[Any]:
    listed = list(dict.fromkeys(values)) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not listed:
        raise UsageError("list at least one p and one weighting")
    return listed


def _correct_by_k(trial: Trial, weights: str, ties: str, threads: int | None) -> Ints:
    agreeing = np.ascontiguousarray((trial.codes == trial.truth[:, None]).cumsum(axis=1, dtype=np.int16).T)
    correct = np.empty(len(agreeing), np.int64)

    def score(k: int) -> None:
        # Most points need no count: their own class has enough neighbours to win under any tie rule, or none.
        own = agreeing[k - 1]
        sure = own > k // 2 if weights == "uniform" else own == k
        contested = np.flatnonzero(~sure & (own > 0))
        winners = vote(trial.distances[contested, :k], trial.codes[contested, :k], weights, ties).codes
        correct[k - 1] = np.count_nonzero(sure) + np.count_nonzero(winners == trial.truth[contested])

    for_each(score, range(len(correct), 0, -1), threads)
    return correct
