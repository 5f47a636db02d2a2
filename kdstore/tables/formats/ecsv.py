"""Astropy's ECSV: delimited text under a header in YAML, which gives each column's unit."""

import re
from dataclasses import replace
from itertools import chain

from kdstore.errors import import_extra
from kdstore.tables.formats.astro import angle_units
from kdstore.tables.formats.delimited import read_delimited
from kdstore.tables.formats.input import Input
from kdstore.tables.formats.text import split_lines
from kdstore.tables.table import Table


def read(given: Input) -> Table:
    blocks = given.blocks()
    head = next(blocks, "")
    comments = split_lines(found[0]) if (found := re.match(r"(#[^\n]*\n)+", head)) else []
    if not any(line.startswith("# datatype:") for line in comments):
        return read_delimited(chain([head], blocks), given)
    meta = import_extra("astropy.table.meta", "sky", "reading ECSV")
    about = meta.get_header_from_yaml(line[2:].rstrip("\r\n") for line in comments if not line.startswith("##"))
    table = read_delimited(
        chain([head], blocks),
        given,
        skip_lines=len(comments),
        header=True,
        delimiter=about.get("delimiter", " "),
        quote='"',
    )
    units = angle_units(column.get("unit") for column in about["datatype"])
    texts = frozenset(place for place, column in enumerate(about["datatype"]) if column["datatype"] == "string")
    table.declared = replace(table.declared, degrees_per_unit=units, categories=texts)
    return table
