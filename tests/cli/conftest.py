import csv
import io
import shlex

import pytest
from click.testing import CliRunner

from kdstore_client.cli import main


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
