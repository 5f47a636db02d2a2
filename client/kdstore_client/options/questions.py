"""Where a command's query points come from: files, or --point."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from kdstore.base.text import counted
from kdstore.errors import UsageError
from kdstore.spaces.metrics import METRICS
from kdstore_client.options.output import Output
from kdstore_client.options.shared import READ_OPTIONS, Numbers, grouped, skip_option
from kdstore_client.terminal import progress_bar, say

if TYPE_CHECKING:
    from kdstore.interface.info import IndexInfo
    from kdstore.tables.points import Skipped
    from kdstore.tables.queries import QueryBatch


@dataclass(frozen=True)
class Questions:
    queries: Sequence[str]
    point: Sequence[Sequence[float]]
    coords: str | None
    with_input: bool
    skip_bad_rows: bool
    reading: dict[str, Any]

    def require(
        self, other: bool = False, choices: str = "a file of queries ('-' for standard input), or --point"
    ) -> None:
        """`other` says whether the command has a third source of queries, and it was chosen."""
        if bool(self.queries) + bool(self.point) + other != 1:
            raise UsageError(f"give one of these: {choices}")

    def batches(
        self, info: "IndexInfo", output: Output, most: int, radius: str | None = None
    ) -> Iterator["QueryBatch"]:
        """At least one batch, each of at most `most` queries."""
        from kdstore.tables.points import Skipped
        from kdstore.tables.queries import read_queries, with_settled_types

        output.protect(*self.queries)
        skipped = Skipped() if self.skip_bad_rows else None
        batches: Iterable[QueryBatch]
        if self.point:
            batches = [self._typed_in(info)]
        else:
            batches = read_queries(
                self.queries,
                info,
                coords=self.coords,
                with_columns=self.with_input,
                radius=radius,
                skipped=skipped,
                **self.reading,
            )
            if self.with_input and output.form not in ("csv", "table"):  # those two show cells as they were typed
                batches = with_settled_types(batches)
        with progress_bar(bool(self.queries) and not output.is_terminal) as progress:
            for batch in batches:
                for start in range(0, max(1, len(batch)), max(1, most)):
                    yield (part := batch.part(start, start + max(1, most)))
                    if progress and len(part):
                        done = int(part.numbers[-1]) + 1
                        progress("querying", done, batch.expected_rows and max(done, batch.expected_rows))
        report_skipped(skipped)

    def _typed_in(self, info: "IndexInfo") -> "QueryBatch":
        import numpy as np

        from kdstore.base.arrow import from_numpy
        from kdstore.interface import checks
        from kdstore.spaces.ranges import check_coordinates
        from kdstore.tables.queries import QueryBatch

        points = np.concatenate([checks.query_matrix([point], info) for point in self.point])
        if unit := self.reading["angle_unit"]:
            from kdstore.tables.angles import factors_of

            points *= factors_of(unit, METRICS[info.metric])
        check_coordinates(points, "--point", METRICS[info.metric])
        own = dict(zip(info.coords, map(from_numpy, points.T), strict=True)) if self.with_input else {}
        return QueryBatch(points, np.arange(len(points)), own)


def report_skipped(skipped: "Skipped | None") -> None:
    if skipped and skipped.count:
        say(f"Skipped {counted(skipped.count, 'bad row')}. The first: {skipped.first}")


def _questions(
    queries: Sequence[str], point: Any, coords: str | None, with_input: bool, skip_bad_rows: bool, **reading: Any
) -> Questions:
    return Questions(queries, point, coords, with_input, skip_bad_rows, reading)


question_options = grouped(
    "questions",
    _questions,
    click.argument("queries", nargs=-1),
    click.option("--point", metavar="1,2,3", type=Numbers(), multiple=True, help="A query; on a geo index, LAT,LON."),
    click.option("--coords", metavar="A,B,C", help="The query file's coordinate columns. Default: matched by name."),
    click.option("--with-input", is_flag=True, help="Show each query's own columns, and keep queries with no hit."),
    skip_option,
    *READ_OPTIONS,
)
