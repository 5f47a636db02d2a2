"""scikit-learn estimators that search with kdstore."""

import math
import os
from dataclasses import replace
from typing import Any, Self

import numpy as np

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.limits import DEFAULT_LEAF_SIZE, MAX_STORED_K, TIES, WEIGHTS
from kdstore.base.machine import usable_cores
from kdstore.base.text import fold
from kdstore.building.arrays import ArraySource, WithCells
from kdstore.building.pipeline import build_store
from kdstore.building.recipe import Recipe
from kdstore.errors import UsageError, import_extra
from kdstore.interface import checks
from kdstore.interface.results import dense_shares
from kdstore.search import voting
from kdstore.search.single import TreeIndex
from kdstore.spaces.metrics import METRICS, MINKOWSKI
from kdstore.storage.sink import save
from kdstore.storage.store import Store

import_extra("sklearn", "sklearn", "kdstore.sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor"]

_NAMED_P = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1, "chebyshev": math.inf}
_ALGORITHMS = {"auto": "auto", "kd_tree": "tree", "ball_tree": "tree", "brute": "brute"}


class _Neighbors(BaseEstimator):
    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        algorithm: str = "auto",
        leaf_size: int = DEFAULT_LEAF_SIZE,
        p: float = 2,
        metric: str = MINKOWSKI.name,
        n_jobs: int | None = None,
        scale: str | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.n_jobs = n_jobs
        self.scale = scale

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Return the distances and the rows of each query's nearest neighbours.

        Args:
            X: The queries. Without them, each fitted point is a query, with itself left out.
            n_neighbors: The number of neighbours, in place of the estimator's own.
            return_distance: If false, only the rows are returned.
        """
        check_is_fitted(self, "index_")
        k = checks.whole_number("n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors)
        points = None if X is None else validate_data(self, X, reset=False)
        if k > (most := self.n_samples_fit_ - (X is None)):
            raise UsageError(f"n_neighbors = {k}, but n_samples = {most} can be neighbours; lower n_neighbors")
        if points is None:
            found = self.index_.neighbors(k, threads=self._threads())
        else:
            found = self.index_.query(points, k, algorithm=self._algorithm(), threads=self._threads())
        return found if return_distance else found[1]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted index, for `kdstore serve` and `kdstore.open`. It answers as the estimator predicts.

        Args:
            path: Where to write it.
        """
        check_is_fitted(self, "index_")
        store = self.index_.store
        info = replace(store.header.info, **self._model())  # they may have been set since the fit
        save(Store(replace(store.header, info=info), store.arrays), path)

    def _build(self, points: Array, labels: Array | None = None, columns: dict[str, Array] | None = None) -> None:
        self._algorithm()
        metric = checks.choice("metric", self.metric, [*METRICS, *_NAMED_P])
        source = ArraySource(points, metric if metric in METRICS else None)
        names = tuple(getattr(self, "feature_names_in_", ()))
        if names and len(taken := set(map(fold, names))) == len(names):
            source.coords, source.layout, source.named = names, names, True
            while columns and taken & columns.keys():
                columns = {f"{name}_": values for name, values in columns.items()}
        p = self.p if metric == MINKOWSKI.name else _NAMED_P.get(metric, 2)
        source.classes_as_text = labels is not None and labels.dtype.kind in "OUS"  # scikit-learn puts "10" before "9"
        recipe = Recipe.checked(
            source, self._threads(), p=p, scale=self.scale, leaf_size=self.leaf_size, **self._model()
        )
        self.index_ = TreeIndex(build_store(WithCells(source, labels, columns), recipe))
        self.n_samples_fit_ = len(points)

    def _model(self) -> dict[str, Any]:
        k = checks.whole_number("n_neighbors", self.n_neighbors)
        ties = checks.choice("ties", getattr(self, "ties", "lowest"), TIES)
        return {"k": min(k, MAX_STORED_K), "weights": self._weights(), "ties": ties}

    def _weights(self) -> str:
        return "uniform" if self.weights is None else checks.choice("weights", self.weights, WEIGHTS)

    def _algorithm(self) -> str:
        return _ALGORITHMS[checks.choice("algorithm", self.algorithm, list(_ALGORITHMS))]

    def _threads(self) -> int | None:
        """-1 is every core, and -2 all but one."""
        if isinstance(self.n_jobs, int) and self.n_jobs < 0:
            return max(1, usable_cores() + 1 + self.n_jobs)
        return None if self.n_jobs is None else checks.whole_number("n_jobs", self.n_jobs)


class KNeighborsClassifier(ClassifierMixin, _Neighbors):
    """A scikit-learn classifier that takes the vote of the nearest neighbours.

    Args:
        n_neighbors: The number of neighbours.
        weights: `"uniform"`, or `"distance"` to weigh each neighbour by 1 / distance.
        algorithm: `"auto"`, `"kd_tree"` or `"brute"`, which all give the same answer. `"ball_tree"` means `"kd_tree"`.
        leaf_size: The number of points in a leaf of the tree.
        p: The power of the `"minkowski"` metric.
        metric: `"minkowski"`, `"euclidean"`, `"manhattan"`, `"chebyshev"`, `"cosine"`, `"geo"` or `"sky"`.
        n_jobs: The most threads to use. Unlike in scikit-learn, `None` means every core.
        scale: `"standard"` or `"minmax"`. It is stored with the index, so a saved one applies it too.
        ties: `"lowest"` gives a tied vote to the lowest class, and `"nearest"` to the class of the nearest neighbour.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        algorithm: str = "auto",
        leaf_size: int = DEFAULT_LEAF_SIZE,
        p: float = 2,
        metric: str = MINKOWSKI.name,
        n_jobs: int | None = None,
        scale: str | None = None,
        ties: str = "lowest",
    ) -> None:
        shared: dict[str, Any] = {"leaf_size": leaf_size, "p": p, "metric": metric, "n_jobs": n_jobs, "scale": scale}
        super().__init__(n_neighbors, weights=weights, algorithm=algorithm, **shared)
        self.ties = ties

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
        winners, *_ = self._vote(X)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's share of each query's vote, with the classes in the order of `classes_`.

        Args:
            X: The queries, of the shape (m, dimensions).
        """
        _, _, offsets, voted, shares = self._vote(X)
        return dense_shares(offsets, voted, shares, len(self.classes_))

    def _vote(self, X: Any) -> voting.Count:
        distances, rows = self.kneighbors(X)
        return voting.vote(distances, self._codes[rows], self._weights(), checks.choice("ties", self.ties, TIES))


class KNeighborsRegressor(MultiOutputMixin, RegressorMixin, _Neighbors):
    """A scikit-learn regressor that takes the mean of the nearest neighbours' targets.

    Its arguments are those of `KNeighborsClassifier`, without `ties`. A saved index holds the column `target`, or
    `target_1`, `target_2` and so on.
    """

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
        columns = np.atleast_2d(self._targets.T)
        means = np.column_stack(
            [voting.mean(distances, column[rows.ravel()], None, self._weights()) for column in columns]
        )
        return means.reshape(len(rows), *self._targets.shape[1:])
