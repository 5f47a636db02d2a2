"""scikit-learn's nearest-neighbour estimators, searching with kdstore."""

from kdstore.errors import import_extra

import_extra("sklearn", "sklearn", "kdstore.sklearn")

from kdstore.sklearn.supervised import KNeighborsClassifier, KNeighborsRegressor  # noqa: E402
from kdstore.sklearn.unsupervised import (  # noqa: E402
    KNeighborsTransformer,
    NearestNeighbors,
    RadiusNeighborsTransformer,
    kneighbors_graph,
    radius_neighbors_graph,
)

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "radius_neighbors_graph",
]
