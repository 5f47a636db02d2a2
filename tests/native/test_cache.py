"""Compiling on demand: whatever happens to the cache, the answer is right."""

import os
import resource
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import kdstore

POINTS = np.random.default_rng(0).random((100, 3))
# One small kernel, with the signature that the file's type calls for.
TAKE = "import kdstore, sys; print(kdstore.open(sys.argv[1]).take([7], '1')['1'][0])"


@pytest.fixture
def compiles(tmp_path):
    """Run a process on a copy of the package, check its answer, and return whether it compiled."""
    ignored = shutil.ignore_patterns("__pycache__", "compiled")
    shutil.copytree(Path(kdstore.__file__).parent, tmp_path / "kdstore", ignore=ignored)
    for dtype in ("float32", "float64"):
        kdstore.build(POINTS.astype(dtype), tmp_path / dtype).close()
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG"))}

    def run(dtype="float64", before="", **variables):
        command, environment = [sys.executable, "-B", "-c", before + TAKE, dtype], {"HOME": str(tmp_path / "home")}
        done = subprocess.run(
            command, cwd=tmp_path, env=clean | environment | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert float(done.stdout) == POINTS.astype(dtype)[7, 0]
        return "compiling" in done.stderr

    return run


def entries(folder):
    return sorted(folder.rglob("*.code"))


def test_the_first_folder_that_is_writable_gets_the_code(compiles, tmp_path):
    """Files stand where the folders would go, which stops root too."""
    beside, home = tmp_path / "kdstore/kernels/__pycache__", tmp_path / "home"
    beside.touch()
    home.touch()
    assert [compiles(), compiles()] == [True, True]
    home.unlink()
    assert [compiles(), compiles(), len(entries(home))] == [True, False, 1]
    beside.unlink()
    assert [compiles(), compiles("float32"), len(entries(beside))] == [False, True, 1]
    assert [compiles(NUMBA_CACHE_DIR="chosen"), len(entries(tmp_path / "chosen"))] == [True, 1]


@pytest.mark.parametrize(
    "damage",
    [
        lambda code: b"",
        lambda code: code[: len(code) // 2],
        lambda code: code[:999] + bytes([code[999] ^ 1]) + code[1000:],
    ],
    ids=["empty", "cut", "one bit"],
)
def test_a_damaged_entry_is_a_miss_and_is_mended(compiles, tmp_path, damage):
    compiles()
    (entry,) = entries(tmp_path)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


def test_racing_savers_and_swapped_entries(compiles, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert any(list(pool.map(compiles, ["float32", "float64"] * 2)))
    assert [compiles("float32"), compiles("float64")] == [False, False]
    one, other = entries(tmp_path)
    one.write_bytes(other.read_bytes())
    assert sorted([compiles("float32"), compiles("float64")]) == [False, True]


def test_a_full_disk_fails_nothing_and_leaves_nothing(compiles, tmp_path):
    full = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, (100, 100)); "
    assert compiles(before=full, NUMBA_CACHE_DIR="full")
    assert [path for path in (tmp_path / "full").rglob("*") if path.is_file()] == []


def test_an_edit_to_a_helper_or_a_bounds_check_is_a_miss(compiles, tmp_path):
    compiles()
    assert compiles(NUMBA_BOUNDSCHECK="1")
    with (tmp_path / "kdstore/kernels/vector.py").open("a") as source:
        source.write("# edited\n")
    assert compiles()


def test_numba_still_works_after_a_load_without_it(compiles):
    compiles()
    own_kernel = "import numba; assert numba.njit(lambda x: [x + 1])(1) == [2]; "
    assert not compiles(before=f"import kdstore, sys; kdstore.open(sys.argv[1]).take([7], '1'); {own_kernel}")
