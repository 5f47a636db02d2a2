"""Point clouds as text, in PTS or XYZ form: x, y and z come first, and any intensity or colour after them."""

import re
from dataclasses import replace

from kdstore.tables.formats.delimited import read_delimited
from kdstore.tables.formats.input import Input
from kdstore.tables.names import find_xyz
from kdstore.tables.survey import Survey
from kdstore.tables.table import Table

_COUNT = re.compile(r"([\r\n])[ \t]*\d+[ \t]*(?=[\r\n])")  # each scan may start with its number of points


def read(given: Input) -> Table:
    table = read_delimited((_COUNT.sub(r"\1", "\n" + block)[1:] for block in given.blocks()), given)
    if table.sample:
        position = find_xyz(table.header) or (() if table.named else tuple(Survey(table).holding("numbers")[:3]))
        table.declared = replace(table.declared, position=position if len(position) > 1 else ())
    return table
