"""kdstore build."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import kdstore
from kdstore.base.limits import DEFAULT_LEAF_SIZE, SCALES, SPLITS, TIES, WEIGHTS
from kdstore.base.text import counted
from kdstore.errors import UsageError
from kdstore.spaces.metrics import HAVERSINE, METRIC_NAMES, metric_and_p
from kdstore.tables.options import is_flat
from kdstore_client.options.questions import report_skipped
from kdstore_client.options.shared import (
    Numbers,
    grouped,
    memory_option,
    read_options,
    scheduler_option,
    skip_option,
    threads_option,
)
from kdstore_client.terminal import progress_bar, say

if TYPE_CHECKING:
    from kdstore.tables.source import TableSource

role_options = grouped(
    "roles",
    dict,
    click.option("--coords", metavar="A,B,C", help="Default: by the file, then by names, else every number."),
    click.option("--label", metavar="COLUMN|none", help="Default: a column named like one, or the only text."),
    click.option("--key", metavar="COLUMN|none", help="A column of unique ids, by which to get and update rows."),
    click.option("--keep", metavar="all|none|A,B", default="all", help="Other columns to store. Default: all."),
    click.option(
        "--metric",
        metavar="NAME",
        type=click.Choice(METRIC_NAMES),
        help=f"One of {', '.join(METRIC_NAMES)}. Default: minkowski, or geo or sky by the file or the names.",
    ),
    skip_option,
)
tree_options = grouped(
    "tree",
    dict,
    click.option("-p", "--p", type=float, help="Minkowski p, from 1 to inf. Default: 2."),
    click.option("--period", metavar="1,2,3", type=Numbers(), help="A periodic box: one size, or one for each axis."),
    click.option("--scale", type=click.Choice(SCALES), help="Scale each axis, and every query alike."),
    click.option("-k", "--k", metavar="K", type=click.IntRange(1), help="Store this k for classify and regress."),
    click.option("--weights", type=click.Choice(WEIGHTS), help="Store this weighting for them."),
    click.option("--ties", type=click.Choice(TIES), help="Store this rule for a tied vote."),
    click.option("--split", type=click.Choice(SPLITS), help="The axis to cut. Default: spread."),
    click.option("--leaf-size", metavar="N", type=int, help=f"Points in a leaf. Default: {DEFAULT_LEAF_SIZE}."),
    memory_option,
    threads_option,
    click.option(
        "--shards", metavar="N", type=click.IntRange(1), help="Make INDEX a folder of N files that act as one."
    ),
    scheduler_option,
)


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", metavar="INDEX", required=True, help="The index to write.")
@role_options
@tree_options
@read_options
def build(
    data: Sequence[str], output: str, roles: dict[str, Any], tree: dict[str, Any], reading: dict[str, Any]
) -> None:
    """Build an index from one or more files.

    DATA is a table, a GIS layer, a catalogue, a point cloud or an array (see --input-format), or '-' for standard
    input. FILE:NAME chooses a sheet, layer or dataset. A column is given by its name, its number from 1, or 'last'.
    DATA may also be an index, whose settings are then the defaults.

    \b
    Examples:
      kdstore build towns.csv -o towns.h5
      kdstore build stores.csv -o stores.h5 --key store_id
      kdstore build wine.data -o wine.h5 --label 1 --scale standard
      kdstore build tiles/*.laz -o survey.h5 --keep intensity --memory 1GB
      kdstore build tiles/*.laz -o survey --shards 8 --scheduler tcp://10.0.0.1:8786
    """
    from kdstore.api import with_indexes_opened
    from kdstore.tables.source import open_source

    if output == "-":
        raise UsageError("an index cannot go to standard output; give -o FILE")
    if tree["period"] and len(tree["period"]) == 1:
        tree["period"] = tree["period"][0]
    roles["may_be_radians"] = roles["metric"] == HAVERSINE
    roles["metric"], tree["p"] = metric_and_p(roles["metric"], tree["p"])
    started = time.monotonic()
    flat = is_flat(tree["p"], tree["period"], tree["scale"])
    source = open_source(with_indexes_opened(data), flat=flat, **roles, **reading)
    with source.resources:
        say(*_roles(source))
        with progress_bar() as progress, kdstore.build(source, output, progress=progress, **tree) as index:
            info, size = index.info, index.file_bytes / 1e6
    report_skipped(source.skipped)
    classes = "" if info.label is None else f", {counted(info.class_count, 'class', 'classes')}"
    say(f"Built {output}: {counted(info.points, 'point')}{classes}, {size:,.2f} MB, {time.monotonic() - started:.1f} s")


def _roles(source: "TableSource") -> list[str]:
    from kdstore.tables.names import listed

    geometry = source.plan.position.geometry
    used = {*source.coords, source.label, *source.columns, geometry and geometry.name}
    unused = [name for name in source.plan.layout.names if name not in used]
    origin = f" from {geometry.name!r}" if geometry else ""
    unit = f", converted from {source.angle_unit}" if source.angle_unit else ""
    lines = [f"Reading: {source.part}"] if source.part else []
    lines.append(f"Coordinates: {listed(source.coords)}{origin} ({len(source.coords)}-D, {source.metric}{unit})")
    lines.append(f"Label: {'none' if source.label is None else listed([source.label])}")
    if source.key is not None:
        lines.append(f"Key: {listed([source.key])}")
    if source.columns:
        lines.append(f"Stored: {listed(source.columns)}")
    if unused:
        lines.append(f"Left out: {listed(unused)}")
    return lines
