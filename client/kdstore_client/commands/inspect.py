"""kdstore info and kdstore verify."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import kdstore
from kdstore.base.text import counted, printable
from kdstore.errors import UsageError
from kdstore.spaces.metrics import METRICS
from kdstore_client.options.output import Output
from kdstore_client.options.target import Target, is_address, target_options
from kdstore_client.terminal import progress_bar

if TYPE_CHECKING:
    from kdstore.interface.index import Index


@click.command()
@click.option("--format", "form", type=click.Choice(["table", "json"]), default="table", help="Default: table.")
@click.option("-o", "--output", metavar="FILE", help="Write here instead of to standard output.")
@click.option("--tree", metavar="DEPTH", type=click.IntRange(0), help="Print an index file's tree to this depth.")
@target_options
def info(target: Target, form: str, output: str | None, tree: int | None) -> None:
    """Describe an index: its size, columns, metric and classes, and when it was built.

    \b
    Examples:
      kdstore info grpc://127.0.0.1:50051 --format json
      kdstore info iris.h5 --tree 2
    """
    if tree is not None and target.is_remote:
        raise UsageError("a server does not show its tree; give the index's path")
    form = "json" if output and output.endswith(".json") else form
    from kdstore.output.facts import facts_of

    with target.open() as index, Output.chosen(output, form).open() as stream:
        facts = facts_of(index)
        if form == "json":
            nodes = {} if tree is None else {"tree": list(_nodes(index, tree))}
            stream.write(json.dumps(facts | nodes, indent=2).encode() + b"\n")
            return
        for lines in (_summary(facts), () if tree is None else map(_node_line, _nodes(index, tree))):
            stream.writelines(f"{printable(line)}\n".encode() for line in lines)


@click.command()
@click.argument("index")
def verify(index: str) -> None:
    """Check every byte of an index.

    Names what is damaged, and exits with 1, if anything is.

    \b
    Example:
      kdstore verify cities.h5
    """
    if is_address(index):
        raise UsageError("verify reads the index itself; run it where the file is, and give its path")
    with progress_bar() as progress:
        kdstore.verify(index, progress=progress)
    click.echo(printable(f"{index} is sound"))


def _summary(facts: dict[str, Any]) -> Iterator[str]:
    from kdstore.tables.names import listed

    shown = facts | {
        "points": f"{facts['points']:,}",
        "row_count": facts["row_count"] != facts["points"] and f"{facts['row_count']:,}",
        "coords": listed(facts["coords"]),
        "p": METRICS[facts["metric"]].flat and f"{float(facts['p']):g}",
        "period": ", ".join(map(str, facts["period"] or ())),
        "label": facts["label"] and f"{facts['label']!r} ({facts['label_kind']})",
        "columns": ", ".join(f"{name!r} ({kind})" for name, kind in facts["columns"].items()),
        "key": facts["key"] and repr(facts["key"]),
        "built_from": ", ".join(facts["built_from"]),
        "updated_from": ", ".join(facts["updated_from"]),
        "classes": facts["classes"] and f"{facts['class_count']:,}: {listed(facts['classes'])}",
    }
    for name, value in shown.items():
        if value and name not in ("label_kind", "class_count", "layout", "named", "classes_as_text"):
            yield f"{name.replace('_', ' '):<14}{value}"


def _nodes(index: "Index", depth: int) -> Iterator[dict[str, Any]]:
    from kdstore.search.outline import cells

    about = index.info
    axes = [f"scaled {name}" for name in about.coords] if about.scale else list(about.coords)
    if not METRICS[about.metric].flat:
        axes = [f"unit vector[{axis}]" for axis in range(max(3, about.dimensions))]
    for cell in cells(index, depth):
        axis = None if cell.axis is None else axes[cell.axis]
        yield {"depth": cell.depth, "points": cell.points, "axis": axis, "value": cell.value}


def _node_line(node: dict[str, Any]) -> str:
    split = "leaf" if node["axis"] is None else f"split on {node['axis']} at {node['value']}"
    return f"{'  ' * node['depth']}{counted(node['points'], 'point')}, {split}"
