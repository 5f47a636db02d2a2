"""The example clients give Python's answers. `.ci/toolchains` installs what they need."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import brute
import kdstore
from needs import require
from serving import serve, wait_for
from web import call

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
POINTS = [[0.1, 0.2, 0.3], [0.9, 0.5, 1 / 3], [-4.0, 0.0, 2.5]]


def require_programs(*programs):
    for program in programs:
        require(shutil.which(program), f"{program} is missing; run .ci/toolchains")


@pytest.fixture(scope="module")
def server(site):
    with serve(site.folder / "small.h5") as running:
        yield running


@pytest.fixture(scope="module")
def run(server):
    def output(*command):
        points = [",".join(map(repr, point)) for point in POINTS]
        return subprocess.check_output([*command, server.address, "4", *points], text=True, timeout=120)

    return output


@pytest.fixture(scope="module")
def expected(site):
    with kdstore.open(site.folder / "small.h5") as index:
        (distances, rows), vote = index.query(POINTS, 4), index.classify(POINTS, 4)
    found = [("neighbour", str(at), str(rows[at, hit]), distances[at, hit]) for at in range(3) for hit in range(4)]
    return found + [("vote", str(at), vote.labels[at], vote.probability[at]) for at in range(3)]


def parsed(output):
    return [(*words, float(number)) for *words, number in map(str.split, output.splitlines())]


def require_node():
    require_programs("node")
    require((EXAMPLES / "node" / "node_modules").is_dir(), "node_modules is missing; run .ci/toolchains")


def test_asyncio(run, expected):
    assert parsed(run(sys.executable, EXAMPLES / "asyncio_client.py")) == expected[:12]


def test_records_in_node(server, site):
    require_node()
    command = [
        "node",
        EXAMPLES / "node" / "records.js",
        server.address,
        "30",
        "0,0,0",
        "name,id,price,open",
        "label=NA",
    ]
    records = list(map(json.loads, subprocess.check_output(command, text=True, timeout=120).splitlines()))
    distances, rows = brute.nearest(site.small, [[0, 0, 0]], 30, keep=site.labels == "NA")
    assert records == [
        {"row": row, "distance": distance}
        | {name: str(cells[row]) if name == "id" else cells[row] for name, cells in site.columns.items()}
        for row, distance in zip(rows[0], distances[0], strict=True)
    ]


def test_node(run, expected):
    require_node()
    assert parsed(run("node", EXAMPLES / "node" / "client.js")) == expected


def test_cpp(run, expected, tmp_path):
    require_programs("make", "g++", "pkg-config", "protoc", "grpc_cpp_plugin")
    subprocess.run(["make", "-j2", "-C", EXAMPLES / "cpp", f"BUILD={tmp_path}"], check=True)
    assert parsed(run(tmp_path / "client")) == expected


def test_grpcurl(run, expected):
    require_programs("grpcurl")
    found = []
    for reply in map(json.loads, re.findall(r"^\{.*?^\}", run(EXAMPLES / "grpcurl" / "client.sh"), re.M | re.S)):
        if hits := reply.get("hits"):
            pairs = zip(hits["rows"], hits["distances"], strict=True)
            found += [("neighbour", reply["header"]["id"], *pair) for pair in pairs]
        else:
            found.append(("vote", reply["header"]["id"], *reply["votes"]["labels"], *reply["votes"]["probabilities"]))
    assert found == expected


def test_a_rolling_restart_loses_no_call_from_node(site):
    require_node()

    def start(address="0"):
        return servers.enter_context(serve(site.folder / "small.h5", "--listen", address, "--metrics", "0"))

    def is_in_use(replica):
        counts = re.findall(r"^kdstore_calls_total.* (\S+)$", call(replica.metrics, "/metrics").text, re.M)
        return sum(map(float, counts)) > 500

    with ExitStack() as servers:
        replicas = [start(), start()]
        command = ["node", EXAMPLES / "node" / "replicas.js", ",".join(each.address for each in replicas), "0,0,0"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
            for slot in (0, 1, 0, 1):
                wait_for(lambda: all(map(is_in_use, replicas)))
                replicas[slot].process.terminate()
                assert replicas[slot].process.wait(60) == 0
                replicas[slot] = start(replicas[slot].address)
            assert list(json.loads(client.communicate(timeout=60)[0])) == ["OK"]
