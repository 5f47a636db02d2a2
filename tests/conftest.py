from pathlib import Path

import pytest

from needs import require

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of real data files."""
    require(DATA.is_dir(), "the real data files are not in ../shared/data")
    return DATA
