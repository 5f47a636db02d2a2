"""Scoring an index's votes against true labels."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdstore import checks
from kdstore.arrays import Floats, Ints
from kdstore.building.arrays import cells_to_arrow
from kdstore.errors import DataError, LimitError, UsageError
from kdstore.filters import Where
from kdstore.index import Index
from kdstore.learn.folds import trials
from kdstore.learn.labels import NO_CLASS, Labels
from kdstore.limits import TIES, WEIGHTS
from kdstore.progress import Meter, Progress
from kdstore.tables.queries import read_queries

MAX_MATRIX_CLASSES = 1000

Outcomes = Iterator[tuple[Ints, Ints]]  # true and predicted class codes, batch by batch


@dataclass(frozen=True)
class Evaluation:
    """The confusion matrix, sparse: counts[i] points of classes[truth[i]] were taken for classes[predicted[i]]."""

    classes: list[Any]  # those that occur: the index's in its order, then any that it lacks
    truth: Ints
    predicted: Ints  # -1 where nobody voted, which counts as wrong
    counts: Ints
    unlabelled: int  # points without a true label, which are not scored

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    @property
    def correct(self) -> int:
        return int(self.counts[self.truth == self.predicted].sum())

    @property
    def unanswered(self) -> int:
        return int(self.counts[self.predicted == NO_CLASS].sum())

    @property
    def accuracy(self) -> float:
        return self.correct / self.total

    @property
    def support(self) -> Ints:
        """How many points truly have each class."""
        return self._per_class(self.truth)

    @property
    def precision(self) -> Floats:
        """NaN for a class that was never predicted."""
        return self._hits_among(self._per_class(self.predicted))

    @property
    def recall(self) -> Floats:
        """NaN for a class that no tested point has."""
        return self._hits_among(self.support)

    @property
    def has_matrix(self) -> bool:
        return len(self.classes) <= MAX_MATRIX_CLASSES

    @property
    def confusion(self) -> Ints:
        """Dense, with true classes down and predicted ones across. Unanswered points are in no column."""
        size, answered = len(self.classes), self.predicted != NO_CLASS
        if not self.has_matrix:
            raise LimitError(f"a dense matrix takes up to {MAX_MATRIX_CLASSES:,} classes, not {size:,}; use `mistakes`")
        matrix = np.zeros((size, size), np.int64)
        matrix[self.truth[answered], self.predicted[answered]] = self.counts[answered]
        return matrix

    @property
    def mistakes(self) -> list[tuple[Any, Any, int]]:
        """(true label, predicted label or None, count), the commonest first."""
        order = np.lexsort((self.predicted, self.truth, -self.counts))
        cells, names = np.stack([self.truth, self.predicted, self.counts], axis=1)[order], [*self.classes, None]
        return [(names[true], names[taken], count) for true, taken, count in cells.tolist() if true != taken]

    def _per_class(self, classes: Ints) -> Ints:
        return np.bincount(classes + 1, self.counts, len(self.classes) + 1)[1:].astype(np.int64)

    def _hits_among(self, totals: Ints) -> Floats:
        hits = self._per_class(np.where(self.truth == self.predicted, self.truth, NO_CLASS))
        return hits / np.where(totals > 0, totals, np.nan)


def evaluate(
    index: Index,
    test: Any = None,
    labels: Any = None,
    *,
    k: int = 5,
    weights: str = "uniform",
    ties: str = "lowest",
    p: float | None = None,
    max_distance: float | None = None,
    where: Where = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **table_options: Any,
) -> Evaluation:
    """Score `index.classify` on test points or, without any, on each indexed point with itself left out.

    `test` is an array of points with their `labels`, or a table that holds both: paths, which are streamed, or a
    data frame. `table_options` are those of the command line (`label`, `coords`, `delimiter`, ...).
    """
    index = index.snapshot()
    coder, k = Labels(index), checks.whole_number("k", k)
    rule = checks.choice("weights", weights, WEIGHTS), checks.choice("ties", ties, TIES)
    search: dict[str, Any] = {"p": p, "max_distance": max_distance, "where": where, "threads": threads}
    meter = Meter(progress, "scoring", index.row_count if test is None else None)
    if table_options and (test is None or labels is not None):
        given = ", ".join("skip_bad_rows" if name == "skipped" else name for name in table_options)
        raise UsageError(f"without a test file there is no use for {given}; give one, or leave that out")

    def left_out() -> Outcomes:
        from kdstore.search.voting import vote  # loads Numba, which a remote test has no need of

        for trial in trials(index, coder, min(k, len(index)), None, meter, **search):
            yield trial.truth, vote(trial.distances, trial.codes, *rule).codes

    def classified() -> Outcomes:
        for points, cells in _test_batches(index, test, labels, table_options):
            predicted = index.classify(points, k, weights=weights, ties=ties, **search).codes
            if len(cells) != len(predicted):
                raise DataError(f"there are {len(cells):,} labels for {len(predicted):,} test points")
            yield coder.encode(cells), predicted
            meter.advance(len(cells))

    if test is not None:
        return _tally(classified(), coder, index, None)
    if labels is not None:
        raise UsageError("labels belong to test points; give those too")
    return _tally(left_out(), coder, index, len(index))


def _test_batches(index: Index, test: Any, labels: Any, options: dict[str, Any]) -> Iterable[tuple[Any, Any]]:
    if labels is not None:
        return [(test, cells_to_arrow("labels", labels))]
    if not hasattr(test, "columns") and np.asarray(test, object).ndim == 2:
        raise UsageError("an array of test points needs their labels; give those too")
    options = {"label": True, **options}
    return ((batch.points, batch.labels) for batch in read_queries(test, index.info, **options))


def _tally(outcomes: Outcomes, labels: Labels, index: Index, points: int | None) -> Evaluation:
    """`points` is their number, where the outcomes leave out those without a label."""
    cells: Counter[tuple[int, int]] = Counter()
    seen, width = 0, index.info.class_count + 1
    for truth, predicted in outcomes:
        seen += len(truth)
        pairs, counts = np.unique((truth * width + predicted + 1)[truth != NO_CLASS], return_counts=True)
        keys = zip((pairs // width).tolist(), (pairs % width - 1).tolist(), strict=True)
        cells.update(dict(zip(keys, counts.tolist(), strict=True)))
    if not cells:
        raise DataError("no test point has a label, so there is nothing to score; name the true labels with --label")
    codes, counts = np.array(list(cells)).T, np.array(list(cells.values()))
    unknown = labels.decode(np.unique(codes[0][codes[0] >= index.info.class_count])[:3])
    if codes[0].min() >= index.info.class_count:
        raise DataError(
            f"no test label ({unknown[0]!r:.40}, ...) is one of the index's classes "
            f"({labels.decode(np.array([0]))[0]!r:.40}, ...); name the true labels with --label"
        )
    if unknown:
        logging.getLogger("kdstore").warning("test labels that the index lacks count as wrong, such as %.120r", unknown)
    occurring = np.unique(codes[codes != NO_CLASS])
    truth, predicted = np.where(codes == NO_CLASS, NO_CLASS, occurring.searchsorted(codes))
    return Evaluation(labels.decode(occurring), truth, predicted, counts, (points or seen) - int(counts.sum()))
