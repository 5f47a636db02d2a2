"""The estimators that only search, and the graphs that other algorithms start from."""

from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import validate_data

from kdstore.base.limits import DEFAULT_LEAF_SIZE
from kdstore.errors import UsageError
from kdstore.sklearn.searching import Fitted, WithNeighbors, WithRadius


class _Unsupervised(Fitted):
    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the index, and return the estimator.

        Args:
            X: The points, of the shape (n, dimensions).
            y: It is ignored.
        """
        self._build(validate_data(self, X))
        return self


class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Unsupervised):
    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_


class NearestNeighbors(WithNeighbors, WithRadius, _Unsupervised):
    """A scikit-learn estimator that finds neighbours.

    Its other arguments are those of `KNeighborsClassifier`.

    Args:
        radius: The radius of `radius_neighbors`.
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = DEFAULT_LEAF_SIZE,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
    ) -> None:
        self._keep(locals())


class KNeighborsTransformer(WithNeighbors, _Transformer):
    """A scikit-learn transformer from points to the sparse graph of their nearest neighbours.

    Its other arguments are those of `KNeighborsClassifier`.

    Args:
        mode: `"distance"` or `"connectivity"`. With distances it finds one more neighbour, as each fitted point is its
            own nearest.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = DEFAULT_LEAF_SIZE,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
    ) -> None:
        self._keep(locals())

    def transform(self, X: Any) -> Any:
        """Return the graph from some points to the fitted ones.

        Args:
            X: The points, of the shape (m, dimensions).
        """
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)


class RadiusNeighborsTransformer(WithRadius, _Transformer):
    """A scikit-learn transformer from points to the sparse graph of those within a radius.

    Its other arguments are those of `KNeighborsClassifier`.

    Args:
        mode: `"distance"` or `"connectivity"`.
        radius: The radius, which is inclusive.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = DEFAULT_LEAF_SIZE,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
    ) -> None:
        self._keep(locals())

    def transform(self, X: Any) -> Any:
        """Return the graph from some points to the fitted ones.

        Args:
            X: The points, of the shape (m, dimensions).
        """
        return self.radius_neighbors_graph(X, mode=self.mode)


def kneighbors_graph(
    X: Any, n_neighbors: int, *, mode: str = "connectivity", include_self: bool | str = False, **options: Any
) -> Any:
    """Return the sparse graph of each point's nearest neighbours.

    Args:
        X: The points, or a fitted `NearestNeighbors`.
        n_neighbors: The number of neighbours.
        mode: `"connectivity"` or `"distance"`.
        include_self: Whether a point is its own first neighbour. `"auto"` means that it is, except with distances.
        **options: Those of `NearestNeighbors`, such as `metric` and `n_jobs`.
    """
    fitted, queries = _fitted(X, include_self, mode, options)
    return fitted.kneighbors_graph(queries, n_neighbors, mode)


def radius_neighbors_graph(
    X: Any, radius: float, *, mode: str = "connectivity", include_self: bool | str = False, **options: Any
) -> Any:
    """Return the sparse graph of the points within a radius of each point.

    Args:
        X: The points, or a fitted `NearestNeighbors`.
        radius: The radius, which is inclusive.
        mode: `"connectivity"` or `"distance"`.
        include_self: As for `kneighbors_graph`.
        **options: Those of `NearestNeighbors`, such as `metric` and `n_jobs`.
    """
    fitted, queries = _fitted(X, include_self, mode, options)
    return fitted.radius_neighbors_graph(queries, radius, mode)


def _fitted(X: Any, include_self: bool | str, mode: str, options: dict[str, Any]) -> tuple[NearestNeighbors, Any]:
    """With the queries that give the graph."""
    with_self = mode == "connectivity" if include_self == "auto" else include_self
    if not isinstance(X, NearestNeighbors):
        return NearestNeighbors(**options).fit(X), X if with_self else None
    for name, value in options.items():
        if name != "n_jobs" and value != getattr(X, name):
            raise UsageError(f"{name} is {value!r}, but the estimator was fitted with {getattr(X, name)!r}")
    return X, X.fitted_points() if with_self else None
