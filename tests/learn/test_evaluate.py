from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import brute
import kdstore
from kdstore.errors import DataError, LimitError, UsageError
from kdstore.learn import folds
from kdstore.learn.evaluate import evaluate

LINE = [[0.0], [10.0], [20.0]]


def test_scores_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    points, tests = random.random((300, 3)), random.random((200, 3))
    labels, truth = random.choice(list("abcd"), 300, p=[0.4, 0.4, 0.19, 0.01]), random.choice(list("abde"), 200)
    index = kdstore.build(points, labels=labels)
    predicted = index.classify(tests, 7, weights="distance", p=1).labels.astype(str)
    result = evaluate(index, tests, truth, k=7, weights="distance", p=1)
    precision, recall, _, support = metrics.precision_recall_fscore_support(truth, predicted, zero_division=np.nan)
    assert result.classes == list("abcde")
    assert result.accuracy == metrics.accuracy_score(truth, predicted)
    np.testing.assert_array_equal(result.confusion, metrics.confusion_matrix(truth, predicted))
    np.testing.assert_array_equal([result.precision, result.recall, result.support], [precision, recall, support])
    wrong = Counter((true, taken) for true, taken in zip(truth, predicted, strict=True) if true != taken)
    assert result.mistakes == sorted(((*pair, count) for pair, count in wrong.items()), key=lambda m: (-m[2], m))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("k", [1, 4, 10**12])
def test_leave_one_out_drops_the_point_by_row_among_duplicates(k, weights, monkeypatch):
    monkeypatch.setattr(folds, "BATCH_NEIGHBOURS", 200)
    random = np.random.default_rng(1)
    points, labels = random.integers(0, 4, (120, 2)), random.integers(0, 3, 120)
    distances, rows = brute.nearest(points, points, min(k, 119), keep=~np.eye(120, dtype=bool))
    predicted = brute.shares(distances, labels[rows], 3, weights).argmax(axis=1)
    result = evaluate(kdstore.build(points, labels=labels), k=k, weights=weights)
    np.testing.assert_array_equal(result.confusion, metrics.confusion_matrix(labels, predicted))


@pytest.mark.parametrize(("scale", "correct"), [(None, 137), ("standard", 170)])
def test_wine_by_leave_one_out(data, scale, correct):
    result = evaluate(kdstore.build(data / "wine.data", label=1, scale=scale), k=1)
    assert (result.correct, result.total) == (correct, 178)


@pytest.mark.parametrize(
    ("stored", "given", "classes", "correct"),
    [
        ([1, 2, 10], ["1", "2", "10"], [1, 2, 10], 3),
        ([1, 2, 10], [1.0, 2.0, 10.0], [1, 2, 10], 3),
        ([1, 2, 10], ["1", "2.0", "cat"], [1, 2, 10, "cat"], 2),
        ([1, 2, 10], [1.0, 2.5, 10.0], [1, 2, 10, 2.5], 2),
        (["1", "2", "x"], [1, 2, 3], ["1", "2", "x", "3"], 2),
        (["1", "2", "x"], [1.0, 2.0, 3.0], ["1", "2", "x", "3"], 2),
        (["007", "7", "NA"], ["7", "7", "NA"], ["007", "7", "NA"], 2),
        ([2**53, 2**53 + 1, 0], [2**53 + 1, 2**53 + 1, 0], [0, 2**53, 2**53 + 1], 2),
        ([False, True, True], ["false", "True", "0"], [False, True], 2),
    ],
)
@pytest.mark.parametrize("form", ["array", "csv", "frame"])
def test_labels_are_compared_in_the_type_of_the_index(stored, given, classes, correct, form, tmp_path):
    index = kdstore.build(LINE, labels=stored)
    frame = pd.DataFrame({"x": np.ravel(LINE), "label": given})
    if form == "csv":
        if isinstance(given[0], float) and isinstance(stored[0], str):
            frame["label"] = [1, 2, 3]  # in a text file, 1.0 is other text than 1
        frame.to_csv(tmp_path / "test.csv", index=False)
    result = evaluate(index, *{"array": (LINE, given), "csv": (tmp_path / "test.csv",), "frame": (frame,)}[form], k=1)
    assert (result.classes, result.correct, result.total) == (classes, correct, 3)


def test_no_voter_is_wrong_and_no_label_is_not_scored():
    index = kdstore.build(LINE, labels=[0, 1, 1])
    result = evaluate(index, [[0], [5], [10], [20]], [0, 0, None, 1], k=1, max_distance=1)
    assert (result.correct, result.total, result.unanswered, result.unlabelled) == (2, 3, 1, 1)
    assert result.mistakes == [(0, None, 1)]
    assert (result.recall.tolist(), result.precision.tolist()) == ([0.5, 1], [1, 1])


def test_skipped_rows_are_no_points(tmp_path):
    (tmp_path / "train.csv").write_text("x,label\n0,a\n?,b\n1,a\n5,\n9,b\n10,b\n")
    result = evaluate(kdstore.build(tmp_path / "train.csv", skip_bad_rows=True), k=1)
    assert (result.correct, result.total, result.unlabelled) == (4, 4, 1)


def test_many_classes_make_no_dense_matrix():
    count = 200_000
    points = np.arange(count) // 2 * 10 + np.arange(count) % 2
    labels = np.arange(count) // 2
    labels[0] = 7
    result = evaluate(kdstore.build(points, labels=labels), k=1)
    assert (len(result.classes), result.correct, result.mistakes) == (count // 2, count - 2, [(0, 7, 1), (7, 0, 1)])
    with pytest.raises(LimitError, match="mistakes"):
        _ = result.confusion


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((), {"k": 0}, UsageError, "at least 1"),
        ((), {"p": 0.5}, UsageError, "from 1"),
        ((), {"weights": "heavy"}, UsageError, "uniform, distance"),
        ((), {"label": "y"}, UsageError, "test file"),
        ((LINE,), {}, UsageError, "labels"),
        ((None, [1, 2, 3]), {}, UsageError, "test points"),
        ((LINE, [1, 2]), {}, DataError, "2 labels for 3"),
        ((LINE, [None] * 3), {}, DataError, "nothing to score"),
        ((LINE, list("xyz")), {}, DataError, "label="),
    ],
)
def test_bad_input_names_the_fix(arguments, options, error, message):
    with pytest.raises(error, match=message):
        evaluate(kdstore.build(LINE, labels=[1, 2, 3]), *arguments, **options)
