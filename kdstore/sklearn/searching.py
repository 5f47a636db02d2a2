"""What all the estimators share: the fitted index, and scikit-learn's ways to search it."""

import os
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from kdstore.base.arrays import Array, Floats, Ints
from kdstore.base.limits import MAX_STORED_K
from kdstore.base.text import fold
from kdstore.building.arrays import ArraySource, WithCells
from kdstore.building.pipeline import build_store
from kdstore.building.recipe import Recipe
from kdstore.errors import UsageError
from kdstore.interface import checks
from kdstore.interface.results import Hits
from kdstore.interface.scan import scan
from kdstore.search.single import TreeIndex
from kdstore.spaces.metrics import EARTH_RADIUS, HAVERSINE, METRIC_NAMES, MINKOWSKI, metric_and_p
from kdstore.storage.sink import save
from kdstore.storage.store import Store

_ALGORITHMS = {"auto": "auto", "kd_tree": "tree", "ball_tree": "tree", "brute": "brute"}
_MODES = ("connectivity", "distance")


class Fitted(BaseEstimator):
    """A subclass has the parameters `algorithm`, `leaf_size`, `metric`, `p`, `metric_params`, `n_jobs` and `scale`."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted index, for `kdstore serve` and `kdstore.open`. It answers as the estimator does.

        Args:
            path: Where to write it.
        """
        check_is_fitted(self, "index_")
        if callable(getattr(self, "weights", None)):
            raise UsageError("an index cannot store a function as its weights; set them to 'uniform' or 'distance'")
        store = self.index_.store
        info = replace(store.header.info, **self._model())  # they may have been set since the fit
        save(Store(replace(store.header, info=info), store.arrays), path)

    def fitted_points(self) -> Floats:
        """As they were given, to within rounding for the haversine metric."""
        points = self._own_points()
        return np.radians(points) if self.effective_metric_ == HAVERSINE else points

    def _keep(self, parameters: dict[str, Any]) -> None:
        """scikit-learn reads a constructor's signature, and expects each parameter unchanged under its name."""
        for name in parameters.keys() - {"self"}:
            setattr(self, name, parameters[name])

    def _own_points(self) -> Floats:
        return np.concatenate([batch.points for batch in scan(self.index_)])

    def _build(self, points: Array, labels: Array | None = None, columns: dict[str, Array] | None = None) -> None:
        self._algorithm()
        name, given = checks.choice("metric", self.metric, METRIC_NAMES), dict(self.metric_params or {})
        p = given.pop("p", self.p)
        if given:
            raise UsageError(f"metric_params takes only p, not {', '.join(map(repr, given))}")
        self.effective_metric_, self.effective_metric_params_ = name, dict(self.metric_params or {})
        self._unit = EARTH_RADIUS if name == HAVERSINE else 1.0  # of the index's distances, in the caller's
        metric, p = metric_and_p(name, p if name == MINKOWSKI.name else None)
        source = ArraySource(self._in_index_terms(points), metric)
        names = tuple(getattr(self, "feature_names_in_", ()))
        if names and len(taken := set(map(fold, names))) == len(names):
            source.coords, source.layout, source.named = names, names, True
            while columns and taken & columns.keys():
                columns = {f"{name}_": values for name, values in columns.items()}
        source.classes_as_text = labels is not None and labels.dtype.kind in "OUS"  # scikit-learn puts "10" before "9"
        recipe = Recipe.checked(
            source,
            checks.threads(self.n_jobs, "n_jobs"),
            p=p,
            scale=self.scale,
            leaf_size=self.leaf_size,
            **self._model(),
        )
        self.index_ = TreeIndex(build_store(WithCells(source, labels, columns), recipe))
        self.n_samples_fit_ = len(points)

    def _model(self) -> dict[str, Any]:
        """The defaults that the index is to have."""
        return {}

    def _queries(self, X: Any) -> Array | None:
        check_is_fitted(self, "index_")
        return None if X is None else self._in_index_terms(validate_data(self, X, reset=False))

    def _in_index_terms(self, points: Array) -> Array:
        if self.effective_metric_ != HAVERSINE:
            return points
        if points.shape[1] != 2 or (np.abs(points[:, 0]) > np.float32(np.pi / 2)).any():
            raise UsageError("the haversine metric takes a latitude and then a longitude, in radians")
        latitudes, longitudes = np.degrees(points, dtype=np.float64).T
        return np.column_stack([latitudes.clip(-90, 90), np.fmod(longitudes, 360)])

    def _in_own_unit(self, distances: Floats) -> Floats:
        return distances if self._unit == 1 else distances / self._unit

    def _algorithm(self) -> str:
        return _ALGORITHMS[checks.choice("algorithm", self.algorithm, _ALGORITHMS)]

    def _graph(self, offsets: Ints, rows: Ints, distances: Floats, mode: str) -> Any:
        values = distances if checks.choice("mode", mode, _MODES) == "distance" else np.ones(len(rows))
        form = scipy.sparse.csr_array if get_config().get("sparse_interface") == "sparray" else scipy.sparse.csr_matrix
        return form((values, rows, offsets), shape=(len(offsets) - 1, self.n_samples_fit_))


class WithNeighbors(Fitted):
    """A subclass also has the parameter `n_neighbors`."""

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Return the distances and the rows of each query's nearest neighbours.

        Args:
            X: The queries. Without them, each fitted point is a query, with itself left out.
            n_neighbors: The number of neighbours, in place of the estimator's own.
            return_distance: If false, only the rows are returned.
        """
        points = self._queries(X)
        k = checks.whole_number("n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors)
        if k > (most := self.n_samples_fit_ - (X is None)):
            raise UsageError(f"n_neighbors = {k}, but n_samples = {most} can be neighbours; lower n_neighbors")
        if points is None:
            distances, rows = self.index_.neighbors(k, threads=self.n_jobs)
        else:
            distances, rows = self.index_.query(points, k, algorithm=self._algorithm(), threads=self.n_jobs)
        return (self._in_own_unit(distances), rows) if return_distance else rows

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """Return a sparse matrix with a row for each query, and an entry in the column of each of its neighbours.

        Args:
            X: The queries, as for `kneighbors`.
            n_neighbors: The number of neighbours, in place of the estimator's own.
            mode: With `"connectivity"` an entry is 1, and with `"distance"` it is the distance.
        """
        distances, rows = self.kneighbors(X, n_neighbors)
        return self._graph(np.arange(0, rows.size + 1, rows.shape[1]), rows.ravel(), distances.ravel(), mode)

    def _model(self) -> dict[str, Any]:
        return {"k": min(checks.whole_number("n_neighbors", self.n_neighbors), MAX_STORED_K)}


class WithRadius(Fitted):
    """A subclass also has the parameter `radius`."""

    def radius_neighbors(
        self, X: Any = None, radius: Any = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """Return the distances and the rows of the points within a radius, each as an array of arrays.

        Args:
            X: The queries. Without them, each fitted point is a query, with itself left out.
            radius: One radius, or one for each query, in place of the estimator's own. It is inclusive.
            return_distance: If false, only the rows are returned.
            sort_results: It changes nothing, because the nearest always come first.
        """
        hits = self._within(X, radius)
        spans = list(pairwise(hits.offsets.tolist()))

        def by_query(values: Array) -> Array:
            return np.fromiter((values[start:stop] for start, stop in spans), object, len(spans))

        return (by_query(hits.distances), by_query(hits.rows)) if return_distance else by_query(hits.rows)

    def radius_neighbors_graph(
        self, X: Any = None, radius: Any = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Any:
        """Return a sparse matrix with a row for each query, and an entry in the column of each point within a radius.

        Args:
            X: The queries, as for `radius_neighbors`.
            radius: The radius, in place of the estimator's own.
            mode: With `"connectivity"` an entry is 1, and with `"distance"` it is the distance.
            sort_results: It changes nothing, because the nearest always come first.
        """
        hits = self._within(X, radius)
        return self._graph(hits.offsets, hits.rows, hits.distances, mode)

    def _within(self, X: Any, radius: Any) -> Hits:
        points = self._queries(X)
        if points is None:
            points = self._own_points()
        radii = checks.radii(self.radius if radius is None else radius, len(points), MINKOWSKI.name)
        hits = self.index_.radius(points, radii * self._unit, threads=self.n_jobs)
        if X is None:  # each point has found itself, once
            others = hits.rows != np.repeat(np.arange(len(points)), np.diff(hits.offsets))
            hits = Hits(hits.offsets - np.arange(len(points) + 1), hits.rows[others], hits.distances[others])
        return Hits(hits.offsets, hits.rows, self._in_own_unit(hits.distances))
