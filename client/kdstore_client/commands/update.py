"""kdstore update."""

import time
from collections.abc import Sequence
from typing import Any

import click

import kdstore
from kdstore.base.text import counted
from kdstore.errors import UsageError
from kdstore_client.options.shared import memory_option, read_options, scheduler_option, threads_option
from kdstore_client.options.target import is_address
from kdstore_client.terminal import MOST_LISTED_KEYS, progress_bar, say


@click.command()
@click.argument("index")
@click.argument("changes", nargs=-1)
@click.option("--delete", metavar="FILE", help="The keys of the rows to remove, one a line; '-' is standard input.")
@memory_option
@threads_option
@scheduler_option
@read_options
def update(index: str, changes: Sequence[str], delete: str | None, reading: dict[str, Any], **options: Any) -> None:
    """Replace, append and remove rows of an index.

    CHANGES are files with the index's columns. A row replaces the one that has its key, and is otherwise appended.
    The index is built anew with its own settings, and a server that has it swaps it in.

    \b
    Examples:
      kdstore update stores.h5 changes.csv --delete closed.txt
      kdstore update survey new/*.laz --memory 1GB
    """
    if is_address(index):
        raise UsageError("update writes the index itself; run it where the file is, and give its path")
    if not changes and delete is None:
        raise UsageError("give a file of changes, or --delete FILE, or both")
    if delete == "-" and "-" in changes:
        raise UsageError("standard input can hold the changes or the keys to delete, but not both")
    from kdstore.tables.names import listed

    started = time.monotonic()
    with progress_bar() as progress:
        done = kdstore.update(index, list(changes) or None, delete=delete, progress=progress, **options, **reading)
    counts = f"{done.replaced:,} replaced, {done.appended:,} appended, {done.deleted:,} deleted"
    say(f"Updated {index}: {counts}, {time.monotonic() - started:.1f} s")
    if done.unknown:
        say(f"{counted(len(done.unknown), 'unknown key')}, not deleted: {listed(done.unknown, MOST_LISTED_KEYS)}")
