"""kdstore query."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from kdstore.base.limits import ALGORITHMS
from kdstore.errors import UsageError
from kdstore_client.options.output import Output, output_options
from kdstore_client.options.questions import Questions, question_options
from kdstore_client.options.search import SearchOptions, knn_options
from kdstore_client.options.shared import columns_option
from kdstore_client.options.target import Target, target_options
from kdstore_client.terminal import progress_bar

if TYPE_CHECKING:
    from kdstore.interface.index import Index
    from kdstore.tables.queries import QueryBatch


@click.command()
@click.option("-k", "--k", metavar="K", type=click.IntRange(1), default=1, show_default=True, help="Neighbours.")
@click.option("--self", "of_self", is_flag=True, help="Ask for every indexed point, leaving the point itself out.")
@click.option("--algorithm", type=click.Choice(ALGORITHMS), default="auto", help="'brute' scans every point instead.")
@columns_option
@knn_options
@output_options
@target_options
@question_options
def query(
    target: Target,
    questions: Questions,
    k: int,
    of_self: bool,
    algorithm: str,
    columns: str,
    search: SearchOptions,
    output: Output,
) -> None:
    """Find each query's nearest neighbours.

    TARGET is an index, or grpc://HOST:PORT[/NAME]. Prints query,rank,row,distance, the label and the stored columns.

    \b
    Examples:
      kdstore query cities.h5 --point 48.8584,2.2945 -k 3
      kdstore query cities.h5 photos.csv --with-input --max-distance 50km -o placed.csv
      kdstore query cities.h5 --self -k 2 --columns name -o pairs.parquet
    """
    questions.require(of_self, "a file of queries ('-' for standard input), --point, or --self")
    if of_self and algorithm == "brute":
        raise UsageError("--self always uses the tree; to check it, query the built file with --algorithm brute")
    from kdstore.interface.titles import HIT_COLUMNS
    from kdstore.output.rows import BATCH_HITS, ShownColumns, as_piece, hit_rows

    def rows(index: "Index") -> Iterator[dict[str, Any]]:
        records, keywords = ShownColumns(index, columns, HIT_COLUMNS), search.keywords(index)
        wanted = min(k, len(index))
        most = max(1, BATCH_HITS // wanted)
        own = _own_points(index, most, questions.with_input, output)
        for batch in own if of_self else questions.batches(index.info, output, most):
            if of_self:
                found = index.neighbors(wanted, rows=batch.numbers, **keywords)
            else:
                found = index.query(batch.points, wanted, algorithm=algorithm, **keywords)
            yield from hit_rows(batch, as_piece(*found, index.row_count), records, questions.with_input)

    with target.open() as index:
        output.write(rows(index))


def _own_points(index: "Index", most: int, with_columns: bool, output: Output) -> Iterator["QueryBatch"]:
    """The indexed rows as queries. The index has their points, so they carry none."""
    import numpy as np

    from kdstore.base.allowance import in_pieces
    from kdstore.tables.queries import QueryBatch

    def some(start: int, stop: int) -> QueryBatch:
        rows = np.arange(start, stop)
        own = index.fetch(rows, list(index.info.kinds)) if with_columns else {}
        return QueryBatch(np.empty((len(rows), 0)), rows, {name: cells.to_arrow() for name, cells in own.items()})

    with progress_bar(not output.is_terminal) as progress:
        for start, batch in in_pieces(index.row_count, min(most, 2**17), some):
            yield batch
            if progress:
                progress("querying", start + len(batch), index.row_count)
