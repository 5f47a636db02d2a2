"""Hatchling, with one more step: a wheel gets the compiled kernels. An editable install compiles them on demand."""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import hatchling.build
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_FOR_COMPILING = ("numba", "numpy")


def __getattr__(name: str) -> Any:
    return getattr(hatchling.build, name)


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    """Here and not in pyproject.toml, so that an editable install does not fetch Numba twice."""
    dependencies = tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]
    compiler = [each for each in dependencies if each.startswith(_FOR_COMPILING)]
    return [*hatchling.build.get_requires_for_build_wheel(config_settings), *compiler]


class CompileKernels(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        self._folder = tempfile.TemporaryDirectory()
        search_path = os.pathsep.join(filter(None, [self.root, os.environ.get("PYTHONPATH")]))
        command = [sys.executable, "-B", "-m", "kdstore.kernels.shipping", self._folder.name]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": search_path})
        build_data["force_include"][self._folder.name] = "kdstore/kernels/compiled"
        build_data.update(infer_tag=True, pure_python=False)
