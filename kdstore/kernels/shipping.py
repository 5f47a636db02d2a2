"""Compiling every kernel for a wheel: python -m kdstore.kernels.shipping FOLDER"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from kdstore.base.machine import usable_cores
from kdstore.kernels.jit import LIBRARY
from kdstore.kernels.signatures import calls
from kdstore.native.signature import signature_of
from kdstore.native.targets import SHIPPED

_MOST_PROCESSES = 4  # each compiles the shared helpers for itself


def _ship(folder: Path, number: int) -> None:
    kernel, *arguments = list(calls())[number]
    LIBRARY.ship(kernel.function, signature_of(kernel.function, arguments), folder)


def main(folder: Path) -> None:
    """Numba optimises for the oldest target, so that a wheel is the same wherever it is built."""
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[name]
    os.environ.update(NUMBA_CPU_NAME=list(SHIPPED)[-1].cpu, NUMBA_CPU_FEATURES="")
    with ProcessPoolExecutor(min(usable_cores(), _MOST_PROCESSES)) as processes:
        list(processes.map(partial(_ship, folder), range(len(list(calls())))))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
