"""What all plots share: matplotlib as an extra, users' text kept as text, and safe saving."""

import logging
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kdstore.base.atomic import publish, storage_errors
from kdstore.base.text import printable
from kdstore.errors import UsageError, import_extra
from kdstore.storage.reader import is_index

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from kdstore.learn.tune import Tuning

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
LONGEST_TEXT = 40
MOST_MARKERS = 50  # on one curve


def shown(text: object) -> str:
    spelled = printable(str(text))
    return spelled if len(spelled) <= LONGEST_TEXT else f"{spelled[: LONGEST_TEXT - 1]}\N{HORIZONTAL ELLIPSIS}"


def new_axes() -> tuple["Figure", "Axes"]:
    """Without pyplot, which would want a display and keep every figure alive."""
    figure = import_extra("matplotlib.figure", "plot", "plotting").Figure((8, 5.6), layout="compressed")
    return figure, figure.subplots()


def add_legend(axes: "Axes", entries: list[tuple[Any, str]]) -> None:
    if entries:
        legend = axes.legend(*zip(*entries, strict=True), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        for text in legend.get_texts():
            text.set(**LITERAL)


def picture_format(path: str | os.PathLike[str]) -> str:
    """Call it before long work too: it raises whatever is sure to stop a picture from being saved at `path`."""
    import_extra("matplotlib", "plot", "plotting")
    file = Path(path)
    if file.suffix.lower() not in (".png", ".svg"):
        raise UsageError(f"a picture's name must end in .png or .svg, unlike {path}")
    with storage_errors(f"write {path}"):
        file.parent.stat()
        if file.is_file() and is_index(file):
            raise UsageError(f"{path} is an index, and would be lost; choose another name for the picture")
    return file.suffix.lower()[1:]


def save_figure(figure: "Figure", path: str | os.PathLike[str]) -> None:
    """As PNG or SVG, by its name. The file appears only when it is whole."""
    form = picture_format(path)
    from matplotlib import rc_context

    # SVG text is left to the viewer's fonts.
    with publish(path) as draft, rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(draft.file, format=form, dpi=120, bbox_inches="tight")
    if form == "png" and any("missing from font" in str(warning.message) for warning in caught):
        logging.getLogger("kdstore").warning("the font lacks some characters of the names; an .svg file shows them")


def plot_tuning(tuning: "Tuning") -> "Figure":
    """The accuracy or the error against k: a colour for each p, dashed for distance weights."""
    figure, axes = new_axes()
    curves, best, entries = tuning.curves, tuning.best, []
    powers = list(dict.fromkeys(p for p, _ in curves))
    for (p, weights), accuracies in curves.items():
        marker = "." if len(accuracies) <= MOST_MARKERS else ""
        dashes = "-" if weights == "uniform" else "--"
        style = f"C{powers.index(p) % 10}{marker}{dashes}"
        (line,) = axes.plot(range(1, len(accuracies) + 1), accuracies, style, linewidth=1.2)
        entries.append((line, f"p={p:g}, {weights}"))
    (ring,) = axes.plot(best.k, best.figure, "ko", markersize=11, fillstyle="none")
    add_legend(axes, [*entries, (ring, f"best: k={best.k}, {best.verdict.partition(', ')[0]}")])
    axes.set(xlabel="k", ylabel=best.verdict.split()[0], title=f"{tuning.total:,} points, {tuning.method}")
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.grid(alpha=0.3)
    return figure
