"""An update gives the index that a build of the edited table gives, or leaves the old one."""

import errno
import fcntl
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kdstore
from archiving import ARCHIVE
from kdstore.errors import DamagedIndexError, DataError, KdstoreError, StorageError, UsageError, VersionError
from kdstore_client import connect
from serving import serve, wait_for

KDSTORE = [sys.executable, "-m", "kdstore_client"]
SETTINGS = [
    {},
    {"shards": 3, "k": 2, "weights": "distance", "ties": "nearest"},
    {"metric": "minkowski", "coords": "lon,lat", "scale": "standard", "p": 1, "split": "cycle", "leaf_size": 5},
    {"metric": "minkowski", "coords": "lon,lat,staff", "keep": "price", "label": "none", "shards": 2},
    {"metric": "minkowski", "coords": "lat,lon", "period": 90, "key": "zip"},
]


def edited(rows, changes, deleted=(), key="store_id"):
    by_key = {row[key]: row for row in (*rows, *changes)}
    return [row for name, row in by_key.items() if name not in deleted]


def version_of(path):
    kdstore.verify(path)
    return kdstore.open(path).version


@pytest.fixture
def path(stores, tmp_path):
    kdstore.build(stores.path, tmp_path / "stores.h5", key="store_id").close()
    return tmp_path / "stores.h5"


@pytest.mark.parametrize("settings", SETTINGS, ids=map(str, range(len(SETTINGS))))
def test_it_equals_a_fresh_build(stores, tmp_path, settings, monkeypatch):
    monkeypatch.setattr("kdstore.interface.scan._BATCH_CELLS", 500)
    monkeypatch.setattr("kdstore.search.local.WINDOW_BYTES", 1000)
    options, random = {"key": "store_id", "skip_bad_rows": True} | settings, np.random.default_rng(1)
    rows, key = stores.rows, options["key"]
    rows[3]["lat"] = rows[299]["lat"] = ""
    kdstore.build(stores.save("stores.csv", rows), tmp_path / "x", **options)
    for round_ in range(3):
        numbers = random.permutation(np.arange(4, 299))[:30].tolist()
        changes = [stores.new(number) for number in random.permutation([*numbers[:20], 400 + round_, 500])]
        known, deleted = {row[key] for row in rows}, [stores.new(number)[key] for number in (*numbers[20:], 999)]
        done = kdstore.update(tmp_path / "x", stores.save("changes.csv", changes), delete=deleted, memory="30kB")
        rows, replaced = edited(rows, changes, deleted, key), sum(row[key] in known for row in changes)
        fresh = kdstore.build(stores.save("fresh.csv", rows), tmp_path / "fresh", memory="30kB", **options)
        assert done.version == version_of(tmp_path / "x") == fresh.version
        assert (done.replaced, done.appended, done.deleted) == (replaced, 22 - replaced, len(known & {*deleted}))
        assert done.unknown == [name for name in deleted if name not in known]


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("staff", 2.5),
        ("staff", "many"),
        ("staff", ""),
        ("price", 3),
        ("zip", 7),
        ("store_id", "A7"),
        ("store_id", "9.0"),
        ("name", 1),
    ],
)
def test_types_follow_as_in_a_build(stores, path, column, cell):
    changes = [stores.new(5) | {column: cell}]
    kdstore.update(path, stores.save("changes.csv", changes))
    assert version_of(path) == kdstore.build(stores.save("x.csv", edited(stores.rows, changes)), key="store_id").version


def test_a_blank_column_takes_its_type_from_the_changes(stores, tmp_path):
    rows, changes = [row | {"price": ""} for row in stores.rows], [stores.new(1)]
    kdstore.build(stores.save("x.csv", rows), tmp_path / "x.h5", key="store_id")
    kdstore.update(tmp_path / "x.h5", stores.save("changes.csv", changes))
    assert (
        version_of(tmp_path / "x.h5")
        == kdstore.build(stores.save("x.csv", edited(rows, changes)), key="store_id").version
    )


@pytest.mark.parametrize("form", ["shuffled", "semicolons", "headless", "parquet", "xlsx", "frame", "two files"])
def test_changes_as_people_save_them(stores, path, tmp_path, form):
    changes = [stores.new(number) for number in (301, 6, 7, 302)]
    fresh = kdstore.build(stores.save("x.csv", edited(stores.rows, changes)), key="store_id")
    given, frame = tmp_path / f"changes.{form}", pd.DataFrame(changes)
    if form == "shuffled":
        stores.save(given.name, [{name.upper(): row[name] for name in sorted(row)} for row in changes])
    elif form == "semicolons":
        given.write_text("Changes of today\n\n" + frame.to_csv(index=False, sep=";", decimal=","), "utf-16")
    elif form == "headless":
        frame.to_csv(given, index=False, header=False)
    elif form == "two files":
        given = [stores.save("a.csv", changes[:1]), stores.save("b.csv", changes[1:])]
    else:
        frame.to_excel(given, index=False) if form == "xlsx" else frame.to_parquet(given)
    assert kdstore.update(path, frame if form == "frame" else given).version == fresh.version


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"lat": 91}, "changes.csv, line 3.*latitude"),
        ({"lon": ""}, "changes.csv, line 3.*empty"),
        ({"store_id": ""}, "changes.csv, line 3: the key 'store_id' is empty"),
        ({"store_id": 1007}, "line 3: the key 1007.*line 2"),
        ({"price": "cheap"}, "changes.csv, line 3: column 'price' holds numbers, not 'cheap'"),
        ({"store_id": "001014"}, "line 3: column 'store_id' holds whole numbers, not '001014'"),
        ({"store_id": "1.014E+03"}, "line 3: column 'store_id' holds whole numbers"),
        ({"store_id": "1007.0"}, "line 3: the key 1007.*line 2"),
        ({"store_id": 1021}, "1021.* both changed and deleted"),
        ("extra", "it adds 'extra'"),
        ("staff", "it lacks 'staff'"),
    ],
)
def test_bad_changes_leave_the_index_as_it_was(stores, path, change, words):
    changes, before = [stores.new(1), stores.new(2)], path.read_bytes()
    if isinstance(change, dict):
        changes[1] |= change
    else:
        changes = [
            {name: row.get(name, 1) for name in [*row, "extra"] if (name == change) == (name == "extra")}
            for row in changes
        ]
    with pytest.raises(DataError, match=words) as caught:
        kdstore.update(path, stores.save("changes.csv", changes), delete=[1021])
    assert path.read_bytes() == before and not list(path.parent.glob(".*")) and not caught.value.choices


def test_the_command(stores, path, run):
    stores.save("changes.csv", [stores.new(1), stores.new(400)])
    Path("closed.txt").write_text('\ufeffStore_ID\r\n1014\r\n\r\n "1021" \r\n1014\r\n77\r\nx\x1by')
    said = run("update stores.h5 changes.csv --delete closed.txt").stderr
    assert "1 replaced, 1 appended, 2 deleted" in said and r"2 unknown keys, not deleted: '77', 'x\x1by'" in said
    facts = json.loads(run("info stores.h5 --format json").stdout)
    assert (facts["points"], facts["built_from"], facts["updated_from"]) == (299, ["stores.csv"], ["changes.csv"])
    assert "1 deleted" in run("update stores.h5 --delete -", input="1000\n").stderr
    Path("changes.csv").write_text(",".join(stores.rows[0]) + "\n")
    written = path.stat().st_mtime_ns
    assert "0 replaced, 0 appended, 0 deleted" in run("update stores.h5 changes.csv").stderr
    assert path.stat().st_mtime_ns == written
    assert "every row" in run("update stores.h5 --delete -", 1, input="\n".join(map(str, range(5000)))).stderr
    assert "not a kdstore index" in run("update changes.csv stores.h5", 1).stderr
    run("update stores.h5", 2)
    run("update grpc://127.0.0.1:1 changes.csv", 2)


def test_without_a_key_it_only_appends(tmp_path):
    points, labels = np.random.default_rng(0).random((50, 3), np.float32), np.arange(50) % 3
    flags = np.arange(50) % 2 == 0
    kdstore.build(points[:40], path := tmp_path / "x.h5", labels=labels[:40], columns={"open": flags[:40]})
    assert kdstore.update(path, points[40:49], labels=labels[40:49], columns={"open": flags[40:49]}).appended == 9
    (last := tmp_path / "last.csv").write_text(",".join(map(str, [*points[49], labels[49], "FALSE"])))
    assert kdstore.update(path, last).version == kdstore.build(points, labels=labels, columns={"open": flags}).version
    with pytest.raises(UsageError, match="has no key"):
        kdstore.update(path, delete=[1])
    with pytest.raises(DataError, match=r"3 dimensions and the columns \['label', 'open'\]"):
        kdstore.update(path, points)


def test_changes_are_in_the_unit_and_the_form_of_the_table(tmp_path):
    def stars(count):
        return pd.DataFrame({"id": range(count), "ra": np.arange(count) * 0.7, "dec": np.arange(count) - 9.5})

    def places(count):
        return pd.DataFrame({"id": range(count), "wkt": [f"POINT Z({n + 20.5} 45.25 {9 - n})" for n in range(count)]})

    for table, options in ((stars, {"angle_unit": "hours"}), (places, {})):
        kdstore.build(table(9), tmp_path / "x.h5", key="id", **options)
        assert (
            kdstore.update(tmp_path / "x.h5", table(10)[9:]).version
            == kdstore.build(table(10), key="id", **options).version
        )


@pytest.mark.parametrize("name", ["plain.h5", "geo.h5", "scaled.h5", "periodic.h5", "cosine.h5", "shards"])
def test_format_1_is_updated_and_exported(tmp_path, run, name):
    old = kdstore.open(ARCHIVE / "format-1" / name)
    (shutil.copytree if name == "shards" else shutil.copy)(ARCHIVE / "format-1" / name, name)
    run(f"export {name} -o all.parquet")
    assert kdstore.update(name, "all.parquet").appended == len(old)
    new, names = kdstore.open(name), list(old.info.kinds)
    real = np.flatnonzero(old.take(np.arange(old.row_count), names[0])[names[0]] != None)  # noqa: E711
    for column, cells in old.take(real, names).items():
        for rows in (real, old.row_count + np.arange(len(old))):
            assert new.take(rows, column)[column].tolist() == cells.tolist()
    assert (new.info.metric, new.info.scale, new.info.shards) == (old.info.metric, old.info.scale, old.info.shards)


@pytest.mark.parametrize("shards", [None, 2])
def test_updates_at_once_lose_nothing_and_a_server_follows(stores, tmp_path, shards):
    kdstore.build(stores.path, path := tmp_path / "x", key="store_id", shards=shards).close()
    kdstore.update(path, stores.save("first.csv", [stores.new(399)]))
    with serve(path) as server:
        files = [stores.save(f"{number}.csv", [stores.new(number)]) for number in range(400, 406)]
        updates = [subprocess.Popen([*KDSTORE, "update", path, file]) for file in files]
        assert [update.wait() for update in updates] == [0] * 6
        remote = connect(server.url)
        wait_for(lambda: len(remote) == 307)
        assert sorted(remote.rows_of([1000 + 7 * number for number in range(400, 406)])) == list(range(301, 307))
    assert not list(tmp_path.rglob("*update.lock"))


@pytest.mark.parametrize("shards", [None, 2])
def test_a_build_during_an_update_is_kept(stores, tmp_path, shards):
    def build_meanwhile(stage, *_):
        if stage == "syncing" and len(kdstore.open(path)) > 9:
            kdstore.build(np.arange(9), path, shards=shards)

    kdstore.build(stores.path, path := tmp_path / "x", key="store_id", shards=shards).close()
    with pytest.raises(VersionError, match="run the update again"):
        kdstore.update(path, delete=[1000], progress=build_meanwhile)
    assert len(kdstore.open(path)) == 9


def test_without_locks_a_second_update_is_refused(path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOLCK, "no locks")

    def update_meanwhile(*_):
        with pytest.raises(StorageError, match="another update"):
            kdstore.update(path, delete=[1007])

    monkeypatch.setattr(fcntl, "flock", flock)
    assert kdstore.update(path, delete=[1000], progress=update_meanwhile).deleted == 1
    assert kdstore.update(path, delete=[1007]).deleted == 1


def test_a_killed_update_holds_up_no_other(path):
    script = "import kdstore, os, sys; kdstore.update(sys.argv[1], delete=[1000], progress=lambda *_: os._exit(9))"
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert kdstore.update(path, delete=[1000]).deleted == 1 and not list(path.parent.glob(".*"))


def test_damage_is_not_passed_on(path, run):
    path.write_bytes(damaged := path.read_bytes().replace("Café 17".encode(), b"Cafe  17"))
    for copy in (lambda: kdstore.update(path, delete=[1000]), lambda: kdstore.build(path)):
        with pytest.raises(DamagedIndexError, match="checksum"):
            copy()
    assert path.read_bytes() == damaged and "checksum" in run("export stores.h5", 1).stderr


def test_it_keeps_to_its_memory(tmp_path):
    count = 10_000_000
    points, columns = np.random.default_rng(0).random((count, 3)), {"id": np.arange(count)}
    kdstore.build(points, path := tmp_path / "x.h5", columns=columns, key="id").close()
    script = """
import kdstore, sys
kdstore.update(sys.argv[1], [[0, 0, 0]], columns={"id": [5]}, delete=[4], memory="50MB")
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""
    assert int(subprocess.check_output([sys.executable, "-c", script, path])) < 450_000  # kB: what the manual allows
    with kdstore.open(path) as index:
        assert index.take([4, 5], "column2")["column2"].tolist() == [0, points[6, 1]]
    path.unlink()


def test_options_that_do_not_apply(path):
    for options in ({"labels": [1]}, {"scheduler": "tcp://127.0.0.1:1"}, {"coords": "lat,lon"}, {"k": 0}):
        with pytest.raises(KdstoreError, match=next(iter(options))):
            kdstore.update(path, path.with_suffix(".csv"), **options)
