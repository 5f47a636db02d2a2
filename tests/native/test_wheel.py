"""A wheel holds every kernel, and runs only code that the processor has the instructions for."""

import os
import pkgutil
import platform
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import kdstore.kernels
from kdstore.kernels.jit import Kernel
from kdstore.kernels.signatures import calls
from kdstore.native.loader import numba_folder
from needs import require

TESTS = Path(__file__).parents[1]
QUERIES = [
    "engine/test_filters.py",
    "engine/test_properties.py",
    "engine/test_sweep.py",
    "learn/test_evaluate.py",
    "learn/test_regression.py",
    "editing/test_keys.py",
    "interfaces/test_scipy.py",
    "shards/test_answers.py",
    "storage/test_damage.py",
    "server/test_http.py",
]
SEARCH = f"""
import sys; sys.path.append({str(TESTS)!r})
import brute, kdstore, numpy as np
points = np.random.default_rng(0).random((500, 3))
brute.assert_same(kdstore.open("x.h5").query(points[:9], 5), brute.nearest(points, points[:9], 5))
"""
TAKE = "import kdstore; assert 0 < kdstore.open('x.h5').take([7], '1')['1'][0] < 1"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", folder, os.environ.get("WHEEL_TO_TEST", TESTS.parent)], check=True)
    return folder


@pytest.fixture
def compiled_by(installed, tmp_path):
    """Run a command on the installed wheel, and return the kernels that any of its processes compiled."""
    kdstore.build(np.random.default_rng(0).random((500, 3)), tmp_path / "x.h5").close()

    def run(*command, ahead=()):
        cache = tmp_path / "cache"
        shutil.rmtree(cache, ignore_errors=True)
        variables = {"PYTHONPATH": os.pathsep.join(map(str, [*ahead, installed])), "NUMBA_CACHE_DIR": str(cache)}
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return {path.name.partition("-")[0] for path in cache.rglob("*.code")}

    return run


def test_every_kernel_is_listed():
    modules = [import_module(f"kdstore.kernels.{each.name}") for each in pkgutil.iter_modules(kdstore.kernels.__path__)]
    kernels = {value for module in modules for value in vars(module).values() if isinstance(value, Kernel)}
    assert kernels == {kernel for kernel, *_ in calls()}


def test_no_query_compiles(compiled_by):
    pytest_there = [sys.executable, "-m", "pytest", "--quiet", "-p", "no:cacheprovider"]
    assert compiled_by(*pytest_there, *(TESTS / name for name in QUERIES)) == set()


@pytest.mark.parametrize(
    ("cpu", "script", "compiled"),
    [("Haswell", SEARCH, set()), ("Haswell,-bmi2", TAKE, {"gather_points"}), ("SandyBridge", TAKE, {"gather_points"})],
    ids=["AVX2", "all but one instruction set", "no AVX2"],
)
def test_other_processors(compiled_by, cpu, script, compiled):
    if platform.machine() != "x86_64":
        pytest.skip("these processors are x86-64")
    require(shutil.which("qemu-x86_64"), "qemu-x86_64 is not installed")
    assert compiled_by("qemu-x86_64", "-cpu", cpu, sys.executable, "-c", script) == compiled


def test_another_numba_compiles_on_demand(compiled_by, tmp_path):
    other = tmp_path / "other/numba"
    shutil.copytree(numba_folder(), other, ignore=shutil.ignore_patterns("tests"))
    assert compiled_by(sys.executable, "-c", TAKE, ahead=[other.parent]) == set()
    with (other / "_version.py").open("a") as version:
        version.write("# another release\n")
    assert compiled_by(sys.executable, "-c", TAKE, ahead=[other.parent]) == {"gather_points"}
