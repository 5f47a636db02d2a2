import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier

import brute
import kdstore
from kdstore.errors import DataError, LimitError, UsageError
from kdstore.learn import folds
from kdstore.learn.evaluate import evaluate
from kdstore.learn.folds import assign_folds
from kdstore.learn.tune import tune


def blobs(count):
    random = np.random.default_rng(0)
    labels = random.integers(0, 3, count)
    return random.normal(size=(count, 3)) + labels[:, None], labels


@pytest.mark.parametrize("split", [{}, {"folds": 2}, {"folds": 5}, {"holdout": 0.25}, {"holdout": 0.9}])
def test_every_score_equals_brute_force_on_tied_distances(split, monkeypatch):
    monkeypatch.setattr(folds, "BATCH_NEIGHBOURS", 1000)
    points, labels = blobs(200)
    points = points.round()
    fold = assign_folds(labels, split.get("folds"), split.get("holdout"), 3) if split else np.arange(200)
    tuning = tune(kdstore.build(points, labels=labels), 6, p=[1, 2, np.inf], seed=3, **split)
    assert (len(tuning.scores), tuning.total) == (36, (fold >= 0).sum())
    for score in tuning.scores:
        distances, rows = brute.nearest(points, points, score.k, score.p, keep=fold[:, None] != fold)
        predicted = brute.shares(distances, labels[rows], 3, score.weights).argmax(axis=1)
        assert score.correct == (predicted == labels)[fold >= 0].sum(), score


def test_scores_equal_grid_search():
    points, labels = blobs(250)
    grid = {"n_neighbors": range(1, 6), "weights": ["uniform", "distance"]}
    splits = PredefinedSplit(assign_folds(labels, 5, None, 0))
    search = GridSearchCV(KNeighborsClassifier(), grid, cv=splits).fit(points, labels)
    tuning = tune(kdstore.build(points, labels=labels), 5, folds=5)
    ours = sorted(tuning.scores, key=lambda score: score.k)
    np.testing.assert_allclose([score.accuracy for score in ours], search.cv_results_["mean_test_score"])
    assert tuning.best.accuracy == pytest.approx(search.best_score_)


def test_agrees_with_evaluate_where_labels_are_missing():
    points, labels = blobs(100)
    index = kdstore.build(points, labels=np.where(np.arange(100) % 3, labels, None), p=1, scale="minmax")
    for score in tune(index, 4, ties="nearest").scores:
        assert score.accuracy == evaluate(index, k=score.k, weights=score.weights, ties="nearest").accuracy


def test_a_shard_set_scores_as_one_tree_does(tmp_path):
    points, labels = blobs(300)
    whole, shards = kdstore.build(points, labels=labels), kdstore.build(points, tmp_path / "s", labels=labels, shards=3)
    assert tune(shards, 5, folds=3) == tune(whole, 5, folds=3)
    assert evaluate(shards).mistakes == evaluate(whole).mistakes


def test_folds_follow_the_seed_and_spread_each_class():
    codes = np.repeat([0, 1, -1, 2], [50, 10, 7, 5])
    first, again, other = (assign_folds(codes, 5, None, seed) for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()
    assert [np.bincount(codes[first == fold]).tolist() for fold in range(5)] == [[10, 2, 1]] * 5
    assert np.bincount(codes[assign_folds(codes, None, 0.2, 0) == 0]).tolist() == [10, 2, 1]


def test_k_stops_at_the_neighbours_there_are_and_the_smallest_wins_a_draw():
    index = kdstore.build([0, 1, 2, 10, 11, 12], labels=list("aaabbb"))
    assert tune(index, 10**9).scores[-1].k == 5
    assert tune(index, folds=3).scores[-1].k == 4
    assert tune(index).best == (1, 2, "uniform", 1, 6)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"max_k": 0}, UsageError, "at least 1"),
        ({"max_k": 1001}, LimitError, "up to 1,000"),
        ({"p": [2, 0.5]}, UsageError, "from 1"),
        ({"p": []}, UsageError, "at least one"),
        ({"weights": ["uniform", "heavy"]}, UsageError, "uniform, distance"),
        ({"folds": 1}, UsageError, "at least 2"),
        ({"folds": 1101}, UsageError, "lower folds"),
        ({"holdout": 20}, UsageError, "such as 0.2"),
        ({"holdout": 0.2, "folds": 2}, UsageError, "only one"),
    ],
)
def test_bad_input_names_the_fix(options, error, message):
    points, labels = blobs(1100)
    with pytest.raises(error, match=message):
        tune(kdstore.build(points, labels=labels), **options)


def test_needs_labels_and_two_points():
    with pytest.raises(UsageError, match=r"`column=`.*`label=`"):
        tune(kdstore.build([1, 2]))
    with pytest.raises(DataError, match="one point"):
        tune(kdstore.build([1], labels=["a"]))
