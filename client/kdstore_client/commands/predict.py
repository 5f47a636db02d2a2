"""kdstore classify and kdstore regress."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from kdstore_client.options.output import Output, output_options
from kdstore_client.options.questions import Questions, question_options
from kdstore_client.options.search import SearchOptions, knn_options
from kdstore_client.options.shared import power_option, ties_option, voters_option, weights_option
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
    from kdstore.output.facts import class_titles
    from kdstore.output.rows import BATCH_HITS, beside_queries, in_batches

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
@click.option(
    "--column", "columns", metavar="A,B", multiple=True, help="The numeric columns to average. Default: the label."
)
@voters_option
@weights_option
@power_option
@knn_options
@output_options
@target_options
@question_options
def regress(
    target: Target,
    questions: Questions,
    columns: tuple[str, ...],
    k: int | None,
    weights: str | None,
    power: float | None,
    search: SearchOptions,
    output: Output,
) -> None:
    """Average columns over each query's neighbours.

    Prints query,value or, for several columns, their names. A value is empty where no neighbour has one.

    \b
    Examples:
      kdstore regress houses.h5 offers.csv --column price -k 10 --weights distance
      kdstore regress stations.h5 grid.csv --column rain,wind --power 2
    """
    questions.require()
    import numpy as np

    from kdstore.base.arrow import from_numpy
    from kdstore.interface.titles import averaged_names, mean_titles
    from kdstore.output.rows import BATCH_HITS, beside_queries

    def rows(index: "Index") -> Iterator[dict[str, Any]]:
        names, keywords, wanted = (
            averaged_names(index.info, columns),
            search.keywords(index),
            min(k or index.info.k, len(index)),
        )
        for batch in questions.batches(index.info, output, BATCH_HITS // (wanted * len(names))):
            means = index.regress(batch.points, names, wanted, weights=weights, power=power, **keywords).T
            answers = (from_numpy(values, ~np.isnan(values)) for values in means)
            yield beside_queries(batch, dict(zip(mean_titles(names), answers, strict=True)))

    with target.open() as index:
        output.write(rows(index))
