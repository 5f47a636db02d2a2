"""kdstore evaluate."""

import json
from dataclasses import asdict
from typing import IO, TYPE_CHECKING, Any

import click

from kdstore.base.text import counted
from kdstore.tables.options import ReadOptions
from kdstore_client.options.output import Output, output_options
from kdstore_client.options.questions import report_skipped
from kdstore_client.options.search import SearchOptions, knn_options
from kdstore_client.options.shared import (
    as_classes_option,
    power_option,
    read_options,
    skip_option,
    target_column_option,
    ties_option,
    voters_option,
    weights_option,
)
from kdstore_client.options.target import Target, target_options
from kdstore_client.terminal import progress_bar, say

if TYPE_CHECKING:
    from kdstore.learn.evaluate import Evaluation
    from kdstore.learn.targets import Regression

WIDEST_MATRIX = 30  # classes that fit across a terminal
LISTED_MISTAKES = 20


@click.command()
@voters_option
@weights_option
@ties_option
@target_column_option
@power_option
@as_classes_option
@knn_options
@output_options
@target_options
@click.argument("test", nargs=-1)
@click.option("--label", metavar="COLUMN", help="The test file's true labels. Default: as in the index.")
@click.option("--coords", metavar="A,B,C", help="The test file's coordinate columns. Default: matched by name.")
@skip_option
@read_options
def evaluate(
    target: Target,
    test: tuple[str, ...],
    label: str | None,
    coords: str | None,
    skip_bad_rows: bool,
    reading: dict[str, Any],
    search: SearchOptions,
    output: Output,
    column: str | None,
    power: float | None,
    as_classes: bool,
    **rule: Any,
) -> None:
    """Score the vote against true labels.

    Prints the accuracy, each class's precision and recall, and the confusion matrix. Without a TEST file, each
    indexed point is classified by all the others (leave-one-out). With --column it scores a regression instead, and
    prints its RMSE, MAE and R².

    \b
    Examples:
      kdstore evaluate digits.h5 optdigits.tes -k 3
      kdstore evaluate penguins.h5 --column body_mass
      kdstore evaluate grpc://127.0.0.1:50051 --weights distance --format json
    """
    from kdstore.learn.evaluate import evaluate as run
    from kdstore.learn.targets import Regression
    from kdstore.tables.points import Skipped

    output.protect(*test)
    skipped = Skipped() if skip_bad_rows else None
    options = {"label": label, "coords": coords, "skipped": skipped, **reading}
    given = {name: value for name, value in options.items() if value != getattr(ReadOptions, name, None)}
    with target.open() as index, progress_bar() as progress:
        rule["weights"] = rule["weights"] or (None if power is None else "distance")
        given |= {"column": column, "power": power, "as_classes": as_classes}
        rule = {name: value or getattr(index.info, name) for name, value in rule.items()}
        result = run(index, test or None, progress=progress, **rule, **search.keywords(index), **given)
    report_skipped(skipped)
    setting = f"k={rule['k']}" if test else f"k={rule['k']}, leave-one-out"
    if isinstance(result, Regression):
        _write_errors(result, {"k": rule["k"], "weights": rule["weights"]}, setting, output)
        return
    summary = _summary(result, setting)
    if output.form in ("json", "table"):
        with output.open() as stream:
            if output.form == "json":
                stream.write(json.dumps(_report(result) | rule).encode() + b"\n")
            else:
                _write_text(result, summary, stream)
    else:
        output.write([_per_class(result) | _whole(result)])
        say(summary)


def _write_errors(result: "Regression", rule: dict[str, Any], setting: str, output: Output) -> None:
    import numpy as np

    from kdstore.base.arrow import from_numpy

    notes = [f"{result.verdict} ({counted(result.total, 'point')}), {setting}"]
    notes += [f"{result.unanswered:,} without a neighbour's value"] * bool(result.unanswered)
    notes += [f"{result.unlabelled:,} without a true value"] * bool(result.unlabelled)
    if output.form in ("json", "table"):
        report = {name: None if value != value else value for name, value in asdict(result).items()} | rule
        with output.open() as stream:
            stream.write(f"{json.dumps(report) if output.form == 'json' else '; '.join(notes)}\n".encode())
    else:
        output.write([{name: from_numpy(np.array([value])) for name, value in asdict(result).items()}])
        say("; ".join(notes))


def _summary(result: "Evaluation", setting: str) -> str:
    notes = [f"accuracy {result.accuracy:.2%} ({result.correct:,} of {result.total:,}), {setting}"]
    if result.unanswered:
        notes.append(f"{result.unanswered:,} without a voter, counted as wrong")
    if result.unlabelled:
        notes.append(f"{counted(result.unlabelled, 'point')} without a label, not scored")
    return "; ".join(notes)


def _report(result: "Evaluation") -> dict[str, Any]:
    totals = ("accuracy", "correct", "total", "unanswered", "unlabelled")
    return {name: getattr(result, name) for name in totals} | {
        "classes": result.classes,
        **{name: cells.to_pylist() for name, cells in _per_class(result).items() if name != "label"},
        "confusion": result.confusion.tolist() if result.has_matrix else None,
        "mistakes": [dict(zip(("label", "predicted", "count"), cell, strict=True)) for cell in result.mistakes],
    }


def _per_class(result: "Evaluation") -> dict[str, Any]:
    from kdstore.base.arrow import from_numpy, texts

    shares = {"precision": result.precision, "recall": result.recall}
    return {
        "label": texts(list(map(str, result.classes))),
        "support": from_numpy(result.support),
        **{name: from_numpy(values, values >= 0) for name, values in shares.items()},
    }


def _whole(result: "Evaluation") -> dict[str, Any]:
    """What a single table has to carry beside each class: the overall accuracy, and its row of the matrix."""
    import numpy as np

    from kdstore.base.arrow import from_numpy

    columns = {"accuracy": np.full(len(result.classes), result.accuracy)}
    if result.has_matrix:
        columns |= {f"as_{label}": counts for label, counts in zip(result.classes, result.confusion.T, strict=True)}
    return {name: from_numpy(values) for name, values in columns.items()}


def _write_text(result: "Evaluation", summary: str, stream: IO[bytes]) -> None:
    from kdstore.base.arrow import from_numpy, texts
    from kdstore.output.writers import write_table

    def section(title: str, columns: dict[str, Any]) -> None:
        stream.write(f"{title}\n\n".encode())
        write_table([columns], stream, "table")

    def percentages(shares: Any) -> Any:
        return texts([f"{share:7.2%}" if share >= 0 else "" for share in shares])

    classes = _per_class(result)
    section(summary, classes | {"precision": percentages(result.precision), "recall": percentages(result.recall)})
    if len(result.classes) <= WIDEST_MATRIX:
        counts = dict(zip(map(str, result.classes), map(from_numpy, result.confusion.T), strict=True))
        corner = next(blank for width in range(len(counts) + 1) if (blank := " " * width) not in counts)
        section("\nconfusion matrix: true classes down, predicted across", {corner: classes["label"], **counts})
    elif mistakes := result.mistakes[:LISTED_MISTAKES]:
        cells = (texts(["" if cell is None else str(cell) for cell in cells]) for cells in zip(*mistakes, strict=True))
        section("\ncommonest mistakes", dict(zip(("label", "predicted", "count"), cells, strict=True)))
