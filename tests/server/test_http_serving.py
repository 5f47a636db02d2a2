"""HTTP under the server's rules: who may call, health, swaps, metrics and stopping."""

import json
import re
import ssl
import urllib.request

import pytest

import kdstore
from serving import serve, wait_for
from web import call, connection

ASK, PAGE = "/v1/small/query?point=0,0,0", "https://maps.example"


def cross_origin(reply):
    return reply.headers["access-control-allow-origin"]


def test_by_default_no_other_site_can_call(site):
    with serve(site.folder / "small.h5", "--http", 0) as server:
        for host in ("localhost:8080", "LOCALHOST", "127.0.0.1:1", "[::1]:1"):
            assert call(server, ASK, headers={"host": host}).status == 200
        for host in ("rebound.example", "localhost.example:80", "192.0.2.1", ""):
            for path in (ASK, "/v1", "/openapi.json"):
                reply = call(server, path, headers={"host": host})
                assert (reply.status, "--http-host" in reply.json["error"]) == (421, True)
        for method in ("GET", "OPTIONS"):
            assert cross_origin(call(server, ASK, headers={"origin": PAGE}, method=method)) is None


def test_named_hosts_and_origins(site):
    options = ["--http-host", "Search.example", "--allow-origin", "https://Maps.example:443/"]
    with serve(site.folder / "small.h5", "--http", 0, *options) as server:
        assert call(server, ASK, headers={"host": "search.example"}).status == 200
        for path in (ASK, "/v1/nowhere"):
            assert cross_origin(call(server, path, headers={"origin": PAGE})) == PAGE
        for origin in ("http://maps.example", f"{PAGE}.org", "null"):
            assert cross_origin(call(server, ASK, headers={"origin": origin})) is None


def test_the_token(site):
    with serve(
        site.folder / "small.h5", "--http", 0, "--allow-origin", PAGE, env={"KDSTORE_TOKEN": "sesame"}
    ) as server:
        for path in (ASK, "/v1", "/v1/small", "/openapi.json", "/nowhere"):
            for headers in ({}, {"authorization": "Bearer sesam"}, {"authorization": "sesame"}):
                reply = call(server, path, headers=headers)
                assert (reply.status, reply.headers["www-authenticate"]) == (401, "Bearer")
        assert call(server, ASK, headers={"authorization": "Bearer sesame", "host": "any.example"}).status == 200
        assert call(server, "/healthz").json == {"status": "serving"}
        preflight = call(server, ASK, headers={"origin": PAGE}, method="OPTIONS")
        assert (preflight.status, cross_origin(preflight), preflight.text) == (200, PAGE, "")
        assert "authorization" in preflight.headers["access-control-allow-headers"]


def test_tls_with_client_certificates(site, pem):
    def context(identity=None):
        made = ssl.create_default_context(cafile=pem / "server.pem")
        if identity:
            made.load_cert_chain(pem / f"{identity}.pem", pem / f"{identity}.key")
        return made

    tls = ["--tls-cert", pem / "server.pem", "--tls-key", pem / "server.key", "--client-ca", pem / "client.pem"]
    with serve(site.folder / "small.h5", "--http", 0, "--workers", 2, *tls) as server:
        assert server.http_url.startswith("https://")
        assert call(server, ASK, context=context("client")).status == 200
        for refused in (None, context(), context("stranger")):
            with pytest.raises(OSError):
                call(server, ASK, context=refused)


def test_swaps_health_and_metrics(tmp_path):
    def build(path, label):
        with kdstore.build([[0.0]], path, labels=[label]) as index:
            return index.version

    def label():
        reply = call(server, "/v1/live/query?point=0")
        return reply.json[0]["label"] if reply.status == 200 else reply.status

    first = build(live := tmp_path / "live.h5", "first")
    with serve(live, "--http", 0, "--metrics", 0) as server:
        assert call(server, f"/v1/live/query?point=0&version={first}").headers["kdstore-version"] == first
        build(live, "second")
        wait_for(lambda: label() == "second")
        whole = live.read_bytes()
        with live.open("r+b") as file:
            file.write(bytes(len(whole)))
        assert (call(server, "/healthz").status, label()) == (503, 503)
        live.write_bytes(whole)
        wait_for(lambda: call(server, "/healthz").status == 200)
        assert label() == "second"
        url = re.search(r"metrics at (\S+)\)", server.log)[1]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
            text = page.read().decode()
        assert 'kdstore_errors_total{code="UNAVAILABLE",method="HttpQuery",worker="0"} 1.0' in text
        assert 'kdstore_queries_total{index="live",worker="0"}' in text


def test_a_request_in_progress_survives_sigterm(site):
    with serve(site.folder / "big.h5", "--http", 0) as server, connection(server) as link:
        link.request("GET", "/v1/big/radius?point=0,0,0&radius=9")
        reply = link.getresponse()  # the rest waits for this reader
        server.process.terminate()
        assert len(json.load(reply)) == len(site.big)
        assert server.process.wait(60) == 0


def test_a_caller_that_leaves_frees_its_place(site):
    slow = json.dumps({"points": [[0.5] * 3] * 200_000, "algorithm": "brute"})
    with serve(site.folder / "big.h5", "--http", 0, "--max-streams", 1) as server:

        def status():
            return call(server, "/v1/big/query?point=0,0,0&k=1000").status  # too many for the event loop

        with connection(server) as first, connection(server) as second:
            for link in (first, second):
                link.request("POST", "/v1/big/query", slow)
            wait_for(lambda: status() == 429)
        wait_for(lambda: status() == 200)
        assert " error " not in server.log
