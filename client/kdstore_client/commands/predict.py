"""kdstore classify and kdstore regress."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from kdstore.errors import UsageError
from kdstore_client.options.output import Output, output_options
from kdstore_client.options.questions import Questions, question_options
from kdstore_client.options.search import SearchOptions, knn_options
from kdstore_client.options.shared import ties_option, voters_option, weights_option
from kdstore_client.options.target import Target, target_options

if TYPE_CHECKING:
    from kdstore.interface.index import Index
    from kdstore.tables.queries import QueryBatch


@click.command()
@voters_option
@weights_option
@ties_option
@click.option("--probabilities", is_flag=True, help="Add a column p_CLASS for every class.")
@knn_options
@output_options
@target_options
@question_options
def classify(
    target: Target,
    questions: Questions,
    k: int | None,
    weights: str | None,
    ties: str | None,
    probabilities: bool,
    search: SearchOptions,
    output: Output,
) -> None:
    """Label each query by its neighbours' vote.

    Prints query,label,probability. Both are empty for a query without a neighbour.

    \b
    Examples:
      kdstore classify iris.h5 --point 5.1,3.5,1.4,0.2
      kdstore classify grpc://127.0.0.1:50051 flowers.csv -k 7 --weights distance --probabilities
    """
    questions.require()
    from kdstore.base.arrow import from_numpy
    from kdstore.output.rows import BATCH_HITS, beside_queries, in_batches
    from kdstore.output.titles import class_titles

    def rows(index: "Index") -> Iterator[dict[str, Any]]:
        keywords, wanted = search.keywords(index), min(k or index.info.k, len(index))
        titles = class_titles(index) if probabilities else []

        def some(queries: "QueryBatch", start: int, stop: int) -> dict[str, Any]:
            batch = queries.part(start, stop)
            vote = index.classify(batch.points, wanted, weights=weights, ties=ties, **keywords)
            voted = vote.codes >= 0
            answers = {"label": vote.winners.to_arrow(), "probability": from_numpy(vote.probability, voted)}
            answers |= {title: from_numpy(vote.probabilities[:, code], voted) for code, title in enumerate(titles)}
            return beside_queries(batch, answers)

        for queries in questions.batches(index.info, output, BATCH_HITS // max(wanted, len(titles))):
            yield from in_batches(len(queries), 1, partial(some, queries))

    with target.open() as index:
        output.write(rows(index))


@click.command()
@click.option("--column", metavar="COLUMN", help="The numeric column to average. Default: the label.")
@voters_option
@weights_option
@knn_options
@output_options
@target_options
@question_options
def regress(
    target: Target,
    questions: Questions,
    column: str | None,
    k: int | None,
    weights: str | None,
    search: SearchOptions,
    output: Output,
) -> None:
    """Average a column over each query's neighbours.

    Prints query,value. The value is empty where no neighbour has one.

    \b
    Example:
      kdstore regress houses.h5 offers.csv --column price -k 10 --weights distance
    """
    questions.require()
    import numpy as np

    from kdstore.base.arrow import from_numpy
    from kdstore.output.rows import BATCH_HITS, beside_queries

    def rows(index: "Index") -> Iterator[dict[str, Any]]:
        name = column or index.info.label
        if name is None:
            raise UsageError("this index has no label to average; name a stored column with --column")
        keywords, wanted = search.keywords(index), min(k or index.info.k, len(index))
        for batch in questions.batches(index.info, output, BATCH_HITS // wanted):
            means = index.regress(batch.points, name, wanted, weights=weights, **keywords)
            yield beside_queries(batch, {"value": from_numpy(means, ~np.isnan(means))})

    with target.open() as index:
        output.write(rows(index))
