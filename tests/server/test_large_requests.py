"""Large requests are read in pieces. They must mean what protobuf and JSON say."""

import json

import numpy as np
import pytest

from kdstore.errors import KdstoreError
from kdstore.v1 import codec
from kdstore.v1 import kdstore_pb2 as pb
from kdstore_server.grpc.requests import parse_apart
from kdstore_server.http.bodies import parse_body
from kdstore_server.http.errors import HttpRefusal

POINTS = np.random.default_rng(0).normal(size=(9000, 3))
WHOLE = codec.fill(
    pb.RadiusRequest(index="a", p=3, dimensions=3, columns=["x", "y"]), coordinates=POINTS, radii=POINTS[:, 0]
).SerializeToString()
ONE_MORE = bytes([pb.RadiusRequest.COORDINATES_FIELD_NUMBER * 8 + 1]) + np.float64(7).tobytes()


@pytest.mark.parametrize("data", [WHOLE, WHOLE + WHOLE, WHOLE + ONE_MORE], ids=["packed", "in two parts", "unpacked"])
def test_a_message_is_read_as_protobuf_reads_it(data):
    (message, (coordinates, radii)), expected = parse_apart("Radius", data), pb.RadiusRequest.FromString(data)
    assert codec.fill(message, coordinates=coordinates, radii=radii) == expected


def test_a_cut_message_is_refused():
    with pytest.raises(KdstoreError, match="not a valid RadiusRequest"):
        parse_apart("Radius", WHOLE[:100_000])


@pytest.mark.parametrize("indent", [None, 1])
def test_a_body_is_read_as_json_reads_it(indent):
    where = ['name="points": [1, 2]', {"row": [1, 2], "r": list(range(20_000))}]
    document = {"where": where, "points": POINTS.tolist(), "k": 2, "radius": POINTS[:, 0].tolist()}
    for sent in (document, {"rows": list(range(20_000))}, POINTS.tolist()):
        read, _ = parse_body(json.dumps(sent, indent=indent).encode())
        assert json.loads(json.dumps(read, default=np.ndarray.tolist)) == sent


@pytest.mark.parametrize("flaw", ["[1, 2]", "[1, 2, [3]]", "[1, 2, 3]]", "[1, 2, 3],", "4"])
def test_a_flaw_in_a_long_list_is_refused(flaw):
    half = json.dumps(POINTS.tolist())[1:-1]
    with pytest.raises(KdstoreError):
        parse_body(f'{{"points": [{half}, {flaw}, {half}]}}'.encode())


def test_options_have_a_smaller_limit_than_numbers():
    with pytest.raises(HttpRefusal) as refusal:
        parse_body(json.dumps({"where": ["a=1"] * 2_000_000}).encode())
    assert refusal.value.status == 413
