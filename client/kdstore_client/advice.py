"""An error's advice in the command line's terms: flags for keywords, and a whole command for each choice."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

import click

from kdstore.errors import Choice
from kdstore.tables.options import with_part

_KEYWORD = re.compile(r"`(\w+)=('?)([^`]*)\2`")


def with_flags(text: str) -> str:
    """`label='none'` becomes --label none."""

    def flag(found: re.Match[str]) -> str:
        value = {"True": True, "False": False}.get(found[3], found[3])
        return " ".join(_words(found[1], value)).strip()

    return _KEYWORD.sub(flag, text)


def command_with(choice: Choice, command: click.Command, arguments: Sequence[str]) -> str:
    """The command as it was typed, with a choice's options in place of any that they overrule."""
    choice = dict(choice)
    if "data" in choice:
        arguments = with_part(arguments, choice.pop("data"))
    overruled = {
        flag: option
        for option in command.params
        if isinstance(option, click.Option) and option.name in choice
        for flag in (*option.opts, *option.secondary_opts)
    }
    end = arguments.index("--") if "--" in arguments else len(arguments)
    kept, typed = [], iter(arguments[:end])
    for word in typed:
        flag, has_value, _ = word.partition("=")
        if flag not in overruled:
            kept.append(word)
        elif not has_value and not overruled[flag].is_flag:
            next(typed, None)
    added = [word for name, value in choice.items() for word in _words(name, value)]
    return shlex.join(["kdstore", str(command.name), *kept, *added, *arguments[end:]])


def _words(name: str, value: Any) -> list[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    return [f"--{flag}", str(value)]
