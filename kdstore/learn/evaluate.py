"""Scoring an index's votes against true labels."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np

from kdstore.base.allowance import in_pieces
from kdstore.base.arrays import Floats, Ints
from kdstore.base.cells import cells_to_arrow
from kdstore.base.progress import Meter, Progress
from kdstore.base.text import counted
from kdstore.errors import DataError, LimitError, UsageError
from kdstore.interface import checks
from kdstore.interface.index import Index
from kdstore.interface.info import IndexInfo
from kdstore.interface.search import Search, checked_search
from kdstore.learn.folds import trials
from kdstore.learn.labels import NO_CLASS, Labels
from kdstore.learn.targets import Errors, Regression, Targets
from kdstore.tables.cells import missing_cells, numbers_of
from kdstore.tables.queries import read_queries

MAX_MATRIX_CLASSES = 1000
_VOTE_OPTIONS = {*signature(Index.classify).parameters, "power"} & set(Search._fields)

Outcomes = Iterator[tuple[Ints, Ints]]  # true and predicted class codes, batch by batch


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`. It holds the cells of the confusion matrix that are not zero.

    Attributes:
        classes: The labels that occur: the index's in its order, and then any that it lacks.
        truth: For each cell, the position in `classes` of the true label.
        predicted: For each cell, the position of the predicted label, or -1 where nobody voted.
        counts: For each cell, its number of points.
        unlabelled: The number of points without a true label, which are not scored.
    """

    classes: list[Any]
    truth: Ints
    predicted: Ints
    counts: Ints
    unlabelled: int

    def __repr__(self) -> str:
        score = f"accuracy {self.accuracy:.2%} ({self.correct:,} of {self.total:,})"
        return f"<Evaluation: {score}, {counted(len(self.classes), 'class', 'classes')}>"

    @property
    def total(self) -> int:
        """The number of points that were scored."""
        return int(self.counts.sum())

    @property
    def correct(self) -> int:
        """The number that got their own label."""
        return int(self.counts[self.truth == self.predicted].sum())

    @property
    def unanswered(self) -> int:
        """The number for which nobody voted. They count as wrong."""
        return int(self.counts[self.predicted == NO_CLASS].sum())

    @property
    def accuracy(self) -> float:
        """The share that got their own label."""
        return self.correct / self.total

    @property
    def support(self) -> Ints:
        """How many points truly have each class."""
        return self._per_class(self.truth)

    @property
    def precision(self) -> Floats:
        """For each class, the share of its predictions that were right, or NaN if it was never predicted."""
        return self._hits_among(self._per_class(self.predicted))

    @property
    def recall(self) -> Floats:
        """For each class, the share of its points that were recognised, or NaN if no tested point has it."""
        return self._hits_among(self.support)

    @property
    def has_matrix(self) -> bool:
        return len(self.classes) <= MAX_MATRIX_CLASSES

    @property
    def confusion(self) -> Ints:
        """The whole matrix, with true classes down and predicted ones across. Unanswered points are in no column."""
        size, answered = len(self.classes), self.predicted != NO_CLASS
        if not self.has_matrix:
            raise LimitError(f"a dense matrix takes up to {MAX_MATRIX_CLASSES:,} classes, not {size:,}; use `mistakes`")
        matrix = np.zeros((size, size), np.int64)
        matrix[self.truth[answered], self.predicted[answered]] = self.counts[answered]
        return matrix

    @property
    def mistakes(self) -> list[tuple[Any, Any, int]]:
        """A list of (true label, predicted label or `None`, count), with the commonest mistake first."""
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
    column: str | None = None,
    as_classes: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Evaluation | Regression:
    """Score the votes of `index.classify` against true labels or, given a column, the means of `index.regress`.

    Args:
        index: An index, local or remote.
        test: An array of points, or a table that holds points and labels: a data frame, or paths, which are streamed.
            Without it, each indexed point is classified by all the others.
        labels: The true labels, or values, of an array of points.
        column: A numeric column to predict in place of the label. The result is then a `Regression`.
        as_classes: Score a vote even if the label's many numbers look like measurements.
        progress: A function that is called with the stage, the amount done and the total.
        **options: The keywords of `Index.classify` or `Index.regress`, such as `k` and `weights`. For a table, also
            `label`, `coords` and the options for reading that `kdstore.build` takes.
    """
    index = index.snapshot()
    vote_options = {name: value for name, value in options.items() if name in _VOTE_OPTIONS}
    table_options = {name: value for name, value in options.items() if name not in _VOTE_OPTIONS}
    k = vote_options.pop("k", None)
    search = checked_search(index.info, k=index.info.k if k is None else k, column=column, **vote_options)
    meter = Meter(progress, "scoring", index.row_count if test is None else None)
    if table_options and (test is None or labels is not None):
        given = ", ".join("skip_bad_rows" if name == "skipped" else name for name in table_options)
        raise UsageError(f"without a test file there is no use for {given}; give one, or leave that out")
    if test is None and labels is not None:
        raise UsageError("labels belong to test points; give those too")
    if search.column is not None:
        return _regression(index, search, search.column, meter, test, labels, table_options)
    if vote_options.get("power") is not None:
        raise UsageError("a power applies to the mean of a column; name one with `column=`")
    coder = Labels(index)
    if not as_classes:
        coder.refuse_measurements()

    def left_out() -> Outcomes:
        from kdstore.search.voting import vote  # loads LLVM, which a remote test has no need of

        for trial in trials(index, coder, search._replace(k=min(search.k, len(index))), None, meter):
            winners, *_ = vote(trial.distances, trial.codes, search.weights, search.ties)
            yield trial.truth, winners

    def classified() -> Outcomes:
        for points, cells in _test_batches(index.info, test, labels, table_options):
            predicted = _winners(index, checks.query_matrix(points, index.info), search)
            if len(cells) != len(predicted):
                raise DataError(f"there are {len(cells):,} labels for {len(predicted):,} test points")
            yield coder.encode(cells), predicted
            meter.advance(len(cells))

    if test is not None:
        return _tally(classified(), coder, index, None)
    return _tally(left_out(), coder, index, len(index))


def _regression(
    index: Index, search: Search, column: str, meter: Meter, test: Any, values: Any, options: dict[str, Any]
) -> Regression:
    errors, points = Errors(), 0
    if test is None:
        from kdstore.search.voting import mean

        for trial in trials(index, Targets(index, column), search._replace(k=min(search.k, len(index))), None, meter):
            known = Targets.known(trial.codes).ravel()
            errors.add(trial.truth, mean(trial.distances, trial.codes.ravel(), known, search.weights, search.power))
        return errors.result(len(index))
    as_label = replace(index.info, label=column, label_kind="float")
    for queries, cells in _test_batches(as_label, test, values, options):
        predicted, truth = (
            index.answer_regress(checks.query_matrix(queries, index.info), search),
            numbers_of(cells, "."),
        )
        if len(truth) != len(predicted):
            raise DataError(f"there are {len(truth):,} values for {len(predicted):,} test points")
        for wrong in np.flatnonzero(np.isnan(truth) & ~missing_cells(cells))[:1].tolist():
            raise DataError(f"test row {points + wrong}: the true value {cells[wrong].as_py()!r:.60} is not a number")
        errors.add(truth, predicted)
        meter.advance(len(truth))
        points += len(truth)
    return errors.result(points)


def _test_batches(info: IndexInfo, test: Any, labels: Any, options: dict[str, Any]) -> Iterable[tuple[Any, Any]]:
    if labels is not None:
        return [(test, cells_to_arrow("labels", labels))]
    if not hasattr(test, "columns") and np.asarray(test, object).ndim == 2:
        raise UsageError("an array of test points needs their labels; give those too")
    options = {"label": True, **options}
    return ((batch.points, batch.labels) for batch in read_queries(test, info, **options))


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
        raise DataError("no test point has a label, so there is nothing to score; name the true labels with `label=`")
    codes, counts = np.array(list(cells)).T, np.array(list(cells.values()))
    unknown = labels.decode(np.unique(codes[0][codes[0] >= index.info.class_count])[:3])
    if codes[0].min() >= index.info.class_count:
        raise DataError(
            f"no test label ({unknown[0]!r:.40}, ...) is one of the index's classes "
            f"({labels.decode(np.array([0]))[0]!r:.40}, ...); name the true labels with `label=`"
        )
    if unknown:
        logging.getLogger("kdstore").warning("test labels that the index lacks count as wrong, such as %.120r", unknown)
    occurring = np.unique(codes[codes != NO_CLASS])
    truth, predicted = np.where(codes == NO_CLASS, NO_CLASS, occurring.searchsorted(codes))
    return Evaluation(labels.decode(occurring), truth, predicted, counts, (points or seen) - int(counts.sum()))


def _winners(index: Index, points: Floats, search: Search) -> Ints:
    """A vote comes with its labels' text, which may be long."""
    votes = in_pieces(len(points), len(points), lambda start, stop: index.answer_classify(points[start:stop], search))
    return np.concatenate([vote.codes for _, vote in votes])
