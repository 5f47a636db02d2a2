"""kdstore radius, count and box."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from kdstore.errors import UsageError
from kdstore.spaces.metrics import UNIT_NAMES
from kdstore_client.options.output import Output, output_options
from kdstore_client.options.questions import Questions, question_options
from kdstore_client.options.search import SearchOptions, ball_options, where_option
from kdstore_client.options.shared import Numbers, columns_option, grouped
from kdstore_client.options.target import Target, target_options

if TYPE_CHECKING:
    from kdstore.interface.index import Index
    from kdstore.interface.info import IndexInfo
    from kdstore.tables.queries import QueryBatch

_BATCH_ROWS = 2**17


@dataclass(frozen=True)
class Reach:
    """One radius, or a column of them."""

    radius: str | None
    radius_column: str | None
    unit: str | None

    def check(self, questions: Questions) -> None:
        questions.require()
        if (self.radius is None) == (self.radius_column is None):
            raise UsageError("give either -r RADIUS or --radius-column COLUMN")
        if self.radius_column and not questions.queries:
            raise UsageError("--radius-column needs a file of queries; with --point, give -r RADIUS")

    def paired(self, questions: Questions, info: "IndexInfo", output: Output) -> Iterator[tuple["QueryBatch", Any]]:
        """Each batch of queries, with its radii."""
        from kdstore.interface.spelling import in_index_unit, parse_distance

        single = None if self.radius is None else parse_distance(self.radius + (self.unit or ""), info)
        for batch in questions.batches(info, output, _BATCH_ROWS, self.radius_column):
            yield batch, in_index_unit(batch.radii, self.unit, info) if single is None else single


reach_options = grouped(
    "reach",
    Reach,
    click.option("-r", "--radius", metavar="DISTANCE", help="Inclusive. Takes a unit on a geo or sky index: 300km."),
    click.option("--radius-column", metavar="COLUMN", help="A column of the query file with each query's radius."),
    click.option("--unit", type=click.Choice(UNIT_NAMES), help="That column's unit. Default: m for geo, deg for sky."),
)


@click.command()
@reach_options
@click.option("--limit", metavar="N", type=click.IntRange(1), help="Only the nearest N hits of each query.")
@columns_option
@ball_options
@output_options
@target_options
@question_options
def radius(
    target: Target,
    questions: Questions,
    reach: Reach,
    limit: int | None,
    columns: str,
    search: SearchOptions,
    output: Output,
) -> None:
    """List the points within a radius, nearest first.

    Prints query,rank,row,distance, the label and the stored columns.

    \b
    Examples:
      kdstore radius cities.h5 --point -22.57,17.08 -r 300km --where cc=NA
      kdstore radius stars.h5 sources.csv --radius-column error --unit arcsec --limit 1
    """
    reach.check(questions)
    import numpy as np

    from kdstore.interface.titles import HIT_COLUMNS
    from kdstore.output.rows import ShownColumns, as_piece, hit_rows

    def rows(index: "Index") -> Iterator[dict[str, Any]]:
        records, keywords = ShownColumns(index, columns, HIT_COLUMNS), search.keywords(index)
        nothing = as_piece(np.empty((0, 1)), np.empty((0, 1), np.int64), index.row_count)
        for batch, radii in reach.paired(questions, index.info, output):
            for piece in index.iter_radius(batch.points, radii, limit=limit, **keywords) if len(batch) else [nothing]:
                yield from hit_rows(batch, piece, records, questions.with_input)

    with target.open() as index:
        output.write(rows(index))


@click.command()
@reach_options
@ball_options
@output_options
@target_options
@question_options
def count(target: Target, questions: Questions, reach: Reach, search: SearchOptions, output: Output) -> None:
    """Count the points within a radius.

    Prints query,count.

    \b
    Example:
      kdstore count cities.h5 --point 48.8584,2.2945 -r 25mi
    """
    reach.check(questions)
    from kdstore.base.arrow import from_numpy
    from kdstore.output.rows import beside_queries

    with target.open() as index:
        keywords = search.keywords(index)
        output.write(
            beside_queries(batch, {"count": from_numpy(index.count(batch.points, radii, **keywords))})
            for batch, radii in reach.paired(questions, index.info, output)
        )


@click.command()
@click.option("--low", metavar="1,2,3", type=Numbers(), required=True, help="The low corner; -inf leaves a side open.")
@click.option("--high", metavar="1,2,3", type=Numbers(), required=True, help="The high corner.")
@columns_option
@where_option
@output_options
@target_options
def box(
    target: Target, low: Sequence[float], high: Sequence[float], columns: str, where: Sequence[str], output: Output
) -> None:
    """List the points between two corners, by row.

    Prints the row, the coordinates, the label and the stored columns. On a geo index the corners are south,west and
    north,east; a west greater than its east crosses the date line.

    \b
    Example:
      kdstore box cities.h5 --low -20,175 --high -15,-175
    """
    from kdstore.interface.spelling import parse_where
    from kdstore.output.rows import ShownColumns, listed_rows

    def rows(index: "Index") -> Iterator[dict[str, Any]]:
        records = ShownColumns(index, columns, ("row",), default=index.info.coords)
        yield from listed_rows(records, index.iter_box([low], [high], where=parse_where(where, index)))

    with target.open() as index:
        output.write(rows(index))
