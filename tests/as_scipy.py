"""A pytest plugin that puts kdstore's trees in the place of SciPy's, before SciPy's own tests import them."""

import scipy.spatial

import kdstore.scipy

scipy.spatial.KDTree, scipy.spatial.cKDTree = kdstore.scipy.KDTree, kdstore.scipy.cKDTree
