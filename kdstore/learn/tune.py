"""Choosing k, p and the weighting by cross-validation."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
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
from kdstore.learn.labels import NO_CLASS, Labels
from kdstore.learn.targets import Errors, Targets, spelled_errors
from kdstore.search.voting import mean, vote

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

    @property
    def loss(self) -> float:
        return -self.correct

    @property
    def figure(self) -> float:
        return self.accuracy

    @property
    def verdict(self) -> str:
        return f"accuracy {self.accuracy:.2%}"


class Fit(NamedTuple):
    """How well one choice predicted a numeric column.

    Attributes:
        k: The number of neighbours.
        p: The Minkowski p.
        weights: The weighting.
        rmse: The root of the mean squared error.
        mae: The mean absolute error.
        r2: The share of the column's variation that the predictions explain.
    """

    k: int
    p: float
    weights: str
    rmse: float
    mae: float
    r2: float

    @property
    def loss(self) -> float:
        return self.rmse

    @property
    def figure(self) -> float:
        return self.rmse

    @property
    def verdict(self) -> str:
        return spelled_errors(self.rmse, self.mae, self.r2)


@dataclass(frozen=True)
class Tuning:
    """The result of `tune`.

    Attributes:
        scores: A `Score` for each choice, or a `Fit` if a column was predicted. They are ordered by p and by weighting
            as those were listed, and then by k.
        total: The number of points that were tested.
        method: How they were tested, in words, such as "5 folds, seed 0".
    """

    scores: list[Score | Fit]
    total: int
    method: str

    def __repr__(self) -> str:
        best = self.best
        return f"<Tuning: best k={best.k}, p={best.p:g}, weights={best.weights!r}, {best.verdict}; {self.method}>"

    @property
    def best(self) -> Score | Fit:
        """The score with the most points right, or the least RMSE. Among equals, the first with the smallest k."""
        return min(self.scores, key=lambda score: (score.loss, score.k))

    @property
    def curves(self) -> dict[tuple[float, str], list[float]]:
        """A mapping from each pair of p and weighting to the accuracies, or the RMSEs, from k=1 up."""
        curves: dict[tuple[float, str], list[float]] = {}
        for score in self.scores:
            curves.setdefault((score.p, score.weights), []).append(score.figure)
        return curves


def tune(
    index: Index,
    max_k: int = 25,
    *,
    column: str | None = None,
    as_classes: bool = False,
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
        index: An index, local or remote.
        max_k: The largest k to score, up to 1,000.
        column: A numeric column to predict by the neighbours' mean, in place of the label by their vote.
        as_classes: Score a vote even if the label's many numbers look like measurements.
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
    column, threads = checked_search(index.info, column=column).column, checks.threads(threads)
    labels = Labels(index) if column is None else Targets(index, column)
    if isinstance(labels, Labels) and not as_classes:
        labels.refuse_measurements()
    powers = _each(checks.minkowski_p(one, index.info.metric) for one in _each(index.info.p if p is None else p))
    weightings = [checks.choice("weights", one, WEIGHTS) for one in _each(weights)]
    ties = index.info.ties if ties is None else checks.choice("ties", ties, TIES)
    assigned, method = None, "leave-one-out"
    if folds is not None or holdout is not None:
        codes = np.concatenate([codes for _, codes in labels.in_batches(BATCH_NEIGHBOURS)])
        assigned = assign_folds(
            np.where(labels.known(codes), codes if column is None else 0, NO_CLASS), folds, holdout, seed
        )
        method = f"{folds} folds, seed {seed}" if folds else f"a hold-out share of {holdout:g}, seed {seed}"
    max_k = min(checks.whole_number("max_k", max_k), len(index) - largest_fold(assigned))
    if max_k > MAX_K:
        raise LimitError(f"tune scores k up to {MAX_K:,}; lower the bound, and score a larger k with evaluate")
    if not max_k:
        raise DataError("one point has no neighbours to be tested against; build the index from more")

    scores, meter, total = list[Score | Fit](), Meter(progress, "scoring", len(powers) * index.row_count), 0
    for power in powers:
        tested = trials(index, labels, checked_search(index.info, k=max_k, p=power, threads=threads), assigned, meter)
        if column is None:
            own, total = _score_votes(tested, max_k, power, weightings, ties, threads)
        else:
            own, total = _score_means(tested, max_k, power, weightings, threads)
        scores += own
    return Tuning(scores, total, method)


def _score_votes(
    tested: Iterable[Trial], max_k: int, p: float, weightings: list[str], ties: str, threads: int | None
) -> tuple[list[Score | Fit], int]:
    """The scores, and the number of points that were tested."""
    correct, total = np.zeros((len(weightings), max_k), np.int64), 0
    for trial in tested:
        correct += [_correct_by_k(trial, weighting, ties, threads) for weighting in weightings]
        total += len(trial.truth)
    scores = list[Score | Fit]()
    for weighting, counts in zip(weightings, correct.tolist(), strict=True):
        scores += [Score(k, p, weighting, count / total, count) for k, count in enumerate(counts, 1)]
    return scores, total


def _score_means(
    tested: Iterable[Trial], max_k: int, p: float, weightings: list[str], threads: int | None
) -> tuple[list[Score | Fit], int]:
    """Every k is scored on the same points: those whose nearest neighbour has a value."""
    errors = {(weighting, k): Errors() for weighting in weightings for k in range(1, max_k + 1)}

    def add(trial: Trial, choice: tuple[str, int]) -> None:
        values = trial.codes[:, : choice[1]].ravel()
        errors[choice].add(trial.truth, mean(trial.distances[:, : choice[1]], values, Targets.known(values), choice[0]))

    for trial in tested:
        answered = Targets.known(trial.codes[:, 0])
        for_each(partial(add, Trial(*(part[answered] for part in trial))), errors, threads)
    results = {choice: sums.result(sums.total) for choice, sums in errors.items()}
    total = results[weightings[0], 1].total
    return [Fit(k, p, weighting, each.rmse, each.mae, each.r2) for (weighting, k), each in results.items()], total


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
