"""kdstore plot."""

from pathlib import Path
from typing import Any

import click

import kdstore
from kdstore.errors import UsageError
from kdstore_client.options.shared import Numbers, p_option, threads_option, ties_option, voters_option, weights_option
from kdstore_client.options.target import is_address
from kdstore_client.terminal import say


@click.command()
@click.argument("index")
@click.option("-o", "--output", metavar="FILE", help="A .png or .svg file. Default: a new INDEX.png in this folder.")
@click.option("--axes", metavar="X,Y", help="The two coordinates to show. Default: the first two.")
@click.option("--point", metavar="1,2,3", type=Numbers(), help="Show this query, its k neighbours and their ball.")
@click.option("--regions", is_flag=True, help="Shade the plane by the vote of k neighbours.")
@voters_option
@p_option
@weights_option
@ties_option
@click.option("--depth", metavar="N", type=click.IntRange(0), default=7, show_default=True, help="Levels of splits.")
@click.option("--sample", metavar="N", type=click.IntRange(1), default=5000, show_default=True, help="Points to draw.")
@threads_option
def plot(index: str, output: str | None, axes: str | None, **options: Any) -> None:
    """Draw an index's points and splitting lines.

    \b
    Examples:
      kdstore plot petals.h5 -o tree.png --point 4.9,1.6 -k 9 --regions
      kdstore plot wine.h5 -o wine.svg --axes alcohol,proline --depth 0
    """
    if is_address(index):
        raise UsageError("plot reads the index itself; run it where the file is, and give its path")
    from kdstore.learn.figures import picture_format, save_figure
    from kdstore.learn.plot import plot as draw

    path = output or f"{Path(index).stem}.png"
    if output is None and Path(path).exists():
        raise UsageError(f"{path} exists; to replace it give -o {path}, or choose another name")
    picture_format(path)
    with kdstore.open(index) as opened:
        save_figure(draw(opened, axes=None if axes is None else axes.split(","), **options), path)
    say(f"Wrote {path}")
