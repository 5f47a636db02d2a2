"""A server follows folders and shard sets, and goes on whatever the file system does."""

import errno
import os
import shutil

import numpy as np

import kdstore
from kdstore.v1 import kdstore_pb2 as pb
from kdstore_client import connect
from serving import serve, wait_for
from wire import failure

# Loaded at the start of each process. While the flag's file exists, fstat fails as it does on NFS.
STALE = f"""
import os
real_fstat = os.fstat

def fstat(descriptor):
    if os.path.exists(os.environ["STALE_FLAG"]) and ".h5" in os.readlink(f"/proc/self/fd/{{descriptor}}"):
        raise OSError({errno.ESTALE}, "Stale file handle")
    return real_fstat(descriptor)

os.fstat = fstat
"""


def build(path, distance, **options):
    kdstore.build(distance + np.arange(100.0), path, **options).close()


def nearest(server, name=""):
    return connect(f"{server.url}/{name}").query([0])[0].item()


def names(server):
    return sorted(info.name for info in server.stub.ListIndexes(pb.ListIndexesRequest()).indexes)


def test_a_folder_is_followed(tmp_path):
    build(tmp_path / "a.h5", 1)
    (tmp_path / "notes.txt").write_text("not an index")
    (tmp_path / "other.h5").write_text("nor this")
    with serve(tmp_path) as server:
        assert names(server) == ["a"] and server.is_serving() and "other.h5" in server.log
        build(tmp_path / "b.h5", 2)
        build(tmp_path / "c", 3, shards=2)
        wait_for(lambda: names(server) == ["a", "b", "c"])
        assert [nearest(server, name) for name in "abc"] == [1, 2, 3]
        wait_for(lambda: server.is_serving("b"))
        (tmp_path / "b.h5").unlink()
        shutil.rmtree(tmp_path / "c")
        build(tmp_path / "a.h5", 4)
        wait_for(lambda: names(server) == ["a"] and nearest(server) == 4 and not server.is_serving("b"))
        assert failure(server.stub.Query, pb.QueryRequest(index="b", coordinates=[0]))[0] == "NOT_FOUND"
        assert server.is_serving()


def test_a_set_whose_manifest_arrives_first_is_loaded_once_it_is_whole(tmp_path):
    build(served := tmp_path / "set", 1, shards=2)
    build(new := tmp_path / "new", 2, shards=2)
    with serve(served) as server:
        (new / "manifest.json").replace(served / "manifest.json")
        wait_for(lambda: "keeping the old version" in server.log)
        assert nearest(server) == 1
        shutil.copytree(new, served, dirs_exist_ok=True)
        wait_for(lambda: nearest(server) == 2)


def test_a_stale_handle_neither_ends_the_watching_nor_passes_for_health(tmp_path):
    build(path := tmp_path / "a.h5", 1)
    (tmp_path / "sitecustomize.py").write_text(STALE)
    search_path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    with serve(path, env={"PYTHONPATH": search_path, "STALE_FLAG": str(flag := tmp_path / "stale")}) as server:
        flag.touch()
        wait_for(lambda: not server.is_serving())
        assert failure(server.stub.Query, pb.QueryRequest(coordinates=[0]))[0] == "UNAVAILABLE"
        build(path, 2)
        flag.unlink()
        wait_for(server.is_serving)
        assert nearest(server) == 2
