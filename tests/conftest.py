from pathlib import Path

import pytest

from kdstore.kernels.jit import LIBRARY
from kdstore.kernels.signatures import calls
from kdstore.native.signature import signature_of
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
