"""Messages and progress, on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from kdstore.base.progress import Progress
from kdstore.base.text import printable
from kdstore_client.advice import with_flags

MOST_LISTED_KEYS = 100


def say(*lines: str) -> None:
    over_progress_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
    click.echo(over_progress_bar + "\n".join(map(printable, lines)), err=True)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "kdstore":  # the server's loggers have handlers of their own
            say(f"Note: {with_flags(record.getMessage())}")


@contextmanager
def notices_shown() -> Iterator[None]:
    logger, handler = logging.getLogger("kdstore"), _Notices(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[Progress | None]:
    """A callback that draws one bar for each stage in turn; None unless standard error is a terminal."""
    if not wanted or not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    bars: dict[str, Any] = {}

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    def advance(stage: str, done: int, total: int | None) -> None:
        if stage not in bars:
            close()
            bars[stage] = tqdm(desc=stage, total=total, unit="", unit_scale=True, leave=False, dynamic_ncols=True)
        bars[stage].total = total
        bars[stage].update(done - bars[stage].n)

    try:
        yield advance
    finally:
        close()
