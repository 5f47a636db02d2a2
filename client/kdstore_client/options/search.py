"""The options of a search, as the keywords of an index's methods."""

from typing import TYPE_CHECKING, Any

import click

from kdstore_client.options.shared import grouped, p_option, threads_option

if TYPE_CHECKING:
    from kdstore.interface.index import Index

where_option = click.option(
    "--where",
    metavar="TEST",
    multiple=True,
    help="Only points that pass: cc=DE,FR, 'id!=7', day=2020-01-01.. or 'cc=NA or height>=5'. Repeat for more.",
)
max_distance_option = click.option(
    "--max-distance", metavar="DISTANCE", help="Ignore neighbours beyond it. Takes a unit on a geo or sky index."
)


class SearchOptions:
    """The options that were given. Some can be read only once the index is known, as they name its columns or units."""

    def __init__(self, **given: Any) -> None:
        self._given = {name: value for name, value in given.items() if value is not None}

    def keywords(self, index: "Index") -> dict[str, Any]:
        from kdstore.interface.spelling import parse_distance, parse_where

        parsers: dict[str, Any] = {
            "where": parse_where,
            "max_distance": lambda text, index: parse_distance(text, index.info),
        }
        return {name: parsers[name](value, index) if name in parsers else value for name, value in self._given.items()}


knn_options = grouped("search", SearchOptions, p_option, max_distance_option, where_option, threads_option)
ball_options = grouped("search", SearchOptions, p_option, where_option, threads_option)
