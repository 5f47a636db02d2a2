"""What only a real process shows: imports, signals, pipes and terminals."""

import fcntl
import os
import pty
import signal
import struct
import subprocess
import sys
import termios
from contextlib import suppress

import numpy as np
import pytest

import kdstore
from serving import serve, wait_for

KDSTORE = [sys.executable, "-m", "kdstore_client"]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    path = tmp_path_factory.mktemp("index") / "x.h5"
    kdstore.build(np.random.default_rng(0).random((20_000, 2)), path, labels=["a", "b"] * 10_000).close()
    return path


def imports(*arguments, **options):
    command = [sys.executable, "-X", "importtime", *KDSTORE[1:], *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True, **options).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_help_loads_nothing_heavy():
    assert imports("--help") & {"click", "numpy", "llvmlite", "h5py", "grpc", "pyarrow"} == {"click"}


def test_a_remote_query_loads_no_engine(index):
    with serve(index) as server:
        for arguments in (["--point", "0,0"], ["-", "--with-input", "--format", "json"]):
            loaded = imports("query", server.url, *arguments, input="0,0\n")
            assert loaded & {"grpc", "llvmlite", "h5py", "pandas"} == {"grpc"}


def test_a_query_that_compiles_nothing_loads_no_compiler(index):
    imports("query", index, "--point", "0,0")
    assert imports("query", index, "--point", "0,0") & {"h5py", "numba", "scipy", "pandas"} == {"h5py"}


def test_a_closed_pipe_ends_quietly(index):
    command = [*KDSTORE, "box", index, "--low", "0,0", "--high", "1,1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        errors = [line for line in process.stderr if not line.startswith(b"Note: compiling")]
    assert (process.returncode, errors) == (0, [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_file(index, tmp_path, number):
    # A shell's background job starts with Ctrl-C ignored. `preexec_fn` would fork this process, which may run gRPC.
    heeding = "import os, signal, sys; signal.signal(2, signal.SIG_DFL); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", heeding, *KDSTORE, "query", index, "-", "-o", tmp_path / "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        wait_for(lambda: any(path.stat().st_size == 0 for path in tmp_path.iterdir()))
        process.stdin.write(b"0,0\n" * 50_000)  # more than a pipe holds, so the command is reading by now
        process.stdin.flush()
        process.send_signal(number)
        process.stdin.close()
        assert (process.stderr.read(), process.wait(), list(tmp_path.iterdir())) == (b"", 128 + number, [])


def on_a_terminal(*arguments):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    with (
        subprocess.Popen([*KDSTORE, *arguments], stdout=terminal, stderr=terminal),
        os.fdopen(screen, "rb", 0) as reader,
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while part := reader.read(4096):
                shown += part
    return shown.decode()


def test_a_terminal_gets_progress_and_a_table(tmp_path):
    (tmp_path / "t.csv").write_text("1,2\n3,4.5\n")
    assert "reading:   0%" in on_a_terminal("build", tmp_path / "t.csv", "-o", tmp_path / "t.h5")
    assert "query  rank  row  distance" in on_a_terminal("query", tmp_path / "t.h5", "--point", "1,2")
