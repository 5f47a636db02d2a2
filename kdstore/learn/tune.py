"""Choosing k, p and the weighting by cross-validation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kdstore.base.arrays import Ints
from kdstore.base.limits import TIES, WEIGHTS
from kdstore.base.progress import Meter, Progress
from kdstore.base.threads import for_each
from kdstore.errors import DataError, LimitError, UsageError
from kdstore.interface import checks
from kdstore.interface.index import Index
from kdstore.interface.search import checked_search
from kdstore.learn.folds import BATCH_NEIGHBOURS, Trial, assign_folds, largest_fold, trials
from kdstore.learn.labels import Labels
from kdstore.search.voting import vote

MAX_K = 1000  # the votes take time in its square


class Score(NamedTuple):
    """How well one choice did.

    Attributes:
        k: The number of neighbours.
        p: The Minkowski p.
        weights: The weighting.
        accuracy: The share of the tested points that got their own label.
        correct: Their number.
    """

    k: int
    p: float
    weights: str
    accuracy: float
    correct: int


@dataclass(frozen=True)
class Tuning:
    """The result of `tune`.

    Attributes:
        scores: A `Score` for each choice, ordered by p and by weighting as they were listed, and then by k.
        total: The number of points that were tested.
        method: How they were tested, in words, such as "5 folds, seed 0".
    """

    scores: list[Score]
    total: int
    method: str

    @property
    def best(self) -> Score:
        """The `Score` with the most points right. Among equals it has the smallest k, and then comes first."""
        return min(self.scores, key=lambda score: (-score.correct, score.k))

    @property
    def curves(self) -> dict[tuple[float, str], list[float]]:
        """A mapping from each pair of p and weighting to the accuracies from k=1 up."""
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
    ties: str | None = None,
    folds: int | None = None,
    holdout: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Tuning:
    """Score every k up to a bound, for each p and weighting, on the index's own points.

    Each point is classified by all the others, unless `folds` or `holdout` is given.

    Args:
        index: An index with labels, local or remote.
        max_k: The largest k to score, up to 1,000.
        p: A Minkowski p, or several. The default is the index's.
        weights: `"uniform"`, `"distance"`, or both.
        ties: Who wins a tied vote, as for `Index.classify`. The default is the index's.
        folds: Split the points into this many folds, and classify each point by those outside its fold.
        holdout: Classify only this share of the points, up to 0.9, by the rest.
        seed: The seed of the random choice of folds or of the share.
        threads: The most threads to use.
        progress: A function that is called with the stage, the amount done and the total.
    """
    index = index.snapshot()
    labels = Labels(index)
    powers = _each(checks.minkowski_p(one, index.info.metric) for one in _each(index.info.p if p is None else p))
    weightings = [checks.choice("weights", one, WEIGHTS) for one in _each(weights)]
    ties = index.info.ties if ties is None else checks.choice("ties", ties, TIES)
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
        for trial in trials(
            index, labels, checked_search(index.info, k=max_k, p=power, threads=threads), assigned, meter
        ):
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
        winners, *_ = vote(trial.distances[contested, :k], trial.codes[contested, :k], weights, ties)
        correct[k - 1] = np.count_nonzero(sure) + np.count_nonzero(winners == trial.truth[contested])

    for_each(score, range(len(correct), 0, -1), threads)
    return correct
