import numpy as np
import pandas as pd
import pytest
from sklearn import neighbors
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import kdstore
from kdstore.sklearn import KNeighborsClassifier, KNeighborsRegressor

random = np.random.default_rng(0)
POINTS, QUERIES = random.normal(size=(300, 4)) * [1, 2, 5, 30], random.normal(size=(100, 4)) * [1, 2, 5, 30]
LABELS, TARGETS = random.choice(["9", "10", "200"], 300), random.normal(size=(300, 2))

OPTIONS = [
    {},
    {"n_neighbors": 4, "p": 1, "n_jobs": -1},
    {"weights": "distance", "p": 3, "leaf_size": 3},
    {"metric": "chebyshev", "algorithm": "brute"},
    {"metric": "cosine", "weights": "distance"},
    {"weights": lambda distances: np.exp(-distances), "metric_params": None},
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [KNeighborsClassifier, KNeighborsRegressor])
def test_passes_check_estimator(estimator):
    check_estimator(estimator())


@pytest.mark.parametrize("options", OPTIONS)
def test_classifier_agrees(options):
    ours = KNeighborsClassifier(**options).fit(POINTS, LABELS)
    theirs = neighbors.KNeighborsClassifier(**options).fit(POINTS, LABELS)
    for queries in (QUERIES, None):
        np.testing.assert_array_equal(ours.predict(queries), theirs.predict(queries), strict=True)
        np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
        np.testing.assert_allclose(ours.kneighbors(queries, 3), theirs.kneighbors(queries, 3))
    assert ours.score(QUERIES, LABELS[:100]) == theirs.score(QUERIES, LABELS[:100])


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("targets", [TARGETS[:, 0], TARGETS[:, :1], TARGETS])
def test_regressor_agrees(options, targets):
    ours, theirs = (
        make(**options).fit(POINTS, targets) for make in (KNeighborsRegressor, neighbors.KNeighborsRegressor)
    )
    np.testing.assert_allclose(ours.predict(QUERIES), theirs.predict(QUERIES), strict=True)


def test_grid_search_over_a_pipeline_agrees():
    def scores(estimator):
        grid = {"kneighborsclassifier__n_neighbors": [1, 6], "kneighborsclassifier__p": [1, 2]}
        search = GridSearchCV(make_pipeline(StandardScaler(), estimator), grid, cv=3, error_score="raise")
        return search.fit(POINTS, LABELS).cv_results_["mean_test_score"].tolist()

    assert scores(KNeighborsClassifier()) == scores(neighbors.KNeighborsClassifier())


def test_a_saved_index_keeps_scaling_names_and_answers(tmp_path):
    train, queries = (pd.DataFrame(values, columns=["lat", "lon", "c", "d"]) for values in (POINTS, QUERIES))
    classifier = KNeighborsClassifier(scale="standard", p=1, ties="nearest").fit(train, LABELS)
    regressor = KNeighborsRegressor(scale="standard").fit(train, TARGETS[:, 0])
    classifier.save(tmp_path / "c.h5")
    regressor.save(tmp_path / "r.h5")
    reordered = queries.iloc[:, ::-1]
    voted = kdstore.open(tmp_path / "c.h5").classify(reordered, ties="nearest").labels
    assert voted.tolist() == classifier.predict(queries).tolist()
    piped = make_pipeline(StandardScaler(), neighbors.KNeighborsRegressor()).fit(train, TARGETS[:, 0])
    np.testing.assert_allclose(kdstore.open(tmp_path / "r.h5").regress(reordered, "target"), piped.predict(queries))


def test_a_feature_may_be_named_target():
    fitted = KNeighborsRegressor().fit(pd.DataFrame(POINTS[:, :2], columns=["Target", "b"]), TARGETS[:, 0])
    assert list(fitted.index_.info.kinds) == ["Target", "b", "target_"]


@pytest.mark.parametrize("name", ["n_neighbors", "weights", "algorithm", "leaf_size", "p", "metric", "n_jobs", "ties"])
def test_fit_refuses_a_bad_parameter(name):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        KNeighborsClassifier(**{name: 0}).fit(POINTS, LABELS)


def test_too_few_points_is_an_error():
    with pytest.raises(ValueError, match="lower n_neighbors"):
        KNeighborsClassifier().fit(POINTS[:4], LABELS[:4]).predict(QUERIES)


def test_a_function_as_weights_cannot_be_saved(tmp_path):
    with pytest.raises(kdstore.KdstoreError, match="cannot store a function"):
        KNeighborsClassifier(weights=np.ones_like).fit(POINTS, LABELS).save(tmp_path / "x.h5")


@pytest.mark.parametrize("ties", ["lowest", "nearest"])
def test_a_function_as_weights_breaks_ties_alike(ties):
    models = (KNeighborsClassifier(4, weights=weights, ties=ties) for weights in (np.ones_like, "uniform"))
    assert np.array_equal(*(model.fit(POINTS, LABELS).predict(QUERIES) for model in models))
