"""A client that was generated from the released schema keeps working."""

import json
import os
import subprocess
import sys
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from kdstore.v1 import kdstore_pb2 as pb
from wire import brute

RELEASE = Path(__file__).parents[1] / "archive" / "schema-0.1.0"
POINT = [0.1, 0.2, 0.3]
WHERE = {"where": [{"column": "price", "between": {"high": "0.8"}}, {"column": "label", "values": ["NA", "007"]}]}
NEAREST = {"k": 3, "max_distance": 0.9, "p": 1, **WHERE}
REQUESTS = {
    "Query": {"coordinates": POINT, "k": 3, "columns": ["name"], "algorithm": "ALGORITHM_BRUTE"},
    "Classify": {
        "coordinates": POINT,
        "weights": "WEIGHTS_DISTANCE",
        "ties": "TIES_NEAREST",
        "with_shares": True,
        **NEAREST,
    },
    "Regress": {"coordinates": POINT * 2, "dimensions": 3, "column": "price", **NEAREST},
    "Radius": {"coordinates": POINT, "radii": [0.3], "limit": 4, "omit_labels": True, **WHERE},
    "Count": {"coordinates": POINT, "radii": [0.3], **WHERE},
    "Box": {"low": [0, 0, 0], "high": [0.4, 0.4, 0.4], "columns": ["id"], **WHERE},
    "Neighbors": {"rows": [4, 5], **NEAREST},
    "Take": {"rows": [7, 8]},
    "Classes": {"codes": [2, 0]},
}


def test_every_call_of_a_released_client(server, site, tmp_path):
    outputs = [f"--python_out={tmp_path}", f"--grpc_python_out={tmp_path}"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", f"-I{RELEASE}", *outputs, "released.proto"], check=True)
    calls = [
        (prefix + kind, {"index": "small", "id": kind, **fields})
        for kind, fields in REQUESTS.items()
        for prefix in ("", "Stream")
    ]
    printed = subprocess.check_output(
        [sys.executable, RELEASE / "client.py", server.address],
        input=json.dumps(calls),
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        text=True,
    )
    replies = list(map(json.loads, printed.splitlines()))
    for (method, fields), reply in zip(calls, replies, strict=True):
        kind = method.removeprefix("Stream")
        assert reply == MessageToDict(getattr(server.stub, kind)(getattr(pb, f"{kind}Request")(**fields)))
    assert (replies[1]["hits"]["distances"], list(map(int, replies[1]["hits"]["rows"]))) == brute(site.small, POINT, 3)
