"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from kdstore.base.limits import TIES, WEIGHTS
from kdstore.errors import UsageError
from kdstore.tables.options import ANGLE_UNITS, INPUT_FORMATS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def grouped(keyword: str, make: Callable[..., Any], *parameters: Decorator) -> Decorator:
    """Add several parameters to a command, which receives them as one argument: `keyword=make(**values)`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def gathered(**values: Any) -> Any:
            group = make(**{name: values.pop(name) for name in names})
            return command(**values, **{keyword: group})

        declared = vars(gathered)["__click_params__"] = list(getattr(command, "__click_params__", []))
        before = len(declared)
        for parameter in reversed(parameters):
            parameter(gathered)
        names = [parameter.name for parameter in declared[before:]]
        return gathered

    return decorate


class Numbers(click.ParamType):  # type: ignore[type-arg]
    name = "numbers"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[float, ...]:
        from kdstore.interface.spelling import parse_numbers

        try:
            return tuple(parse_numbers(value))
        except UsageError as error:
            self.fail(str(error), param, ctx)


READ_OPTIONS = (
    click.option(
        "--input-format",
        metavar="NAME",
        type=click.Choice(INPUT_FORMATS),
        help=f"One of {', '.join(INPUT_FORMATS)}. Default: by content and name.",
    ),
    click.option("--encoding", metavar="NAME", help="Of a text file, such as cp1252. Default: UTF-8."),
    click.option("--delimiter", metavar="CHAR", help="One character, 'tab', or 'space' for any run of blanks."),
    click.option("--quote", metavar="CHAR", help="The mark around quoted cells (default \"), or 'none'."),
    click.option("--decimal", metavar=".|,", help="The decimal mark; the other may then separate thousands."),
    click.option("--header/--no-header", default=None, help="Whether a row of names comes first."),
    click.option("--skip-lines", metavar="N", type=click.IntRange(0), help="Lines to pass over at the top."),
    click.option("--angle-unit", type=click.Choice(ANGLE_UNITS), help="Of geo or sky coordinates. Default: degrees."),
)
read_options = grouped("reading", dict, *READ_OPTIONS)  # keywords for open_source and read_queries
skip_option = click.option("--skip-bad-rows", is_flag=True, help="Leave bad rows out; the others keep their numbers.")
p_option = click.option("-p", "--p", type=float, help="Minkowski p, from 1 to inf. Default: the index's.")
threads_option = click.option("--threads", metavar="N", type=int, help="For local work. Default: every core, as is -1.")
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="For a shard set: do the work on this Dask scheduler's workers."
)
memory_option = click.option(
    "--memory", metavar="SIZE", help="Such as 512MB; a larger build works through scratch files."
)
voters_option = click.option(
    "-k", "--k", metavar="K", type=click.IntRange(1), help="Neighbours. Default: the index's, or 5."
)
weights_option = click.option(
    "--weights", type=click.Choice(WEIGHTS), help="How much a neighbour counts. Default: the index's, or uniform."
)
ties_option = click.option(
    "--ties", type=click.Choice(TIES), help="Who wins a tied vote. Default: the index's, or lowest."
)
columns_option = click.option(
    "--columns", metavar="all|none|A,B", default="all", help="What to show of each point. Default: label and stored."
)
power_option = click.option("--power", type=float, help="Weigh a neighbour by 1 / distance to this power.")
target_column_option = click.option("--column", metavar="COLUMN", help="Score the mean of this numeric column instead.")
as_classes_option = click.option(
    "--as-classes", is_flag=True, help="Score a vote although the label looks like a measurement."
)
