import numpy as np
import pytest

import kdstore
from kdstore.base.arrays import offsets_of
from kdstore.base.column import Column
from kdstore.interface.results import Hits, Piece
from kdstore.interface.search import Search, checked_search
from kdstore.v1 import codec, pieces
from kdstore.v1 import kdstore_pb2 as pb
from kdstore_server.answering.request import KINDS


@pytest.mark.parametrize("kind", KINDS)
def test_a_stream_uses_the_messages_of_its_unary_call(kind):
    methods = pb.DESCRIPTOR.services_by_name["KdStoreService"].methods_by_name
    unary, stream = methods[kind], methods[f"Stream{kind}"]
    assert (stream.input_type, stream.output_type) == (unary.input_type, unary.output_type)


def test_every_option_of_a_search_survives_the_wire():
    info = kdstore.build(np.eye(9), columns={"price": np.arange(9), "name": list("abcdefghi")}).info
    where = [("price", kdstore.between(2, 2**60 + 1)), ("name", ["a", None])]
    options = {"k": 3, "p": 1, "max_distance": 0, "where": where, "algorithm": "brute", "limit": 2}
    asked = checked_search(
        info, **options, weights="distance", ties="nearest", column="price", more_columns=["column1"], power=2
    )
    carried = set()
    for request_type in (getattr(pb, f"{kind}Request") for kind in KINDS):
        sent = request_type(**codec.search_fields(asked, info, request_type))
        own = {name: getattr(asked, name) for name in Search._fields if name in request_type.DESCRIPTOR.fields_by_name}
        assert codec.get_search(request_type.FromString(sent.SerializeToString()), info) == Search(**own)
        carried |= own.keys()
    assert carried == set(Search._fields) - {"threads", "brief"}


@pytest.mark.parametrize("count", [0, 1, 15, 16, 2047, 2048, 300_000])
def test_packed_bytes_read_as_protobuf_would_write_them(count):
    rows = 2**40 + np.arange(count)
    assert codec.fill(pb.TakeRequest(), rows=rows) == pb.TakeRequest(rows=rows.tolist())


@pytest.mark.parametrize(
    ("kind", "values", "texts"),
    [
        ("int", [2**63 - 1, 0, -7], ["9223372036854775807", "", "-7"]),
        ("float", [0.1, 0, 1e300], ["0.1", "", "1e+300"]),
        ("bool", [1, 0, 0], ["true", "", "false"]),
    ],
)
def test_labels_of_every_kind_survive_as_text(kind, values, texts):
    valid, votes = np.array([True, False, True]), pb.Votes()
    codec.put_texts(votes.labels, Column(kind, np.array(values), None, valid))
    assert votes.labels == texts
    assert codec.column_of_texts(votes.labels, kind, valid).values.tolist() == values


def test_a_piece_can_be_cut_anywhere():
    def listed(piece):
        for query, (start, stop) in enumerate(zip(piece.hits.offsets, piece.hits.offsets[1:], strict=False)):
            for rank, row in enumerate(piece.hits.rows[start:stop].tolist() or [None], 0 if query else piece.skipped):
                yield piece.first + query, rank, row

    whole = Piece(10, 2, Hits(offsets_of(np.array([3, 0, 0, 4, 1, 0])), np.arange(8), np.arange(8.0)))
    expected = list(listed(whole))
    assert pieces.entries(whole) == len(expected) == 11
    for start in range(11):
        for stop in range(start + 1, 12):
            assert list(listed(pieces.cut(whole, start, stop))) == expected[start:stop]
