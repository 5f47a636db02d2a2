"""The estimators that only search give scikit-learn's results, also inside other algorithms."""

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from sklearn import neighbors as theirs
from sklearn.cluster import DBSCAN
from sklearn.manifold import Isomap
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import kdstore
import kdstore.sklearn as ours
from kdstore.errors import UsageError

RANDOM = np.random.default_rng(0)
POINTS, QUERIES = RANDOM.uniform((-1.5, -7), (1.5, 7), (300, 2)), RANDOM.uniform((-1.5, -3), (1.5, 3), (40, 2))
OPTIONS = [{}, {"p": 1, "metric_params": None}, {"metric": "haversine"}, {"metric": "cosine", "n_jobs": -1}]


def assert_same_graph(found, expected):
    assert type(found) is type(expected) and found.nnz == expected.nnz
    np.testing.assert_allclose(found.toarray(), expected.toarray(), atol=1e-12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", ["NearestNeighbors", "KNeighborsTransformer", "RadiusNeighborsTransformer"])
def test_passes_check_estimator(name):
    check_estimator(getattr(ours, name)())


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("queries", [QUERIES, None])
def test_searches_agree(options, queries):
    both = [module.NearestNeighbors(radius=0.3, **options).fit(POINTS) for module in (ours, theirs)]
    np.testing.assert_allclose(*(each.kneighbors(queries) for each in both), atol=1e-12)
    for found, expected in zip(*(each.radius_neighbors(queries, sort_results=True) for each in both), strict=True):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), atol=1e-12, strict=True)
    for mode in ("connectivity", "distance"):
        assert_same_graph(*(each.kneighbors_graph(queries, 3, mode) for each in both))
        assert_same_graph(*(each.radius_neighbors_graph(queries, mode=mode) for each in both))


@pytest.mark.parametrize("options", OPTIONS[:3])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_graphs_agree(options, mode):
    for name, size in (("kneighbors_graph", 4), ("radius_neighbors_graph", 0.3)):
        for include_self in (True, False, "auto"):
            expected = getattr(theirs, name)(POINTS, size, mode=mode, include_self=include_self, **options)
            for given in (POINTS, ours.NearestNeighbors(**options).fit(POINTS)):
                assert_same_graph(
                    getattr(ours, name)(given, size, mode=mode, include_self=include_self, **options), expected
                )
    for name in ("KNeighborsTransformer", "RadiusNeighborsTransformer"):
        assert_same_graph(
            *(getattr(module, name)(mode=mode, **options).fit_transform(POINTS) for module in (ours, theirs))
        )


def test_other_algorithms_give_their_own_results():
    graph = ours.NearestNeighbors(radius=0.4).fit(POINTS).radius_neighbors_graph(POINTS, mode="distance")
    clusters = DBSCAN(0.4).fit_predict(POINTS)
    assert np.array_equal(DBSCAN(0.4, metric="precomputed").fit_predict(graph), clusters) and clusters.max() > 1

    chain = make_pipeline(ours.KNeighborsTransformer(n_neighbors=12), Isomap(n_neighbors=12, metric="precomputed"))
    np.testing.assert_allclose(chain.fit_transform(POINTS), Isomap(n_neighbors=12).fit_transform(POINTS), atol=1e-8)

    chain = make_pipeline(ours.KNeighborsTransformer(n_neighbors=20), theirs.LocalOutlierFactor(metric="precomputed"))
    expected = theirs.LocalOutlierFactor().fit(POINTS).negative_outlier_factor_
    np.testing.assert_allclose(chain.fit(POINTS)[-1].negative_outlier_factor_, expected)

    labels = np.arange(300) % 7 == 0
    found, expected = (
        SMOTE(k_neighbors=k, random_state=0).fit_resample(POINTS, labels)[0]
        for k in (ours.NearestNeighbors(n_neighbors=6), 5)
    )
    assert np.array_equal(found, expected)


def test_haversine_takes_radians_and_saves_a_geo_index(tmp_path):
    model = ours.NearestNeighbors(metric="haversine").fit(POINTS)
    model.save(tmp_path / "x.h5")
    assert np.array_equal(
        kdstore.open(tmp_path / "x.h5").query(np.degrees(QUERIES), 5)[1], model.kneighbors(QUERIES)[1]
    )
    with pytest.raises(UsageError, match="in radians"):
        model.fit(np.degrees(POINTS))


@pytest.mark.parametrize(("name", "p"), [("euclidean", 2), ("manhattan", 1), ("cityblock", 1), ("chebyshev", np.inf)])
def test_a_build_takes_the_same_names(run, name, p):
    np.save("x.npy", POINTS)
    run(f"build x.npy -o x.h5 --metric {name} --threads -1")
    assert (
        kdstore.open("x.h5").version
        == kdstore.build(POINTS, metric=name, threads=-1).version
        == kdstore.build(POINTS, p=p).version
    )
    with pytest.raises(UsageError, match="leave p out"):
        kdstore.build(POINTS, metric=name, p=3)


def test_a_build_never_takes_radians_for_degrees(run):
    assert kdstore.build(QUERIES * 50, metric="haversine").info.metric == "geo"
    with pytest.raises(UsageError, match="may be radians"):
        kdstore.build(QUERIES, metric="haversine")
    np.save("x.npy", QUERIES)
    assert "--angle-unit" in run("build x.npy -o x.h5 --metric haversine", 2).stderr
    assert "converted from radians" in run("build x.npy -o x.h5 --metric haversine --angle-unit radians").stderr
