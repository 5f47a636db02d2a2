"""The calls as another language sees them: generated stubs, default settings."""

import math
import re
import urllib.request
from functools import partial

import numpy as np
import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from prometheus_client.parser import text_string_to_metric_families

import kdstore
from kdstore.v1 import kdstore_pb2 as pb
from kdstore_server.answering.request import KINDS
from wire import brute, distances_to, failure

POINT = [0.5, 0.4, 0.3]
SMALL = {"index": "small", "coordinates": POINT}


def test_one_point_gets_neighbours_labels_and_columns(server, site):
    reply = server.stub.Query(pb.QueryRequest(id="a", k=30, columns=["NAME", "id"], **SMALL))
    distances, rows = brute(site.small, POINT, 30)
    assert (reply.hits.counts, reply.hits.rows, reply.hits.distances) == ([30], rows, distances)
    assert reply.hits.labels == site.labels[rows].tolist()
    names, ids = reply.hits.columns
    assert [text if valid else None for text, valid in zip(names.texts, names.valid, strict=True)] == [
        site.columns["name"][row] for row in rows
    ]
    assert (names.name, ids.ints) == ("name", [2**53 + row for row in rows])
    assert reply.header == pb.Header(id="a", version=kdstore.open(site.folder / "small.h5").version, last=True)


@pytest.mark.parametrize("kind", ["Query", "Classify"])
@pytest.mark.parametrize("fields", [{}, {"k": 100}, {"k": 3, "dimensions": 3, "id": "a"}])
def test_the_event_loop_and_a_thread_give_the_same_reply(server, kind, fields):
    ask, request = getattr(server.stub, kind), partial(getattr(pb, f"{kind}Request"), **SMALL, **fields)
    too_long_for_the_loop = [pb.Condition(other_than=pb.Condition(column="name", values=["x" * 3000]))]
    assert ask(request()) == ask(request()) == ask(request(where=too_long_for_the_loop))


def test_missing_neighbours_are_left_out(server):
    assert server.stub.Query(pb.QueryRequest(k=1000, **SMALL)).hits.counts == [500]
    assert server.stub.Query(pb.QueryRequest(max_distance=0, **SMALL)).hits == pb.Hits(counts=[0])
    votes = server.stub.Classify(pb.ClassifyRequest(max_distance=0, **SMALL)).votes
    assert votes == pb.Votes(labels=[""], probabilities=[0], codes=[-1])


def test_unset_fields_have_the_defaults_of_python(server, site):
    _, rows = brute(site.small, POINT, 5)
    assert server.stub.Query(pb.QueryRequest(**SMALL)).hits.rows == rows[:1]
    classes, counts = np.unique(site.labels[rows], return_counts=True)
    votes = server.stub.Classify(pb.ClassifyRequest(**SMALL)).votes
    assert (votes.labels, votes.probabilities) == ([classes[counts.argmax()]], [counts.max() / 5])
    means = server.stub.Regress(pb.RegressRequest(column="price", **SMALL)).means
    assert list(means) == pytest.approx([site.columns["price"][rows].mean()])
    assert server.stub.Classes(pb.ClassesRequest(index="small")).classes.texts == ["007", "NA", "é"]
    own = server.stub.Neighbors(pb.NeighborsRequest(index="small")).hits
    assert own.rows == [brute(site.small, point, 2)[1][1] for point in site.small]
    taken = server.stub.Take(pb.TakeRequest(index="small", rows=[1]))
    assert [column.name for column in taken.columns] == ["label", *site.columns]


def test_unary_radius_count_and_box(server, site):
    ids = pb.Condition(column="id", between=pb.Range(low=str(2**53 + 101)))
    inside = [row for row in brute(site.small, POINT, (distances_to(site.small, POINT) <= 0.3).sum())[1] if row > 100]
    assert server.stub.Radius(pb.RadiusRequest(radii=[0.3], where=[ids], **SMALL)).hits.rows == inside
    assert server.stub.Count(pb.CountRequest(radii=[0.3], where=[ids], **SMALL)).counts == [len(inside)]
    hits = server.stub.Box(pb.BoxRequest(index="small", low=[-math.inf] * 3, high=POINT)).hits
    rows = np.flatnonzero((site.small <= POINT).all(axis=1))
    assert (hits.rows, hits.labels) == (rows.tolist(), site.labels[rows].tolist())


BAD = [
    ({"k": 0}, "INVALID_ARGUMENT", "at least 1"),
    ({"k": 2**31}, "RESOURCE_EXHAUSTED", "limit of 1,048,576"),
    ({"p": 0.5}, "INVALID_ARGUMENT", "p must be"),
    ({"max_distance": math.nan}, "INVALID_ARGUMENT", "max_distance"),
    ({"algorithm": 9}, "INVALID_ARGUMENT", "algorithm"),
    ({"coordinates": []}, "INVALID_ARGUMENT", "0 dimensions, but the index has 3"),
    ({"coordinates": POINT * 2}, "INVALID_ARGUMENT", "set `dimensions`"),
    ({"coordinates": POINT * 2, "dimensions": 2}, "INVALID_ARGUMENT", "2 dimensions, but the index has 3"),
    ({"coordinates": [1, 2, 3, 4], "dimensions": 3}, "INVALID_ARGUMENT", "whole number of points"),
    ({"coordinates": [*POINT, 0, math.nan, 0], "dimensions": 3}, "INVALID_ARGUMENT", "row 1, column 1"),
    ({"columns": ["é" * 50_000]}, "INVALID_ARGUMENT", "no column"),
    ({"where": [pb.Condition(column="nope")]}, "INVALID_ARGUMENT", "'price'"),
    ({"index": ""}, "INVALID_ARGUMENT", "big, small, texts"),
    ({"index": "../small.h5"}, "NOT_FOUND", "big, small, texts"),
    ({"version": "older"}, "FAILED_PRECONDITION", "not 'older'"),
    ({"id": "x" * 300}, "RESOURCE_EXHAUSTED", "256"),
]


@pytest.mark.parametrize(("fields", "status", "words"), BAD)
def test_a_bad_request_gets_its_status_and_cause(server, fields, status, words):
    code, text = failure(server.stub.Query, pb.QueryRequest(**SMALL | fields))
    assert code == status and words in text


def test_a_stream_goes_on_after_bad_requests(server):
    bad = [pb.QueryRequest(**SMALL | {"id": "bad"} | fields).SerializeToString() for fields, _, _ in BAD]
    requests = [b"\xff not a message", *bad, pb.QueryRequest(id="good", **SMALL).SerializeToString()]
    call = server.channel.stream_stream("/kdstore.v1.KdStoreService/StreamQuery")
    garbled, *refused, good = map(pb.QueryResponse.FromString, call(iter(requests)))
    assert "not a valid" in garbled.header.error.message and refused[0].header.id == "bad"
    for reply, (_, _, words) in zip(refused, BAD, strict=True):
        assert reply.header.last and words in reply.header.error.message
    assert (good.header.id, good.hits.counts, good.header.HasField("error")) == ("good", [1], False)


@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_request_gets_one_last_reply(server, kind):
    (reply,) = getattr(server.stub, f"Stream{kind}")(iter([getattr(pb, f"{kind}Request")(index="small")]))
    assert reply.header.last and reply.header.error.type in ("", "DataError", "UsageError")


def test_stream_replies_are_cut_and_say_where_they_start(server, site):
    queries = np.random.default_rng(1).random((10_000, 3))
    request = pb.QueryRequest(index="big", coordinates=queries.ravel().tolist(), dimensions=3, k=100)
    replies = list(server.stub.StreamQuery(iter([request])))
    rows = np.concatenate([reply.hits.rows for reply in replies])
    assert np.array_equal(rows, kdstore.open(site.folder / "big.h5").query(queries, 100)[1].ravel())
    assert [reply.header.last for reply in replies] == [False] * (len(replies) - 1) + [True]
    sent = 0
    for reply in replies:
        assert divmod(sent, 100) == (reply.header.first, reply.header.skipped)
        assert sum(reply.hits.counts) == len(reply.hits.rows) and len(reply.hits.labels) == len(reply.hits.rows)
        assert reply.hits.labels[-1] == str(reply.hits.rows[-1])
        sent += len(reply.hits.rows)


def test_one_query_is_cut_too(server, site):
    replies = list(server.stub.StreamRadius(iter([pb.RadiusRequest(index="big", coordinates=POINT, radii=[9])])))
    assert [row for reply in replies for row in reply.hits.rows] == brute(site.big, POINT, 400_000)[1]
    assert replies[1].header.first == 0 and replies[1].header.skipped == len(replies[0].hits.rows)


def test_long_text_is_cut_by_its_size(server):
    fields = {"index": "texts", "coordinates": [0], "k": 200, "columns": ["text"]}
    replies = list(server.stub.StreamQuery(iter([pb.QueryRequest(**fields)])))
    assert [len(text) for reply in replies for text in reply.hits.columns[0].texts] == [50_000] * 200
    code, text = failure(server.stub.Take, pb.TakeRequest(index="texts", rows=[299]))
    assert code == "RESOURCE_EXHAUSTED" and "fewer columns" in text


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("Query", {"coordinates": POINT * 10_000, "dimensions": 3, "k": 100}),
        ("Query", {"coordinates": POINT, "k": 250_000}),  # only its labels take it over
        ("Radius", {"coordinates": POINT, "radii": [9]}),
        ("Box", {"low": [0, 0, 0], "high": [1, 1, 1]}),
        ("Neighbors", {}),
    ],
)
def test_a_unary_reply_that_is_too_large_names_the_stream(server, kind, fields):
    code, text = failure(getattr(server.stub, kind), getattr(pb, f"{kind}Request")(index="big", **fields))
    assert code == "RESOURCE_EXHAUSTED" and f"Stream{kind}" in text


def test_a_unary_reply_just_under_the_limit_comes_whole(server):
    hits = server.stub.Query(pb.QueryRequest(index="big", coordinates=POINT, k=262_000, omit_labels=True)).hits
    assert hits.counts == [262_000] and len(set(hits.rows)) == 262_000


def test_descriptions_are_small_and_name_no_file(server, site):
    described = server.stub.Describe(pb.DescribeRequest(index="big"))
    assert (described.info.points, described.info.dimensions, described.info.class_count) == (400_000, 3, 400_000)
    assert described.ByteSize() < 1000
    listed = server.stub.ListIndexes(pb.ListIndexesRequest())
    assert [info.name for info in listed.indexes] == ["big", "small", "texts"]
    assert site.folder.name not in str(listed) and ".h5" not in str(listed)


def test_health_and_reflection(server):
    assert server.is_serving() and server.is_serving("small") and server.is_serving("kdstore.v1.KdStoreService")
    schema = ProtoReflectionDescriptorDatabase(server.channel)
    assert "kdstore.v1.KdStoreService" in schema.get_services()
    assert schema.FindFileContainingSymbol("kdstore.v1.QueryRequest").name == "kdstore/v1/kdstore.proto"


def test_metrics_count_calls_errors_and_queries(server):
    def scrape(name, **labels):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
            samples = [
                each for family in text_string_to_metric_families(page.read().decode()) for each in family.samples
            ]
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())

    def counts():
        return np.array(
            [
                scrape("kdstore_calls_total", method="Count"),
                scrape("kdstore_errors_total", method="Count", code="NOT_FOUND"),
                scrape("kdstore_latency_seconds_count", method="Count"),
                scrape("kdstore_queries_total", index="small"),
            ]
        )

    url = re.search(r"http://\S+/metrics", server.log)[0]
    before = counts()
    reply = server.stub.Count(pb.CountRequest(index="small", coordinates=POINT * 7, dimensions=3, radii=[1]))
    failure(server.stub.Count, pb.CountRequest(index="nope"))
    assert (counts() - before).tolist() == [2, 1, 1, 7]
    assert scrape("kdstore_index_info", index="small", version=reply.header.version, worker="0") == 1
