"""docs/commands.md is every command's --help. Run this file with Python to write it again."""

import shlex
from pathlib import Path

import click
import pytest

from kdstore_client.cli import COMMANDS, main

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
HEAD = """# Command reference

Each command's `--help`, as written by `python tests/cli/test_reference.py`. See [the command line](command-line.md)
for what the commands share.
"""


def context(name):
    parent = click.Context(main, info_name="kdstore", terminal_width=118, **main.context_settings)
    return click.Context(main.get_command(parent, name), parent, name)


def reference():
    return HEAD + "".join(f"\n## {name}\n\n```text\n{context(name).get_help()}\n```\n" for name in COMMANDS)


def test_the_reference_matches_the_help():
    assert PAGE.read_text() == reference(), "run: python tests/cli/test_reference.py"


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_in_the_help_parse(name):
    ctx = context(name)
    examples = [shlex.split(line) for line in ctx.command.help.splitlines() if line.strip().startswith("kdstore ")]
    assert any(words[1] == name for words in examples)
    for words in examples:
        other = context(words[1])
        other.command.make_parser(other).parse_args(words[2:])


if __name__ == "__main__":
    PAGE.write_text(reference())
