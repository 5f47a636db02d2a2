"""Where results go, and in what format."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import click

from kdstore.errors import UsageError
from kdstore.output import OUTPUT_FORMATS
from kdstore_client.options.shared import grouped

_SUFFIXES = {".ndjson": "jsonl", ".pq": "parquet"} | {f".{form}": form for form in OUTPUT_FORMATS}
_UNWRITTEN = (".xlsx", ".xls", ".npy", ".npz", ".h5", ".hdf5", ".las", ".laz", ".ply", ".tsv", ".bz2", ".xz", ".zip")


@dataclass(frozen=True)
class Output:
    path: Path | None  # None for standard output
    form: str  # one of OUTPUT_FORMATS
    formula_guard: bool = True

    @classmethod
    def chosen(cls, output: str | None, form: str | None, no_formula_guard: bool = False) -> "Output":
        if output in (None, "-", "/dev/stdout"):
            if form == "parquet" and sys.stdout.isatty():
                raise UsageError("Parquet is not for a terminal; give -o FILE")
            return cls(None, form or ("table" if sys.stdout.isatty() else "csv"), not no_formula_guard)
        suffix = Path(str(output).lower().removesuffix(".gz")).suffix
        if form is None and suffix in _UNWRITTEN:
            raise UsageError(f"results cannot be written as {suffix}; use .csv, .jsonl, .json or .parquet")
        return cls(Path(str(output)), form or _SUFFIXES.get(suffix, "csv"), not no_formula_guard)

    @property
    def is_terminal(self) -> bool:
        return self.path is None and sys.stdout.isatty()

    def protect(self, *inputs: str) -> None:
        """Refuse to write over an index, or over a file that the command reads."""
        from kdstore.tables.opening import is_hdf5, locate

        if self.path is None or not self.path.is_file():
            return
        files = (locate(item)[0] for item in inputs)
        is_index = is_hdf5(self.path) or self.path.name == "manifest.json"
        if is_index or any(file and file.exists() and file.samefile(self.path) for file in files):
            raise UsageError(f"{self.path} is an index or an input, and would be lost; choose another -o FILE")

    def write(self, batches: Iterable[dict[str, Any]]) -> None:
        """Batches of Arrow columns, at least one."""
        from kdstore.output.writers import write_table

        with self.open() as stream:
            write_table(batches, stream, self.form, self.formula_guard)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """A file appears only when it is whole."""
        import gzip

        from kdstore.base.atomic import publish, storage_errors

        with storage_errors(f"write {self.path or 'the results'}"), ExitStack() as stack:
            if self.path is None:
                yield sys.stdout.buffer
                sys.stdout.buffer.flush()
                return
            self.protect()
            direct = self.path.is_fifo() or self.path.is_char_device()
            stream: Any = (
                stack.enter_context(self.path.open("wb")) if direct else stack.enter_context(publish(self.path)).file
            )
            if self.path.suffix.lower() == ".gz":
                stream = stack.enter_context(gzip.GzipFile("", "wb", 1, stream))
            yield stream


output_options = grouped(
    "output",
    Output.chosen,
    click.option("-o", "--output", metavar="FILE", help="Write here instead of to standard output."),
    click.option(
        "--format",
        "form",
        type=click.Choice(OUTPUT_FORMATS),
        help="Default: by the name of FILE; else a table on a terminal, and CSV in a pipe.",
    ),
    click.option("--no-formula-guard", is_flag=True, help="In CSV, put no ' before text that a spreadsheet would run."),
)
