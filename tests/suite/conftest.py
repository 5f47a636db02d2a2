"""One suite for every kind of index."""

from contextlib import ExitStack
from functools import cache

import pytest

import kdstore
from kdstore_client import connect
from samples import SAMPLES
from serving import serve


@pytest.fixture(scope="session", params=["memory", "file", "shards", "remote"])
def index(request, tmp_path_factory):
    """A function from a sample's name to its index."""
    kind, folder = request.param, tmp_path_factory.mktemp(request.param)

    def build(name):
        points, options = SAMPLES[name]
        if kind == "memory":
            return kdstore.build(points, **options)
        kdstore.build(points, folder / name, shards=5 if kind == "shards" else None, **options).close()
        return kdstore.open(folder / name)

    with ExitStack() as stack:
        if kind == "remote":
            for name in SAMPLES:
                build(name).close()
            server = stack.enter_context(serve(*(f"{name}={folder / name}" for name in SAMPLES)))
            yield cache(lambda name: stack.enter_context(connect(f"{server.url}/{name}")))
        else:
            yield cache(build)
