import logging
import shutil
import signal
import ssl
from contextlib import suppress

import pytest

from kdstore.errors import DamagedIndexError, KdstoreError, StorageError, UnavailableError, UsageError
from kdstore.v1 import kdstore_pb2 as pb
from kdstore_client import connect
from kdstore_client.cli import main
from kdstore_client.commands.serve import serve as serve_command
from kdstore_client.remote.endpoint import endpoint
from kdstore_server import failures, logs, supervisor
from serving import TOKEN, serve, wait_for
from web import call
from wire import brute, failure


def test_tls_with_client_certificates(site, pem):
    def identity(name):
        return {"cert": pem / f"{name}.pem", "key": pem / f"{name}.key"}

    tls = ["--tls-cert", pem / "server.pem", "--tls-key", pem / "server.key", "--client-ca", pem / "client.pem"]
    with serve(site.folder / "small.h5", *tls) as server:
        assert server.url.startswith("grpcs://")
        remote = connect([server.url] * 2, ca=pem / "server.pem", **identity("client"))
        assert remote.query([0, 0, 0])[1].tolist() == [brute(site.small, [0, 0, 0], 1)[1]]
        for address, options in [
            (server.address, {}),
            (server.url, {"ca": pem / "server.pem"}),
            (server.url, {"ca": pem / "server.pem", **identity("stranger")}),
            (server.url, {"ca": pem / "stranger.pem", **identity("client")}),
        ]:
            with pytest.raises(UnavailableError):
                connect(address, timeout=0.3, **options)


def test_a_token_guards_every_call_but_health(site, pem, monkeypatch):
    with serve(site.folder / "small.h5", "--token-file", pem / "token", "--metrics", "0") as server:
        service = pb.DESCRIPTOR.services_by_name["KdStoreService"]
        paths = [f"/{service.full_name}/{method.name}" for method in service.methods]
        for path in [*paths, "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"]:
            assert failure(server.channel.stream_stream(path), iter([b""]))[0] == "UNAUTHENTICATED"
        for header in (TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN[:-1]}", "Bearer "):
            code, _ = failure(server.stub.Describe, pb.DescribeRequest(), metadata=[("authorization", header)])
            assert code == "UNAUTHENTICATED"
        assert server.is_serving()
        with pytest.raises(KdstoreError, match="KDSTORE_TOKEN"):
            connect(server.address, token="wrong")
        monkeypatch.setenv("KDSTORE_TOKEN", TOKEN)
        assert connect(server.address).snapshot().count(site.small, 0).tolist() == [1] * 500
        assert TOKEN not in server.log + str(server.workers[0].cmdline())


def test_a_token_never_leaves_loopback_in_clear():
    for address in ("192.0.2.1:1", "grpc://localhost:1,localhost.example:1"):
        with pytest.raises(UsageError, match="in clear"):
            endpoint(address, TOKEN, None, None, None)
    for address in ("grpcs://192.0.2.1:1", "[::1]:1", "localhost:1"):
        assert TOKEN not in repr(endpoint(address, TOKEN, None, None, None))


TLS = "--tls-cert server.pem --tls-key server.key"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--listen 0.0.0.0:0", "--insecure"),
        ("--listen [::]:0 --token-file token", "--insecure"),
        (f"--listen 0.0.0.0:0 {TLS}", "--insecure"),
        ("--metrics 0.0.0.0:0", "--insecure"),
        ("--http 0.0.0.0:0", "--insecure"),
        ("--http [::]:0 --token-file token", "--insecure"),
        ("--allow-origin https://maps.example", "--http PORT"),
        ("--http 0 --allow-origin maps.example", "an origin such as"),
        ("--http 0 --http-host https://maps.example", "a name without"),
        (f"--http 0.0.0.0:0 {TLS} --token-file token", None),
        ("--client-ca client.pem", "--tls-cert"),
        ("--tls-cert server.pem --tls-key client.key", "TLS files"),
        (f"{TLS} --client-ca token", "TLS files"),
        ("--token-file /dev/null", "a token must be"),
        (f"--listen 0.0.0.0:0 {TLS} --token-file token", None),
        (f"--listen 0.0.0.0:0 {TLS} --client-ca client.pem", None),
        ("--listen 0.0.0.0:0 --insecure", None),
    ],
)
def test_unsafe_settings_are_refused(pem, monkeypatch, options, words):
    started = []
    monkeypatch.chdir(pem)
    monkeypatch.setattr(supervisor, "serve", started.append)  # no test listens beyond loopback
    try:
        serve_command.main(["x.h5", *options.split()], standalone_mode=False, **main.context_settings)
    except UsageError as error:
        assert words and words in str(error)
    assert len(started) == (words is None)


@pytest.mark.parametrize("kind", [StorageError, DamagedIndexError, UnavailableError, KdstoreError, OSError])
def test_only_the_log_gets_an_error_about_a_file(kind, caplog):
    assert "/srv" not in str(failures.describe(kind("cannot read /srv/x.h5")))
    assert "/srv/x.h5" in caplog.text


def test_text_cannot_forge_a_log_line():
    record = logging.makeLogRecord({"msg": "é\n\x1b[2J", "levelname": "INFO"})
    assert logs.Formatter(as_json=False).format(record).endswith(r"é\n\x1b[2J")


def test_sighup_reloads_the_certificate_and_the_token(site, pem, tmp_path):
    def install(name, token):
        for kind in ("pem", "key"):
            shutil.copy(pem / f"{name}.{kind}", tmp_path / kind)
        (tmp_path / "token").write_text(token)

    def admitted(name, token):
        """Over gRPC, and over HTTP."""
        outcomes = [False, False]
        with suppress(KdstoreError):
            outcomes[0] = bool(connect(server.url, ca=pem / f"{name}.pem", token=token, timeout=1))
        with suppress(ssl.SSLError):
            context = ssl.create_default_context(cafile=pem / f"{name}.pem")
            outcomes[1] = (
                call(server, "/v1", headers={"authorization": f"Bearer {token}"}, context=context).status == 200
            )
        return outcomes

    install("server", TOKEN)
    files = ["--tls-cert", tmp_path / "pem", "--tls-key", tmp_path / "key", "--token-file", tmp_path / "token"]
    with serve(site.folder / "small.h5", "--http", 0, *files) as server:
        workers, new_token = server.workers, TOKEN[::-1]
        (tmp_path / "key").write_text("half a key")
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "the old ones stay" in server.log and all(admitted("server", TOKEN)))
        install("stranger", new_token)
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda: all(admitted("stranger", new_token)))
        assert not any(admitted("stranger", TOKEN) + admitted("server", new_token)) and server.workers == workers
        workers[0].kill()
        wait_for(lambda: server.log.count("serving small") == 2)
        assert len(connect(server.url, ca=pem / "stranger.pem", token=new_token)) == 500
