"""Writing a stream of batches as a table, CSV, JSON Lines, JSON or Parquet."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from kdstore.base.arrow import is_text, text, texts
from kdstore.base.column import Column
from kdstore.base.threads import overlapped
from kdstore.output.render import csv_cells, joined, json_cells, terminal_cells

Rows = dict[str, Any]  # Arrow arrays of one length

_WIDEST_PADDING = 60  # one long cell does not widen its whole column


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
        parts = _aligned(every) if form == "table" else _json(first, every, as_array=form == "json")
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


def _aligned(batches: Iterable[Rows]) -> Iterator[Any]:
    """The first batch sets the widths; a later one can only widen them."""
    widths: dict[str, int] = {}
    for batch in batches:
        padded = []
        heading = not widths
        for name, values in batch.items():
            cells = pc.coalesce(terminal_cells(values), text(""))
            if heading:
                cells = pa.concat_arrays([terminal_cells(texts([name])), cells])
            widest = min(_WIDEST_PADDING, pc.max(pc.utf8_length(cells)).as_py() or 0)
            widths[name] = max(widths.get(name, 0), widest)
            pad = partial(pc.utf8_rpad if is_text(values) else pc.utf8_lpad, width=widths[name])
            padded.append(pad(cells))
        yield _bytes(joined(pc.utf8_rtrim(joined(*padded, by="  "), " "), "\n"))


def _write_parquet(first: Rows, batches: Iterable[Rows], stream: IO[bytes]) -> None:
    import pyarrow.parquet

    def table(batch: Rows) -> Any:
        return pa.Table.from_arrays(list(batch.values()), names=list(batch))

    with pyarrow.parquet.ParquetWriter(stream, table(first).schema) as writer:
        for batch in batches:
            writer.write_table(table(batch))
    stream.flush()
