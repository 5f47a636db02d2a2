"""kdstore get and kdstore export."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from kdstore.base.text import counted
from kdstore.errors import DataError, UsageError
from kdstore_client.options.output import Output, output_options
from kdstore_client.options.shared import columns_option
from kdstore_client.options.target import Target, target_options
from kdstore_client.terminal import MOST_LISTED_KEYS, progress_bar, say

if TYPE_CHECKING:
    from kdstore.interface.index import Index


@click.command()
@columns_option
@output_options
@target_options
@click.argument("keys", nargs=-1)
@click.option("--keys-file", metavar="FILE", help="Read the keys from here, one a line; '-' is standard input.")
def get(target: Target, keys: Sequence[str], keys_file: str | None, columns: str, output: Output) -> None:
    """Print the rows that have some keys.

    Prints the row, the coordinates, the label and the stored columns. If a key is unknown, it prints the others and
    exits with 1.

    \b
    Examples:
      kdstore get stores.h5 1042 1043
      kdstore get grpc://127.0.0.1:50051 --keys-file wanted.txt -o stores.csv
    """
    if bool(keys) == bool(keys_file):
        raise UsageError("give either keys or --keys-file FILE")
    import numpy as np

    from kdstore.interface.keys import key_name
    from kdstore.output.rows import ShownColumns, listed_rows
    from kdstore.tables.changes import read_keys
    from kdstore.tables.names import listed

    unknown: list[str] = []

    def rows(index: "Index") -> Iterator[dict[str, Any]]:
        records = ShownColumns(index, columns, ("row",), default=index.info.coords)
        wanted = read_keys(keys_file, key_name(index.info), None) if keys_file else [list(keys)]
        yield from listed_rows(records, map(partial(known_rows, index), wanted))

    def known_rows(index: "Index", some: list[str]) -> Any:
        found = index.rows_of(some)
        unknown.extend(some[place] for place in np.flatnonzero(found == index.row_count))
        return found[found != index.row_count]

    output.protect(*filter(None, [keys_file]))
    with target.open() as index:
        output.write(rows(index))
    if unknown:
        raise DataError(f"{counted(len(unknown), 'unknown key')}: {listed(unknown, MOST_LISTED_KEYS)}")


@click.command()
@output_options
@target_options
def export(target: Target, output: Output) -> None:
    """Write out every row of an index.

    The columns have the names and the order of the table that was built. Parquet keeps every value and type.

    \b
    Examples:
      kdstore export stores.h5 -o stores.parquet
      kdstore export grpc://127.0.0.1:50051 -o stores.csv
    """
    from kdstore.output.export import exported_rows
    from kdstore.output.render import count_formulas

    guarded = 0

    def counting(batch: dict[str, Any]) -> dict[str, Any]:
        nonlocal guarded
        guarded += sum(map(count_formulas, batch.values()))
        return batch

    with target.open() as index, progress_bar(not output.is_terminal) as progress:
        batches = exported_rows(index, output.form != "parquet", progress)
        if output.form == "csv" and output.formula_guard:
            from kdstore.base.arrow import texts

            guarded, batches = count_formulas(texts(index.info.table_names)), map(counting, batches)
        output.write(batches)
    if guarded:
        say(
            f"Note: {counted(guarded, 'cell')} that a spreadsheet would run as a formula got a leading '. For the "
            "exact values, export to Parquet or give --no-formula-guard."
        )
