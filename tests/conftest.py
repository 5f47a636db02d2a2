import csv
import io
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from kdstore.kernels.jit import LIBRARY
from kdstore.kernels.signatures import calls
from kdstore.native.signature import signature_of
from kdstore_client.cli import main
from needs import require

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of real data files."""
    require(DATA.is_dir(), "the real data files are not in ../shared/data")
    return DATA


@pytest.fixture(scope="session", autouse=True)
def only_listed_signatures():
    """Whatever any test makes this process run must be in a wheel."""
    yield
    listed = {(kernel.function, signature_of(kernel.function, arguments)) for kernel, *arguments in calls()}
    assert set(LIBRARY.loaded) - listed == set(), "add these to kdstore/kernels/signatures.py"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in an empty folder, and check its exit code. The result's `rows` are its CSV."""
    monkeypatch.chdir(tmp_path)

    def run(command, code=0, **options):
        result = CliRunner().invoke(main, shlex.split(command), prog_name="kdstore", catch_exceptions=False, **options)
        assert result.exit_code == code, result.output
        result.rows = list(csv.DictReader(io.StringIO(result.stdout)))
        return result

    return run
