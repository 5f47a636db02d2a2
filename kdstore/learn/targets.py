"""A numeric column as what is to be predicted, and the errors of its predictions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints, spans
from kdstore.base.text import counted
from kdstore.errors import DataError
from kdstore.interface.index import Index


class Targets:
    """It stands in for `Labels`, with values for codes and NaN for none."""

    def __init__(self, index: Index, column: str) -> None:
        self._index, self._column = index, column

    @staticmethod
    def known(values: Array) -> Array:
        return ~np.isnan(values)

    def of_rows(self, rows: Ints) -> Floats:
        real, values = rows < self._index.row_count, np.full(rows.shape, np.nan)
        cells = self._index.answer_take(rows[real], (self._column,))[self._column]
        values[real] = cells.values if cells.valid is None else np.where(cells.valid, cells.values, np.nan)
        return values

    def in_batches(self, size: int) -> Iterator[tuple[Ints, Floats]]:
        for start, stop in spans(self._index.row_count, size):
            yield (rows := np.arange(start, stop)), self.of_rows(rows)


@dataclass(frozen=True)
class Regression:
    """The result of `evaluate` for a numeric column.

    Attributes:
        rmse: The root of the mean squared error.
        mae: The mean absolute error.
        r2: 1 minus the squared error as a share of the true values' own variation. It is NaN if they do not vary.
        total: The number of points that were scored.
        unanswered: The number for which no neighbour had a value. They are not scored.
        unlabelled: The number without a true value, which are not scored either.
    """

    rmse: float
    mae: float
    r2: float
    total: int
    unanswered: int
    unlabelled: int

    @property
    def verdict(self) -> str:
        return spelled_errors(self.rmse, self.mae, self.r2)

    def __repr__(self) -> str:
        return f"<Regression: {self.verdict}, {counted(self.total, 'point')}>"


def spelled_errors(rmse: float, mae: float, r2: float) -> str:
    return f"RMSE {rmse:.6g}, MAE {mae:.6g}, R² {r2:.4f}"


class Errors:
    """Sums over batches of predictions."""

    def __init__(self) -> None:
        self.total = self.unanswered = 0
        self._squares = self._sizes = self._mean = self._variation = 0.0

    def add(self, truth: Floats, predicted: Floats) -> None:
        """A point whose true value is NaN is passed over."""
        self.unanswered += int((~np.isnan(truth) & np.isnan(predicted)).sum())
        scored = ~np.isnan(truth) & ~np.isnan(predicted)
        if not (count := int(scored.sum())):
            return
        truth, errors = truth[scored], (predicted - truth)[scored]
        self._squares, self._sizes = self._squares + np.square(errors).sum(), self._sizes + np.abs(errors).sum()
        # Joining two batches' variations through their means keeps large values from cancelling.
        shift, share = truth.mean() - self._mean, count / (self.total + count)
        self._variation += count * truth.var() + shift**2 * self.total * share
        self._mean, self.total = self._mean + shift * share, self.total + count

    def result(self, points: int) -> Regression:
        if not self.total:
            raise DataError("no point has both a true value and a neighbour with one, so there is nothing to score")
        r2 = 1 - self._squares / self._variation if self._variation else np.nan
        rmse, mae = float(np.sqrt(self._squares / self.total)), float(self._sizes / self.total)
        return Regression(rmse, mae, float(r2), self.total, self.unanswered, points - self.total - self.unanswered)
