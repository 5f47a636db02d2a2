"""The `kdstore` command: finds a subcommand, and turns whatever stops it into a message and an exit code."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NoReturn

import click

from kdstore.errors import KdstoreError, UsageError
from kdstore_client.advice import command_with, with_flags
from kdstore_client.terminal import notices_shown, say

# Each command's module in `commands`. Those import the engine inside their functions, which keeps --help quick.
COMMANDS = {
    "build": "build",
    "update": "update",
    "serve": "serve",
    "query": "nearest",
    "classify": "predict",
    "regress": "predict",
    "radius": "within",
    "count": "within",
    "box": "within",
    "get": "records",
    "export": "records",
    "evaluate": "evaluate",
    "tune": "tune",
    "plot": "plot",
    "info": "inspect",
    "verify": "inspect",
}
_TYPED = "kdstore.typed"  # in the context: the subcommand and its arguments


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"kdstore_client.commands.{COMMANDS[cmd_name]}"), cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _plain_failures(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _plain_failures(ctx), _unwinding_on_sigterm(), notices_shown():
            return super().invoke(ctx)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, arguments = super().resolve_command(ctx, args)
        ctx.meta[_TYPED] = command, list(arguments)
        return name, command, arguments


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="kdstore")
def main() -> None:
    """Exact nearest-neighbour search: build an index once, then query the file or a server.

    \b
    Examples:
      kdstore build cities.csv -o cities.h5
      kdstore query cities.h5 --point 48.8584,2.2945 -k 3
      kdstore serve cities.h5
    """


@contextmanager
def _plain_failures(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        hint = [f"Try '{error.ctx.command_path} --help'."] if error.ctx else []
        _fail(2, " ".join(error.format_message().split()), *hint)
    except KdstoreError as error:
        _fail(2 if isinstance(error, UsageError) else 1, *map(with_flags, error.causes), *_commands(error, ctx))
    except BrokenPipeError:
        _abandon_output()
        sys.exit(0)  # the reader has all that it wants
    except OSError as error:
        _fail(1, str(error))
    except MemoryError:
        _fail(1, "out of memory; ask for fewer neighbours, or build with a lower --memory")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _commands(error: KdstoreError, ctx: click.Context) -> list[str]:
    if not error.choices:
        return []
    heading = "To go on, run:" if len(error.choices) == 1 else "To go on, run one of these, the likeliest first:"
    return [heading, *(command_with(choice, *ctx.meta[_TYPED]) for choice in error.choices)]


def _fail(code: int, message: str, *more: str) -> NoReturn:
    say(f"Error: {message}", *more)
    try:
        sys.stdout.flush()
    except OSError:
        _abandon_output()
    sys.exit(code)


def _abandon_output() -> None:
    """Or Python would try to flush it again at exit, and complain."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """Exit through the `finally` blocks, which remove drafts and scratch files."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
