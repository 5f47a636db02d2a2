"""Building and searching on a real cluster of two worker processes."""

import json
import os
import signal
import socket
import time
from contextlib import closing
from pathlib import Path

import dask
import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster, WorkerPlugin, get_worker

import brute
import kdstore
from kdstore.errors import DataError, StorageError, UnavailableError
from kdstore.shards.cluster import Cluster
from kdstore.tables.source import open_source
from kdstore_client import connect
from kdstore_client.cli import main
from serving import serve, wait_for
from twins import assert_twins

POINTS = np.random.default_rng(0).integers(0, 30, (5000, 3)).astype(float)
QUERIES = np.random.default_rng(1).uniform(0, 30, (300, 3))
EXPECTED = brute.nearest(POINTS, QUERIES, 10)


def local_cluster(workers):
    unused_http = {"dashboard_address": "127.0.0.1:0"}  # a scheduler listens even with its dashboard off
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit="2GB",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=unused_http,
    )


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def scheduler(client):
    client.wait_for_workers(2, 120)
    return client.scheduler.address


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """Files that agree on types only when taken together, named relative to a folder that is not the workers'."""
    random = np.random.default_rng(2)

    def lines(count, east, *cells):
        return "".join(f"{x + east},{y},{','.join(cells)}\n" for x, y in random.integers(0, 50, (count, 2)))

    header = "x,y,label,height,code\n"
    texts = {
        "a.csv": header + lines(200, 0, "10", "1", "7") + "?,1,10,1,7\n" + lines(100, 0, "9", "2", "8"),
        "bad.csv": header + "1,?,9,1,7\n" * 3,
        "empty.csv": header,
        "b.csv": "y,x,code,height,label\n" + lines(200, 40, "007", "2.5", "11") + lines(50, 90, "1", "", ""),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return list(texts)


def test_workers_read_files_as_one_table(tables, scheduler):
    options = {"coords": "x,y", "skip_bad_rows": True, "scale": "standard"}
    single, source = kdstore.build(tables, **options), open_source(tables, coords="x,y", skip_bad_rows=True)
    assert (single.row_count, len(single), single.info.columns) == (554, 550, {"height": "float", "code": "text"})
    with kdstore.build(source, "set", shards=3, scheduler=scheduler, scale="standard") as index:
        assert_twins(single, index, QUERIES[:20, :2] * 3, "height", [{"code": "007"}])
        assert index.version == kdstore.build(tables, "local", shards=3, **options).version
    assert source.skipped.count == 4 and "a.csv, line 202" in source.skipped.first


def test_a_workers_complaint_reaches_the_caller(tables, scheduler):
    with pytest.raises(DataError, match=r"a\.csv, line 202, column 1"):
        kdstore.build(tables, "set", coords="x,y", shards=3, scheduler=scheduler)
    with pytest.raises(DataError, match="every row is bad"):
        kdstore.build(["bad.csv"] * 2, "set", coords="x,y", skip_bad_rows=True, shards=3, scheduler=scheduler)
    assert not Path("set").exists()


def test_commands_take_a_set_like_one_file(tables, scheduler):
    def run(line, code=0):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.stderr if code else result.stdout

    data = f"{' '.join(tables)} --coords x,y --skip-bad-rows"
    run(f"build {data} -o one.h5")
    run(f"build {data} -o set --shards 3 --scheduler {scheduler}")
    for line in (
        "query {} b.csv -k 3",
        "query {} --self --where code=007",
        "classify {} b.csv --probabilities",
        "regress {} b.csv --column height",
        "radius {} b.csv -r 4",
        "count {} b.csv -r 30",
        "box {} --low 10,10 --high 60,60",
    ):
        expected = run(line.format("one.h5"))
        assert expected.count("\n") > 100
        assert run(line.format("set")) == run(line.format(f"set --scheduler {scheduler}")) == expected
    assert json.loads(run("info set --format json"))["shards"] == 3
    assert "would be lost" in run("query set b.csv -o set/manifest.json", 2)
    assert "is sound" in run("verify set")


def mapped_by_workers(client, folder):
    maps = client.run(lambda: [each.path for each in psutil.Process().memory_maps()]).values()
    return [{Path(path).name for path in paths if path.startswith(f"{folder}/shard-")} for paths in maps]


def test_workers_keep_shards_mapped_and_a_rebuild_disturbs_no_reader(tmp_path, client, scheduler):
    with kdstore.build(POINTS, tmp_path, shards=4, scheduler=client) as old:
        names = {path.name for path in tmp_path.glob("shard-*")}
        kdstore.build(POINTS + 100, tmp_path, shards=2)  # before any worker has opened the old files
        brute.assert_same(old.query(QUERIES, 10), EXPECTED)
        assert set().union(*mapped_by_workers(client, tmp_path)) == names
    with kdstore.build(POINTS, tmp_path, shards=3, scheduler=client) as new:
        brute.assert_same(new.query(QUERIES, 10), EXPECTED)
        names = {path.name for path in tmp_path.glob("shard-*")}
        assert wait_for(lambda: all(own <= names for own in mapped_by_workers(client, tmp_path) if own & names))
    assert client.status == "running"


def test_a_shard_that_a_worker_misses_is_named(tmp_path, scheduler):
    kdstore.build(POINTS, tmp_path, shards=4)
    with kdstore.open(tmp_path, scheduler=scheduler) as index:
        (path,) = tmp_path.glob("shard-0002-*")
        path.unlink()
        with pytest.raises(StorageError, match=path.name):
            index.query(QUERIES, 10)


def test_a_server_searches_on_the_workers_and_follows_a_rebuild(tmp_path, client, scheduler):
    kdstore.build(POINTS, tmp_path / "set", shards=3)
    kdstore.build(POINTS, tmp_path / "file.h5")
    with (
        serve(tmp_path / "set", tmp_path / "file.h5", "--scheduler", scheduler) as server,
        connect(f"{server.url}/set") as remote,
    ):
        brute.assert_same(remote.query(QUERIES, 10), EXPECTED)
        assert len(set().union(*mapped_by_workers(client, tmp_path / "set"))) == 3
        version = kdstore.build(POINTS, tmp_path / "set", shards=2).version

        def has_moved_over():
            brute.assert_same(remote.query(QUERIES, 10), EXPECTED)
            return version in server.log

        wait_for(has_moved_over)
        has_moved_over()


class DieOnce(WorkerPlugin):
    """Kills the first worker to finish a task once `trigger` exists, before it can report the result."""

    name = "die-once"

    def __init__(self, trigger):
        self.trigger = trigger

    def transition(self, key, start, finish, **_):
        if (start, finish) == ("executing", "memory"):
            try:
                self.trigger.unlink()
            except FileNotFoundError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture
def trigger(tmp_path, client):
    client.register_plugin(DieOnce(tmp_path / "trigger"))
    yield tmp_path / "trigger"
    client.unregister_worker_plugin(DieOnce.name)


@pytest.mark.parametrize("stage", ["reading", "routing", "building", "querying"])
def test_a_killed_worker_changes_no_answer(tmp_path, scheduler, trigger, stage):
    paths, armed = [tmp_path / f"{number}.npy" for number in range(4)], []
    for path, points in zip(paths, np.split(POINTS, 4), strict=True):
        np.save(path, points)

    def progress(now, *_):
        if now == stage and not armed:
            armed.append(trigger.touch())

    with kdstore.build(paths, tmp_path / "set", shards=4, scheduler=scheduler, progress=progress) as index:
        progress("querying")
        brute.assert_same(index.query(QUERIES, 10), EXPECTED)
    assert armed and not trigger.exists()
    kdstore.verify(tmp_path / "set")
    assert len(list((tmp_path / "set").iterdir())) == 4 + 3  # the places, the manifest and the lock


def test_mapped_shards_do_not_get_a_worker_paused_or_killed(tmp_path, client, scheduler):
    def touch_many_maps():
        """One small file, mapped over and over: far past the workers' limit, in next to no real memory."""
        indexes = [kdstore.open(tmp_path / "pages.h5") for _ in range(60)]
        for index in indexes:
            index.verify()
        time.sleep(0.5)  # Dask looks ten times a second
        return os.getpid(), get_worker().status.name

    kdstore.build(np.zeros((2_000_000, 3)), tmp_path / "pages.h5").close()
    workers = client.run(os.getpid).values()
    with closing(Cluster(scheduler)) as cluster:
        pid, status = next(cluster.each([touch_many_maps]))
    assert pid in workers and status == "running"


def test_opening_a_set_leaves_the_cluster_as_it_was(tmp_path):
    def plugins(dask_scheduler):
        return list(dask_scheduler.worker_plugins), list(dask_scheduler.nanny_plugins)

    with local_cluster(1) as cluster, Client(cluster, set_as_default=False) as client:
        before = client.run_on_scheduler(plugins)
        with kdstore.build(POINTS, tmp_path, shards=2, scheduler=cluster) as index:
            assert np.array_equal(index.query(QUERIES, 10)[1], EXPECTED[1])
        assert client.run_on_scheduler(plugins) == before
        assert all(nanny.memory_manager.memory_terminate_fraction for nanny in cluster.workers.values())


def test_a_cluster_that_cannot_answer_says_so(tmp_path, monkeypatch):
    kdstore.build(POINTS, tmp_path, shards=2)
    monkeypatch.setattr("kdstore.shards.cluster.PATIENCE", 0.2)
    with (
        local_cluster(0) as empty,
        kdstore.open(tmp_path, scheduler=empty) as index,
        pytest.raises(UnavailableError, match="has no workers"),
    ):
        index.query(QUERIES)
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(UnavailableError, match="cannot use the Dask scheduler at 127"):
            kdstore.open(tmp_path, scheduler=f"127.0.0.1:{silent.getsockname()[1]}")
