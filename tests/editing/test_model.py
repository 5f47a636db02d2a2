"""An index's k, weighting and rule for ties are the defaults in every interface."""

import json

import numpy as np
import pytest

import kdstore
from kdstore.learn.evaluate import evaluate
from kdstore.sklearn import KNeighborsClassifier, KNeighborsRegressor
from kdstore.v1 import kdstore_pb2 as pb
from kdstore_client import connect
from serving import serve
from web import call

RANDOM = np.random.default_rng(0)
POINTS, QUERIES, LABELS = RANDOM.random((300, 2)), RANDOM.random((200, 2)), RANDOM.integers(8, 12, 300)
PLAIN = kdstore.build(POINTS, labels=LABELS)


@pytest.mark.parametrize("shards", [None, 2])
@pytest.mark.parametrize("model", [{"k": 3, "weights": "distance"}, {"k": 2, "ties": "nearest"}])
def test_stored_defaults(run, shards, model):
    kdstore.build(POINTS, "x", labels=LABELS, shards=shards, **model)
    np.savetxt("queries.csv", QUERIES, delimiter=",")
    labels, usual = PLAIN.classify(QUERIES, **model).labels.tolist(), PLAIN.classify(QUERIES).labels.tolist()
    means = PLAIN.regress(QUERIES, "label", model["k"], weights=model.get("weights")).tolist()
    correct, batch = evaluate(PLAIN, **model).correct, {"coordinates": QUERIES.ravel(), "dimensions": 2}
    assert labels != usual and correct != evaluate(PLAIN).correct
    with serve("x", "--http", 0) as server:
        for index, target in ((kdstore.open("x"), "x"), (connect(server.url), server.url)):
            assert index.classify(QUERIES).labels.tolist() == labels
            assert index.classify(QUERIES, 5, weights="uniform", ties="lowest").labels.tolist() == usual
            assert (index.regress(QUERIES, "label").tolist(), evaluate(index).correct) == (means, correct)
            assert [int(row["label"]) for row in run(f"classify {target} queries.csv").rows] == labels
            assert [float(row["value"]) for row in run(f"regress {target} queries.csv").rows] == means
            report = json.loads(run(f"evaluate {target} --format json").stdout)
            assert report["correct"] == correct and report.items() >= model.items()
            assert index.query(QUERIES)[1].shape == (200, 1)
        assert server.stub.Classify(pb.ClassifyRequest(**batch)).votes.labels == list(map(str, labels))
        assert server.stub.Regress(pb.RegressRequest(column="label", **batch)).means == means
        assert [record["label"] for record in call(server, "/v1/x/classify", QUERIES.tolist()).json] == labels
        assert [record["value"] for record in call(server, "/v1/x/regress", QUERIES.tolist()).json] == means


@pytest.mark.parametrize("shards", [None, 2])
def test_tune_saves_its_best(run, shards):
    kdstore.build(POINTS, "x", labels=LABELS, shards=shards, k=9)
    best = json.loads(run("tune x -p 1,inf --ties nearest --save --format json").stdout)["best"]
    model = {"k": best["k"], "p": float(best["p"]), "weights": best["weights"], "ties": "nearest"}
    assert kdstore.open("x").version == kdstore.build(POINTS, "y", labels=LABELS, shards=shards, **model).version
    assert evaluate(kdstore.open("x")).correct == best["correct"]
    assert "give its path" in run("tune grpc://127.0.0.1:1 --save", 2).stderr


@pytest.mark.parametrize("labels", [LABELS, LABELS.astype(str), LABELS.astype(str).astype(object)])
@pytest.mark.parametrize("options", [{}, {"weights": "distance"}, {"ties": "nearest"}, {"p": 1, "scale": "minmax"}])
def test_a_saved_classifier_answers_as_it_predicted(tmp_path, labels, options):
    model = KNeighborsClassifier(7, **options).fit(POINTS, labels).set_params(n_neighbors=2)
    model.save(path := tmp_path / "x.h5")
    for index in (kdstore.open(path), kdstore.build(path, tmp_path / "set", shards=2)):
        vote = index.classify(QUERIES)
        assert vote.labels.tolist() == model.predict(QUERIES).tolist()
        assert np.array_equal(vote.probabilities, model.predict_proba(QUERIES))


def test_an_update_keeps_an_estimators_order_of_classes(tmp_path):
    KNeighborsClassifier().fit(POINTS, LABELS.astype(str)).save(tmp_path / "x.h5")
    kdstore.update(tmp_path / "x.h5", [[0, 0]], labels=["7"])
    assert kdstore.open(tmp_path / "x.h5").classes.tolist() == ["10", "11", "7", "8", "9"]


def test_a_saved_regressor_answers_as_it_predicted(tmp_path):
    model = KNeighborsRegressor(2, weights="distance").fit(POINTS, LABELS)
    model.save(tmp_path / "x.h5")
    assert np.array_equal(kdstore.open(tmp_path / "x.h5").regress(QUERIES, "target"), model.predict(QUERIES))
