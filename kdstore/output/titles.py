"""Which columns a result shows, and what they are called."""

from collections.abc import Sequence

from kdstore.base.text import fold
from kdstore.errors import LimitError
from kdstore.interface.index import Index
from kdstore.interface.info import IndexInfo

HIT_COLUMNS = ("query", "rank", "row", "distance")
MAX_CLASS_COLUMNS = 10_000


def shown_titles(
    info: IndexInfo, columns: str | Sequence[str], own: Sequence[str], default: Sequence[str] = ()
) -> dict[str, str]:
    """The stored columns to show, each with a title that collides with none of the result's `own`.

    `columns` is a list of names, or the option's value, in which "all" is `default`, the label and the stored columns.
    """
    if not isinstance(columns, str):
        names = list(map(info.resolve, columns))
    elif fold(columns) in ("all", "none"):
        names = [*default, *info.stored_names] if fold(columns) == "all" else []
    else:
        names = list(map(info.resolve, [columns] if columns in info.kinds else columns.split(",")))
    names = list(dict.fromkeys(names))
    label = {info.label: "label"} if info.label in names else {}
    others = prefixed([name for name in names if name not in label], [*own, *label.values()], "match_")
    return {name: label.get(name) or others[name] for name in names}


def input_titles(names: Sequence[str], answers: Sequence[str]) -> dict[str, str]:
    """For the queries' own columns, which stand between `query` and the answers."""
    return prefixed(names, ["query", *answers], "query_")


def class_titles(index: Index) -> list[str]:
    if index.info.class_count > MAX_CLASS_COLUMNS:
        raise LimitError(
            f"{index.info.class_count:,} classes are over the limit of {MAX_CLASS_COLUMNS:,} columns; "
            "leave out --probabilities"
        )
    classes = next(index.first_classes(index.info.class_count)) if index.info.class_count else None
    if classes and len(classes) < index.info.class_count:
        raise LimitError("the classes' names are too long to head columns; leave out --probabilities")
    return [f"p_{label}" for label in (classes.to_list() if classes else ())]


def prefixed(names: Sequence[str], taken: Sequence[str], prefix: str) -> dict[str, str]:
    """Each name's title: itself or, where that is taken, itself with the prefix."""
    reserved = set(map(fold, taken))
    used, titles = reserved | set(map(fold, names)), {}
    for name in names:
        title = name
        while fold(name) in reserved and fold(title) in used:
            title = prefix + title
        used.add(fold(title))
        titles[name] = title
    return titles
