"""Writing a stream of batches as a table, CSV, JSON Lines, JSON or Parquet."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any

import pyarrow as pa

from kdstore.base.arrow import texts
from kdstore.base.column import Column
from kdstore.base.threads import overlapped
from kdstore.interface.hit_table import Rows
from kdstore.output.fitting import aligned_lines
from kdstore.output.render import csv_cells, joined, json_cells


def write_table(batches: Iterable[Rows], stream: IO[bytes], form: str, formula_guard: bool = True) -> None:
    """There is at least one batch, and all have the same names and types. `form` is one of OUTPUT_FORMATS."""
    rest = iter(batches)
    first = next(rest)
    every = chain([first], rest)
    if form == "parquet":
        _write_parquet(first, every, stream)
        return
    if form == "csv":
        parts = _csv(first, every, stream.isatty(), formula_guard)
    else:
        parts = _aligned(every, stream) if form == "table" else _json(first, every, as_array=form == "json")
    for part in parts:
        stream.write(part)
    stream.flush()


def _bytes(lines: Any) -> Any:
    return Column.from_arrow(lines).values.data


def _csv(first: Rows, batches: Iterable[Rows], terminal: bool, formula_guard: bool) -> Iterator[Any]:
    def lines(columns: Iterable[Any]) -> Any:
        *most, last = (csv_cells(cells, terminal, formula_guard) for cells in columns)
        return _bytes(joined(*most, joined(last, "\n"), by=","))

    yield lines(texts([name]) for name in first)
    yield from overlapped(lines, (batch.values() for batch in batches))


def _json(first: Rows, batches: Iterable[Rows], as_array: bool) -> Iterator[Any]:
    keys = [f", {key}: " for key in json_cells(texts(list(first))).to_pylist()]
    opening = ",\n{" if as_array else "{"
    keys[0] = opening + keys[0].removeprefix(", ")

    def lines(batch: Rows) -> Any:
        members = chain.from_iterable(zip(keys, map(json_cells, batch.values()), strict=True))
        return _bytes(joined(*members, "}" if as_array else "}\n"))

    parts = filter(len, overlapped(lines, batches))
    if as_array:
        yield b"[" + bytes(next(parts, b""))[1:]  # no comma before the first object
    yield from parts
    if as_array:
        yield b"\n]\n"


def _aligned(batches: Iterable[Rows], stream: IO[bytes]) -> Iterator[Any]:
    return map(_bytes, aligned_lines(batches, shutil.get_terminal_size().columns if stream.isatty() else None))


def _write_parquet(first: Rows, batches: Iterable[Rows], stream: IO[bytes]) -> None:
    import pyarrow.parquet

    def table(batch: Rows) -> Any:
        return pa.Table.from_arrays(list(batch.values()), names=list(batch))

    with pyarrow.parquet.ParquetWriter(stream, table(first).schema) as writer:
        for batch in batches:
            writer.write_table(table(batch))
    stream.flush()
