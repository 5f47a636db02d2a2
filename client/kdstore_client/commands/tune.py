"""kdstore tune."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import kdstore
from kdstore.base.limits import WEIGHTS
from kdstore.errors import UsageError
from kdstore_client.options.output import Output, output_options
from kdstore_client.options.shared import Numbers, as_classes_option, target_column_option, threads_option, ties_option
from kdstore_client.options.target import Target, target_options
from kdstore_client.terminal import progress_bar, say

if TYPE_CHECKING:
    from kdstore.learn.tune import Fit, Score, Tuning


@click.command()
@click.option("-k", "--max-k", metavar="K", type=click.IntRange(1), default=25, show_default=True, help="The last k.")
@click.option("-p", "--p", metavar="1,2,inf", type=Numbers(), multiple=True, help="Default: the index's p.")
@click.option("--weights", metavar="uniform,distance", multiple=True, help="Default: both.")
@ties_option
@target_column_option
@as_classes_option
@click.option("--folds", metavar="N", type=click.IntRange(2), help="N-fold cross-validation, not leave-one-out.")
@click.option("--holdout", metavar="SHARE", type=float, help="Test this share, such as 0.2, against the rest.")
@click.option("--seed", metavar="N", type=click.IntRange(0), default=0, show_default=True, help="Of those splits.")
@click.option("--plot", metavar="FILE", help="Also draw the curves, as .png or .svg.")
@click.option("--save", is_flag=True, help="Make the best choice the index's default.")
@threads_option
@output_options
@target_options
def tune(
    target: Target,
    p: tuple[tuple[float, ...], ...],
    weights: tuple[str, ...],
    plot: str | None,
    save: bool,
    output: Output,
    **options: Any,
) -> None:
    """Find the best k, p and weighting.

    Scores every k up to a bound on the index's own points, and prints the accuracies and the best choice. With
    --column it scores a regression, by its RMSE.

    \b
    Examples:
      kdstore tune wine.h5 --save
      kdstore tune penguins.h5 --column body_mass
      kdstore tune letters.h5 -k 15 -p 1,2,inf --folds 5 --plot curves.png
    """
    from kdstore.learn.figures import picture_format, plot_tuning, save_figure
    from kdstore.learn.tune import tune as run

    if save and target.is_remote:
        raise UsageError("--save writes the index itself; run it where the file is, and give its path")
    output.protect()
    if plot is not None:
        picture_format(plot)
        if output.path and output.path.resolve() == Path(plot).resolve():
            raise UsageError(f"the table and the picture would both go to {plot}; give each its own file")
    powers = [power for listed in p for power in listed] or None
    weightings = [name.strip() for listed in weights for name in listed.split(",")] or WEIGHTS
    with target.open() as index, progress_bar() as progress:
        tuning = run(index, p=powers, weights=weightings, progress=progress, **options)
    _write(tuning, output)
    if plot is not None:
        save_figure(plot_tuning(tuning), plot)
    if save:
        best, work = tuning.best, {"threads": options["threads"], "scheduler": target.scheduler}
        with progress_bar() as progress:
            model = {"k": best.k, "p": best.p, "weights": best.weights, "ties": options["ties"]}
            kdstore.update(target.target, progress=progress, **model, **work)
        say(f"Saved as the defaults of {target.target}")


def _write(tuning: "Tuning", output: Output) -> None:
    import numpy as np

    from kdstore.base.arrow import from_numpy, texts
    from kdstore.learn.tune import Score
    from kdstore.output.writers import write_table

    best, scores = tuning.best, tuning.scores
    tested = f"{best.correct:,} of {tuning.total:,}" if isinstance(best, Score) else f"{tuning.total:,} points"
    verdict = f"best: -k {best.k} -p {best.p:g} --weights {best.weights}, {best.verdict} ({tested}), {tuning.method}"
    if output.form in ("json", "jsonl"):
        records = [_record(score) | {"best": score is best} for score in scores]
        report = {"best": _record(best), "method": tuning.method, "total": tuning.total, "scores": records}
        with output.open() as stream:
            stream.writelines(
                f"{json.dumps(line)}\n".encode() for line in (records if output.form == "jsonl" else [report])
            )
    elif output.form == "table":
        table = {"k": from_numpy(np.arange(1, scores[-1].k + 1))}
        for (p, weights), figures in tuning.curves.items():
            table[f"p={p:.12g} {weights}"] = texts(
                [f"{figure:{'7.2%' if isinstance(best, Score) else '.6g'}}" for figure in figures]
            )
        with output.open() as stream:
            write_table([table], stream, "table")
            stream.write(f"\n{verdict}\n".encode())
    else:
        columns = dict(zip(best._fields, zip(*scores, strict=True), strict=True))
        columns["best"] = tuple(score is best for score in scores)
        output.write([{n: texts(c) if n == "weights" else from_numpy(np.array(c)) for n, c in columns.items()}])
        say(verdict)


def _record(score: "Score | Fit") -> dict[str, Any]:
    """JSON has no infinity, and no NaN."""
    fields = {name: None if value != value else value for name, value in score._asdict().items()}
    return fields | {"p": "inf" if math.isinf(score.p) else score.p}
