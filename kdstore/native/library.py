"""Finding a function's code: in the wheel, in a cache, or by compiling it."""

import functools
import hashlib
import logging
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

import llvmlite

from kdstore.native import cache, targets
from kdstore.native.loader import Code, load, numba_folder
from kdstore.native.signature import Signature
from kdstore.native.targets import Target

SHIPPED_FOLDER = "compiled"  # in the package; hatch_build.py puts it there


class Library:
    """The code of one package's functions. `sources` are all the files whose content goes into it."""

    def __init__(self, package: Path, sources: Sequence[Path]) -> None:
        self._package, self._sources = package, sources
        self.loaded: dict[tuple[Callable[..., Any], Signature], Callable[..., Any]] = {}
        self._has_compiled = False
        self._new_lock()
        os.register_at_fork(after_in_child=self._new_lock)

    def function(self, function: Callable[..., Any], signature: Signature) -> Callable[..., Any]:
        wanted = function, signature
        if wanted not in self.loaded:
            with self._lock:
                if wanted not in self.loaded:
                    self.loaded[wanted] = load(function.__name__, self._stored(*wanted) or self._compiled(*wanted))
        return self.loaded[wanted]

    def ship(self, function: Callable[..., Any], signature: Signature, folder: Path) -> None:
        """Compile for every target that a wheel holds."""
        from kdstore.native.compiler import compile_for

        shipped = list(targets.SHIPPED)
        for target, code in zip(shipped, compile_for(shipped, function, signature), strict=True):
            cache.write(folder, function.__name__, self._key(function, signature, target), code)

    def _stored(self, function: Callable[..., Any], signature: Signature) -> Code | None:
        places = [(self._package / SHIPPED_FOLDER, target) for target in targets.runnable()]
        places += [(folder, targets.host()) for folder in cache.cache_folders(self._package)]
        for folder, target in places:
            if code := cache.read(folder, function.__name__, self._key(function, signature, target)):
                return code
        return None

    def _compiled(self, function: Callable[..., Any], signature: Signature) -> Code:
        if not self._has_compiled:
            self._has_compiled = True
            logging.getLogger("kdstore").warning(
                "compiling the kernels that this job needs; later runs load them from a cache"
            )
        from kdstore.native.compiler import compile_for

        (code,) = compile_for([targets.host()], function, signature)
        for folder in cache.cache_folders(self._package):
            with suppress(OSError):  # read-only or full: the next process compiles again
                cache.write(folder, function.__name__, self._key(function, signature, targets.host()), code)
                break
        return code

    def _key(self, function: Callable[..., Any], signature: Signature, target: Target) -> str:
        return f"{self._origin} {function.__module__}.{function.__name__} {signature} {target}"

    @functools.cached_property
    def _origin(self) -> str:
        """All else that the code depends on: its sources, Numba's and Python's binary interfaces, and bounds checks."""
        files = [*self._sources, *sorted(Path(__file__).parent.glob("*.py")), numba_folder() / "_version.py"]
        sources = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
        checks_bounds = os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0"
        return f"{sources} {llvmlite.__version__} {EXTENSION_SUFFIXES[0]} {checks_bounds}"

    def _new_lock(self) -> None:
        self._lock = threading.Lock()
