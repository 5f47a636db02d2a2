"""Timing contenders against each other, and printing the results."""

import os
import platform
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

Name = TypeVar("Name")


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """(seconds, result)."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def race(contenders: Mapping[Name, Callable[[], Any]], rounds: int = 5, patience: float = 6) -> dict[Name, float]:
    """Each one's best time in seconds. They take turns, for `rounds` or, after two, until `patience` seconds pass."""
    best, start = dict.fromkeys(contenders, float("inf")), time.perf_counter()
    for done in range(1, rounds + 1):
        for name, call in contenders.items():
            time.sleep(0.02)  # OpenMP threads spin for a while after their work, on the next one's cores
            best[name] = min(best[name], timed(call)[0])
        if done >= 2 and time.perf_counter() - start > patience:
            break
    return best


def duration(seconds: float) -> str:
    scale, unit = next(pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "ns")) if seconds >= pair[0])
    value = seconds / (scale or 1e-9)
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """As Markdown, each row as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def machine() -> str:
    import llvmlite.binding

    processor = f"{platform.machine()} {llvmlite.binding.get_host_cpu_name()}"
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"


def data_file(name: str) -> Path | None:
    """A real data file from KDSTORE_BENCH_DATA (default ../shared/data), or None with a notice."""
    path = Path(os.environ.get("KDSTORE_BENCH_DATA", Path(__file__).resolve().parents[2] / "shared/data")) / name
    if not path.exists():
        print(f"skipped: {name} is not in {path.parent}")
        return None
    return path


def ratio_row(own: Callable[[], Any], peers: Mapping[str, Callable[[], Any]], per: int = 1) -> list[str]:
    """Race kdstore against its peers. The cells: its time, the fastest peer's, and their ratio."""
    times = race({"kdstore": own, **peers})
    best = min(peers, key=times.__getitem__)
    ratio = times[best] / times["kdstore"]
    return [
        duration(times["kdstore"] / per),
        f"{best} {duration(times[best] / per)}",
        f"**{ratio:.1f}**" if ratio >= 0.1 else f"**{ratio:.1g}**",
    ]
