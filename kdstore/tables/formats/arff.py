"""Weka's ARFF: a list of attributes, and then delimited text."""

import re
from dataclasses import replace
from itertools import chain

from kdstore.errors import DataError
from kdstore.tables.formats.delimited import read_delimited
from kdstore.tables.formats.input import Input
from kdstore.tables.formats.text import line_count, utf8
from kdstore.tables.table import Table

_ATTRIBUTE = re.compile(r"""[\r\n]\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(\S+)""", re.IGNORECASE)
_NUMERIC = ("numeric", "real", "integer")


def read(given: Input) -> Table:
    blocks = (re.sub(r"([\r\n])[ \t]*%[^\r\n]*", r"\1", "\n" + block)[1:] for block in given.blocks())
    head = next(blocks, "")
    start = re.search(r"(?i)[\r\n]\s*@data[ \t]*(\r\n|\r|\n)", head)
    if not start:
        raise DataError(f"{given.name} has no @data line")
    preamble, rows = head[: start.end()], head[start.end() :]
    utf8(preamble, given.name, 1)
    if rows.lstrip().startswith("{"):
        raise DataError(f"{given.name} is in a format that kdstore does not read: it is sparse ARFF")
    attributes = [
        (single or double or bare, kind.lower()) for single, double, bare, kind in _ATTRIBUTE.findall(preamble)
    ]
    quote = '"' if rows.count('"') > rows.count("'") else "'"
    delimiter = "," if "," in rows else None
    text = read_delimited(
        chain([head], blocks), given, skip_lines=line_count(preamble), header=False, quote=quote, delimiter=delimiter
    )
    if text.sample and len(text.names) != len(attributes):
        raise DataError(f"{given.name} lists {len(attributes)} attributes, but its rows have {len(text.names)} cells")
    categories = frozenset(column for column, (_, kind) in enumerate(attributes) if not kind.startswith(_NUMERIC))
    # By Weka's convention, a last attribute that lists its values is the class.
    label = len(attributes) - 1 if attributes and attributes[-1][1].startswith("{") else None
    declared = replace(text.declared, categories=categories, label=label)
    return Table(given.name, [name for name, _ in attributes], text.chunks, text.expected_rows, declared)
