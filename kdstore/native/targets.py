"""The processors that code is compiled for, and which of that code this one may run."""

import functools
import platform
from typing import NamedTuple

import llvmlite.binding as llvm


class Target(NamedTuple):
    cpu: str  # LLVM's name
    features: str = ""  # on top of that processor's, in LLVM's spelling


_V3 = "avx avx2 bmi bmi2 cmov cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"
_V4 = f"{_V3} avx512bw avx512cd avx512dq avx512f avx512vl"

# What a wheel holds, the fastest first, and the features that each needs. These are the x86-64 ABI's levels.
SHIPPED = (
    {Target("x86-64-v4"): _V4, Target("x86-64-v3"): _V3} if platform.machine() == "x86_64" else {Target("generic"): ""}
)


@functools.cache
def _features() -> dict[str, bool]:
    """As the processor reports them, less those whose registers the operating system does not save."""
    try:
        return llvm.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on some systems
        return {}


def host() -> Target:
    """The features alone decide the instructions: an emulator or a hypervisor may hide some that the name implies."""
    return Target(
        llvm.get_host_cpu_name(), ",".join(f"{'+' if has else '-'}{name}" for name, has in sorted(_features().items()))
    )


@functools.cache
def runnable() -> list[Target]:
    """The shipped targets whose every instruction this processor has."""
    return [target for target, needs in SHIPPED.items() if all(map(_features().get, needs.split()))]
