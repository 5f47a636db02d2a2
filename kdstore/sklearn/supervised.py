"""The estimators that predict."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.limits import DEFAULT_LEAF_SIZE, TIES, WEIGHTS
from kdstore.errors import DataError
from kdstore.interface import checks
from kdstore.interface.results import dense_shares
from kdstore.search import voting
from kdstore.sklearn.searching import WithNeighbors

Weights = str | Callable[[Floats], Any] | None


class _Predictor(WithNeighbors):
    def _model(self) -> dict[str, Any]:
        weights = "uniform" if self.weights is None or callable(self.weights) else self.weights
        return super()._model() | {"weights": checks.choice("weights", weights, WEIGHTS)}

    def _shares_by_function(self, distances: Floats) -> Floats:
        """Each neighbour's part in its query's prediction, by the caller's function."""
        weights = np.broadcast_to(np.asarray(self.weights(distances), float), distances.shape)
        totals = weights.sum(axis=1, keepdims=True)
        if not (np.isfinite(totals) & (totals != 0)).all():
            raise DataError("the weights of a query's neighbours must be finite, and not all 0")
        return weights / totals


class KNeighborsClassifier(ClassifierMixin, _Predictor):
    """A scikit-learn classifier that takes the vote of the nearest neighbours.

    Args:
        n_neighbors: The number of neighbours.
        weights: `"uniform"`, `"distance"` to weigh each neighbour by 1 / distance, or a function from an array of
            distances to an array of weights.
        algorithm: `"auto"`, `"kd_tree"` or `"brute"`, which all give the same answer. `"ball_tree"` means `"kd_tree"`.
        leaf_size: The number of points in a leaf of the tree.
        p: The power of the `"minkowski"` metric.
        metric: `"minkowski"`, `"euclidean"`, `"manhattan"`, `"chebyshev"`, `"cosine"`, `"haversine"`, `"geo"` or
            `"sky"`. As in scikit-learn, `"haversine"` has its points and its distances in radians.
        metric_params: `None`, or a mapping that holds only `p`.
        n_jobs: The most threads to use. Unlike in scikit-learn, `None` means every core.
        scale: `"standard"` or `"minmax"`. It is stored with the index, so a saved one applies it too.
        ties: `"lowest"` gives a tied vote to the lowest class, and `"nearest"` to the class of the nearest neighbour.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = DEFAULT_LEAF_SIZE,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
        ties: str = "lowest",
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Build the index, and return the estimator.

        Args:
            X: The points, of the shape (n, dimensions).
            y: Each point's class.
        """
        points, labels = validate_data(self, X, y)
        check_classification_targets(labels)
        self._build(points, labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self._codes: Ints = codes.astype(np.min_scalar_type(len(self.classes_)))
        return self

    def predict(self, X: Any) -> Array:
        """Return each query's winning class.

        Args:
            X: The queries, of the shape (m, dimensions).
        """
        distances, rows = self.kneighbors(X)
        codes = self._codes[rows]
        if not callable(self.weights):
            return self.classes_[self._vote(distances, codes)[0]]
        shares = self._shares(distances, codes)
        if self._model()["ties"] == "lowest":
            return self.classes_[shares.argmax(axis=1)]
        nearest_of_best = np.take_along_axis(shares, codes, axis=1).argmax(axis=1)
        return self.classes_[codes[np.arange(len(codes)), nearest_of_best]]

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's share of each query's vote, with the classes in the order of `classes_`.

        Args:
            X: The queries, of the shape (m, dimensions).
        """
        distances, rows = self.kneighbors(X)
        return self._shares(distances, self._codes[rows])

    def _model(self) -> dict[str, Any]:
        return super()._model() | {"ties": checks.choice("ties", self.ties, TIES)}

    def _vote(self, distances: Floats, codes: Ints) -> voting.Count:
        model = self._model()
        return voting.vote(distances, codes, model["weights"], model["ties"])

    def _shares(self, distances: Floats, codes: Ints) -> Floats:
        if not callable(self.weights):
            return dense_shares(*self._vote(distances, codes)[2:], len(self.classes_))
        shares = np.zeros((len(codes), len(self.classes_)))
        np.add.at(shares, (np.arange(len(codes))[:, None], codes), self._shares_by_function(distances))
        return shares


class KNeighborsRegressor(MultiOutputMixin, RegressorMixin, _Predictor):
    """A scikit-learn regressor that takes the mean of the nearest neighbours' targets.

    Its arguments are those of `KNeighborsClassifier`, without `ties`. A saved index holds the column `target`, or
    `target_1`, `target_2` and so on.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = DEFAULT_LEAF_SIZE,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Build the index, and return the estimator.

        Args:
            X: The points, of the shape (n, dimensions).
            y: Each point's target, or a row of several targets.
        """
        points, targets = validate_data(self, X, y, multi_output=True, y_numeric=True)
        self._targets = checks.numbers(targets, "targets").astype(np.float64)
        several = self._targets.ndim == 2
        columns = {f"target_{n}": column for n, column in enumerate(self._targets.T, 1)} if several else None
        self._build(points, columns=columns or {"target": self._targets})
        return self

    def predict(self, X: Any) -> Floats:
        """Return the mean target of each query's neighbours.

        Args:
            X: The queries, of the shape (m, dimensions).
        """
        distances, rows = self.kneighbors(X)
        if callable(self.weights):
            return np.einsum("qk,qk...->q...", self._shares_by_function(distances), self._targets[rows])
        columns, weights = np.atleast_2d(self._targets.T), self._model()["weights"]
        means = np.column_stack([voting.mean(distances, column[rows.ravel()], None, weights) for column in columns])
        return means.reshape(len(rows), *self._targets.shape[1:])
