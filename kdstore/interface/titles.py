"""Which columns a result shows, and what they are called."""

from collections.abc import Sequence

from kdstore.base.text import fold
from kdstore.errors import UsageError
from kdstore.interface.info import IndexInfo

HIT_COLUMNS = ("query", "rank", "row", "distance")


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
        names = listed_names(info, columns)
    names = list(dict.fromkeys(names))
    label = {info.label: "label"} if info.label in names else {}
    others = prefixed([name for name in names if name not in label], [*own, *label.values()], "match_")
    return {name: label.get(name) or others[name] for name in names}


def listed_names(info: IndexInfo, text: str) -> list[str]:
    """The stored names for an option such as "A,B"."""
    return list(map(info.resolve, [text] if text in info.kinds else text.split(",")))


def averaged_names(info: IndexInfo, options: Sequence[str]) -> list[str]:
    """The columns that some options list, or else the label."""
    if not options and info.label is None:
        raise UsageError("this index has no label to average; name a stored column with `column=`")
    return list(dict.fromkeys(name for text in options or [info.label or ""] for name in listed_names(info, text)))


def mean_titles(names: Sequence[str]) -> list[str]:
    return ["value"] if len(names) == 1 else list(prefixed(names, ["query"], "mean_").values())


def input_titles(names: Sequence[str], answers: Sequence[str]) -> dict[str, str]:
    """For the queries' own columns, which stand between `query` and the answers."""
    return prefixed(names, ["query", *answers], "query_")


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
