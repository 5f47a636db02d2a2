"""The HTTP routes give what the commands print, and what their OpenAPI description says."""

import json
import socket
from urllib.parse import urlencode, urlsplit

import jsonschema
import numpy as np
import pytest
from click.testing import CliRunner
from openapi_spec_validator import validate

import brute
import kdstore
from kdstore_client.cli import main
from kdstore_server.http.routes import ROUTES
from serving import serve
from web import call, connection

NAMES = ['a "quote"', "back\\slash", "é\x1b[2J\x9b\u202e\x7f", "line\nbreak", None, "", "x" * 3000, "Ünï", "[],"]
POINTS = [("point", "48.86,2.29"), ("point", "-22.5, 17")]


@pytest.fixture(scope="module")
def places(site, tmp_path_factory):
    folder, random, count = tmp_path_factory.mktemp("http"), np.random.default_rng(0), 3000
    points = random.uniform((-60, -40), (70, 40), (count, 2))
    columns = {
        "name": [NAMES[row % 50] if row % 50 < len(NAMES) else f"town {row}" for row in range(count)],
        "id": 2**53 + np.arange(count),
        "height": np.where(random.random(count) < 0.1, np.nan, random.random(count) * 1000),
        "distance": np.arange(count) % 2 == 0,
        "day": [f"2020-01-{1 + row % 28:02}" for row in range(count)],
    }
    options = {"metric": "geo", "labels": random.choice(["FR", "DE", "NA"], count), "columns": columns, "key": "id"}
    kdstore.build(points, folder / "file.h5", **options).close()
    kdstore.build(points, folder / "shards", shards=3, **options).close()
    indexes = [folder / "file.h5", folder / "shards", site.folder / "big.h5", site.folder / "texts.h5"]
    with serve(*indexes, "--http", 0) as server:
        server.folder = folder
        yield server


@pytest.fixture(scope="module")
def description(places):
    return call(places, "/openapi.json").json


def assert_described(description, path, method, reply):
    responses = description["paths"][path][method]["responses"]
    schema = responses["200" if reply.status == 200 else "default"]["content"]["application/json"]["schema"]
    jsonschema.validate(reply.json, schema | {"components": description["components"]})


def printed(*words):
    result = CliRunner().invoke(main, [*map(str, words), "--format", "json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


CASES = [
    ("query", POINTS[:1]),
    ("query", [*POINTS, ("k", "3"), ("where", "label=FR"), ("columns", "name,height")]),
    ("query", [*POINTS, ("k", "400"), ("algorithm", "brute"), ("p", "2")]),
    ("query", [*POINTS, ("k", "9"), ("where", "label!=FR,DE or height>900"), ("where", "day=2020-01-09..")]),
    ("query", [("point", "-89,0"), *POINTS, ("k", "2"), ("max-distance", "400km"), ("with-input", True)]),
    ("query", [*POINTS, ("where", "id=7"), ("columns", "none")]),
    ("query", [*POINTS, ("where", f"id={2**53 + 2}"), ("columns", "1,name")]),
    ("classify", [*POINTS, ("k", "4"), ("weights", "distance"), ("ties", "nearest"), ("where", "distance=true")]),
    ("classify", [("point", "-89,0"), *POINTS, ("max-distance", "500km"), ("probabilities", True)]),
    ("regress", [("point", "-89,0"), *POINTS, ("column", "height"), ("max-distance", "5e5"), ("with-input", True)]),
    ("radius", [*POINTS, ("radius", "300km"), ("limit", "4")]),
    ("radius", [*POINTS, ("radius", "2000"), ("unit", "mi"), ("columns", "day")]),
    ("count", [*POINTS, ("radius", "900km"), ("where", "name=")]),
    ("box", [("low", "0,0"), ("high", "5,5")]),
    ("box", [("low", "-inf,-30"), ("high", "inf,30"), ("where", "label=NA"), ("columns", "name")]),
]


@pytest.mark.parametrize("index", ["file.h5", "shards"])
@pytest.mark.parametrize(("route", "options"), CASES)
def test_a_route_returns_what_its_command_prints(places, description, index, route, options):
    words = [f"--{name}" if value is True else f"--{name}={value}" for name, value in options]
    expected, path = printed(route, places.folder / index, *words), f"/v1/{index.removesuffix('.h5')}/{route}"
    body = dict(options) | {
        name: [v for n, v in options if n == name] for name in {"point", "where"} & dict(options).keys()
    }
    for method, reply in (("get", call(places, f"{path}?{urlencode(options)}")), ("post", call(places, path, body))):
        assert [list(record.items()) for record in reply.json] == [list(record.items()) for record in expected]
        assert reply.text[:-1].isprintable()
        assert_described(description, f"/v1/{{index}}/{route}", method, reply)


def test_rows_as_subjects(places, description):
    every = printed("query", places.folder / "file.h5", "--self", "-k", 2)
    reply = call(places, "/v1/file/neighbors?row=7,3&k=2")
    assert reply.json == every[14:16] + every[6:8]
    assert_described(description, "/v1/{index}/neighbors", "get", reply)
    for index in ("file", "shards"):
        for rows in (range(len(NAMES)), *([row] for row in range(len(NAMES)))):
            reply = call(places, f"/v1/{index}/take?columns=name", list(rows))
            assert reply.json == [{"row": row, "name": NAMES[row]} for row in rows]
            assert_described(description, "/v1/{index}/take", "post", reply)


def test_a_body_takes_the_types_of_json(places, description):
    expected = call(places, "/v1/file/radius?point=1,2&point=3,4&r=300km&where=label=FR,NA&columns=id,day").json
    body = {"points": [[1, 2], [3, 4]], "radius": [300, 300], "unit": "km", "columns": ["id", "day"]}
    body["where"] = {"label": ["FR", "NA"]}
    request = description["paths"]["/v1/{index}/radius"]["post"]["requestBody"]["content"]["application/json"]
    jsonschema.validate(body, request["schema"])
    assert call(places, "/v1/file/radius", body).json == expected != []
    assert call(places, "/v1/file/query", {"point": [1, 2]}).json == call(places, "/v1/file/query", [[1, 2]]).json
    for route in ("query", "classify", "radius?r=1"):
        assert call(places, f"/v1/file/{route}", {"points": []}).json == []


def test_a_large_result_is_streamed_whole(places, site):
    queries = np.random.default_rng(1).random((30_000, 3))
    reply = call(places, "/v1/big/query", {"points": queries.tolist(), "k": 3})
    assert reply.headers["transfer-encoding"] == "chunked"
    rows = np.reshape([hit["row"] for hit in reply.json], (-1, 3))
    np.testing.assert_array_equal(rows[::3000], brute.nearest(site.big, queries[::3000], 3)[1])
    assert [(hit["query"], hit["rank"]) for hit in reply.json] == [(q, r) for q in range(30_000) for r in (1, 2, 3)]
    hits = call(places, "/v1/big/radius?point=0,0,0&radius=0.9&columns=none").json
    assert [hit["rank"] for hit in hits] == list(range(1, 1 + (np.linalg.norm(site.big, axis=1) <= 0.9).sum()))
    assert len(call(places, "/v1/texts/take?row=299").json[0]["text"]) == 5_000_000


def test_a_bad_point_late_in_a_batch_still_gets_its_status(places):
    reply = call(places, "/v1/big/query", {"points": [[0, 0, 0]] * 99_999 + [[0, None, 0]], "k": 3})
    assert (reply.status, reply.json["row"]) == (400, 99_999)


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/v1/nowhere/query?point=1,2", None, 404, "the server has file"),
        ("/v1/file/nearest", None, 404, "query, classify"),
        ("/", None, 404, "/openapi.json"),
        ("/v1/file", {}, 405, "POST"),
        ("/v1/file/query", None, 400, "`point` is missing"),
        ("/v1/file/radius?point=1,2", None, 400, "`radius` is missing"),
        ("/v1/file/query?point=1,2&colums=name", None, 400, "columns"),
        ("/v1/file/query?point=1,2&row=1", None, 400, "no option 'row'"),
        ("/v1/file/query?point=1,2&k=1&k=2", None, 400, "twice"),
        ("/v1/file/query?point=1,2&k=two", None, 400, "k must be"),
        ("/v1/file/query?point=1,2&k=2000000", None, 400, "limit"),
        ("/v1/file/query?point=1,2,3", None, 400, "3 dimensions"),
        ("/v1/file/query?point=1,2&point=1", None, 400, "equal length"),
        ("/v1/file/query?point=north", None, 400, "not numbers"),
        ("/v1/file/query?point=100,2", None, 400, "swapped"),
        ("/v1/file/query?point=1,2&where=colour=red", None, 400, "no column 'colour'"),
        ("/v1/file/query?point=1,2&where=name>2020-01-01", None, 400, "holds text"),
        ("/v1/file/query?point=1,2&where=name=%FF", None, 400, "UTF-8"),
        ("/v1/file/query?point=1,2&with-input=perhaps", None, 400, "true or false"),
        ("/v1/file/query?point=1,2&version=old", None, 409, "ask again"),
        ("/v1/file/take?row=3000", None, 400, "no row 3000"),
        ("/v1/file/take", [1.5], 400, "whole numbers"),
        ("/v1/file/regress?point=1,2", None, 400, "holds text"),
        ("/v1/texts/classify?point=1", None, 400, "no labels"),
        ("/v1/file/query", b"{'point': 1}", 400, "not JSON"),
        ("/v1/file/query", 3, 400, "JSON object"),
        ("/v1/file/query", {"points": [{"lat": 1}]}, 400, "numbers"),
        ("/v1/file/query", {"point": [1, 2], "where": {"id": {"gt": 1}}}, 400, "where takes"),
        ("/v1/file/query", {"point": [1, 2], "where": ["id=1"] * 9000}, 400, "conditions"),
        ("/v1/file/count", {"points": [[1, 2]] * 3, "radius": [1, 2]}, 400, "one radius"),
    ],
)
def test_an_error_is_json_with_a_fitting_status(places, description, path, body, status, words):
    reply = call(places, path, body)
    assert (reply.status, words in reply.json["error"]) == (status, True), reply.text
    assert_described(description, "/v1/{index}/query", "get", reply)


@pytest.mark.parametrize("value", [None, True, -1, 1.5, 2**63, "", "x", [], [[]], ["x"], [None], {}, {"x": [[]]}])
def test_no_value_of_any_option_is_the_servers_fault(places, value):
    good = {"point": [1, 2], "row": 1, "key": 1, "low": [0, 0], "high": [1, 1], "radius": 1}
    for name, route in ROUTES.items():
        for option in route.options:
            body = {required: good[required] for required in route.required} | {option: value}
            assert call(places, f"/v1/file/{name}", body).status in (200, 400, 409), body


def test_an_oversized_request_is_refused_unread(places):
    assert call(places, "/v1/file/query", b"", {"content-length": str(2**26 + 1)}).status == 413
    with socket.create_connection(("127.0.0.1", urlsplit(places.http_url).port)) as link:
        link.sendall(b"GET /v1 HTTP/1.1\r\nx: " + b"x" * 2**17)
        assert link.recv(12) == b"HTTP/1.1 400"


def test_a_connection_outlives_head_requests_and_errors(places):
    with connection(places) as link:
        for method, path, status in [("HEAD", "/healthz", 200), ("GET", "/x", 404), ("GET", "/v1/", 200)] * 2:
            link.request(method, path)
            with link.getresponse() as reply:
                assert (reply.status, bool(reply.read())) == (status, method == "GET")


def test_the_pages(places, description):
    validate(description)
    pages = {"/v1": "/v1", "/v1/{index}": "/v1/file", "/healthz": "/healthz", "/openapi.json": "/openapi.json"}
    assert description["paths"].keys() == pages.keys() | {f"/v1/{{index}}/{route}" for route in ROUTES}
    for template, path in pages.items():
        assert_described(description, template, "get", call(places, path))
    assert [index["name"] for index in call(places, "/v1").json] == ["file", "shards", "big", "texts"]
    assert call(places, "/v1/file").json == {"name": "file"} | printed("info", places.folder / "file.h5")


def test_routes_have_their_commands_option_names():
    for name, route in ROUTES.items():
        if command := main.get_command(None, name):
            flags = {flag for parameter in command.params for flag in parameter.opts}
            assert {f"--{option}" for option in route.options} - flags == {"--version"}
