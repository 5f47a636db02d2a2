"""Scoring and tuning the mean of a column, and means of several columns with a power."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

import kdstore
from kdstore.errors import DataError, UsageError
from kdstore.learn.evaluate import evaluate
from kdstore.learn.tune import tune
from kdstore_client import connect
from serving import serve
from web import call

RANDOM = np.random.default_rng(0)
POINTS, QUERIES = RANDOM.random((120, 2)), RANDOM.random((150, 2))
MASS = (3000 + 2000 * POINTS[:, 0] + RANDOM.normal(0, 200, 120)).round().astype(int)
TRUTH, WIND = 3000 + 2000 * QUERIES[:, 0], np.where(np.arange(120) % 4, POINTS[:, 1], np.nan)
TABLE = pd.DataFrame({"u": POINTS[:, 0], "v": POINTS[:, 1], "mass": MASS, "wind": WIND})


def errors(truth, predicted):
    return pytest.approx(
        [score(truth, predicted) for score in (root_mean_squared_error, mean_absolute_error, r2_score)]
    )


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    kdstore.build(TABLE, path := tmp_path_factory.mktemp("regression") / "x.h5", coords="u,v", label="mass").close()
    with serve(path, "--http", 0) as running:
        running.path = path
        yield running


@pytest.fixture(params=["file", "remote"])
def index(request, server):
    return kdstore.open(server.path) if request.param == "file" else connect(server.url)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_scores_agree_with_scikit_learn(index, weights, monkeypatch):
    monkeypatch.setattr("kdstore.learn.folds.BATCH_NEIGHBOURS", 100)
    model, options = KNeighborsRegressor(3, weights=weights), {"column": "mass", "k": 3, "weights": weights}
    left_out = errors(MASS, cross_val_predict(model, POINTS, MASS, cv=LeaveOneOut()))
    tested = errors(TRUTH, model.fit(POINTS, MASS).predict(QUERIES))
    table = pd.DataFrame({"mass": TRUTH, "v": QUERIES[:, 1], "u": QUERIES[:, 0]})
    for result, expected in [
        (evaluate(index, **options), left_out),
        (tune(index, 9, column="mass", weights=weights).scores[2], left_out),
        (evaluate(index, QUERIES, TRUTH, **options), tested),
        (evaluate(index, table, **options), tested),
    ]:
        assert [result.rmse, result.mae, result.r2] == expected


def test_empty_values_are_counted_and_words_are_refused(index):
    result = evaluate(index, column="wind", k=1)
    assert (result.unlabelled, result.total + result.unanswered) == (30, 90) and result.unanswered
    assert tune(index, 5, column="wind").total == result.total
    assert tune(index, 5, column="wind", folds=3).best.r2 > 0.8
    with pytest.raises(DataError, match="row 1: the true value 'heavy'"):
        evaluate(index, QUERIES[:3], ["n/a", "heavy", "3"], column="mass")


def test_a_measurement_is_not_scored_as_classes(server, run):
    for command in ("tune", "evaluate"):
        said = run(f"{command} {server.path}", 2).stderr
        assert "a measurement" in said and f"kdstore {command} {server.path} --column mass\n" in said
        assert "accuracy" in run(f"{command} {server.path} --as-classes").stderr
    assert tune(kdstore.build(POINTS, labels=np.arange(120) % 60 + 1), 2).best.accuracy < 1


@pytest.mark.parametrize("form", ["table", "csv", "json", "jsonl"])
def test_the_commands(server, run, form):
    index = kdstore.open(server.path)
    best, result = tune(index, column="mass").best, evaluate(index, column="mass", power=2)
    tuned = run(f"tune {server.path} --column mass --format {form} --plot curves.svg")
    scored = run(f"evaluate {server.url} --column mass --power 2 --format {form}")
    assert f"{result.rmse:.6f}"[:5] in scored.stdout and f"{best.rmse:.6f}"[:5] in tuned.stdout
    assert "RMSE" in Path("curves.svg").read_text() and "accuracy" not in tuned.output + scored.output
    if form == "json":
        assert json.loads(tuned.stdout)["best"] == best._asdict() and json.loads(scored.stdout)["r2"] == result.r2


@pytest.mark.parametrize("power", [0.5, 1, 2, 400])
def test_several_columns_with_a_power(index, server, run, power):
    queries = np.concatenate([QUERIES, POINTS[1:2]])
    distances, rows = index.query(QUERIES, 6)
    expected = []
    for values in (MASS[rows], WIND[rows]):
        apart = np.where(np.isnan(values), np.inf, distances)
        weights = (apart.min(axis=1, keepdims=True) / apart) ** power
        expected.append((weights * np.nan_to_num(values)).sum(axis=1) / weights.sum(axis=1))
    means = index.regress(queries, ["mass", "wind"], 6, power=power)
    np.testing.assert_allclose(means, [*np.transpose(expected), [MASS[1], WIND[1]]], strict=True)
    assert np.array_equal(index.regress(queries, ["wind"], 6, power=power), means[:, 1:])
    records = [{"query": number, "mass": mass, "wind": wind} for number, (mass, wind) in enumerate(means.tolist())]
    np.save("q.npy", queries)
    assert (
        json.loads(run(f"regress {server.url} q.npy --column mass,wind -k 6 --power {power} --format json").stdout)
        == records
    )
    assert call(server, f"/v1/x/regress?column=mass,wind&k=6&power={power}", queries.tolist()).json == records


def test_bad_powers(index):
    for options in ({"power": 0}, {"power": np.inf}, {"power": 2, "weights": "uniform"}):
        with pytest.raises(UsageError, match="power"):
            index.regress(QUERIES, "mass", **options)
