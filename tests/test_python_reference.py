"""docs/python-reference.md is made from the docstrings. Run this file with Python to write it again."""

import inspect
import pkgutil
import re
import textwrap
from functools import cached_property
from pathlib import Path

import pytest

import kdstore
from kdstore import errors
from kdstore.sklearn import KNeighborsClassifier

PAGE = Path(__file__).parents[1] / "docs" / "python-reference.md"
HEAD = """# Python reference

This page lists the public functions and classes with every argument. `python tests/test_python_reference.py` writes it
from the docstrings. For an introduction, read [the Python guide](python.md).
"""
ESTIMATOR = ["fit", "predict", "kneighbors", "kneighbors_graph", "save"]
# Each entry's title, where it is defined if the title does not say, and the members to show.
ENTRIES = [
    ("kdstore.build", None, []),
    ("kdstore.open", None, []),
    ("kdstore.verify", None, []),
    ("kdstore.update", None, []),
    ("Update", "kdstore.updating.update.Update", []),
    ("kdstore.between", None, []),
    ("kdstore.other_than", None, []),
    ("kdstore.any_of", None, []),
    ("kdstore_client.connect", None, []),
    (
        "kdstore.Index",
        None,
        [
            *["query", "query_table", "neighbors", "classify", "regress", "radius", "radius_table", "iter_radius"],
            *["count", "box", "iter_box"],
            *["take", "rows_of", "snapshot", "close", "row_count", "dimensions", "version", "classes"],
        ],
    ),
    ("Index.save", "kdstore.search.single.TreeIndex.save", []),
    ("IndexInfo", "kdstore.interface.info.IndexInfo", []),
    ("kdstore.Hits", None, []),
    ("Piece", "kdstore.interface.results.Piece", []),
    ("kdstore.Vote", None, ["labels", "probabilities"]),
    ("kdstore.learn.evaluate.evaluate", None, []),
    (
        "kdstore.learn.evaluate.Evaluation",
        None,
        ["accuracy", "correct", "total", "unanswered", "support", "precision", "recall", "confusion", "mistakes"],
    ),
    ("Regression", "kdstore.learn.targets.Regression", []),
    ("kdstore.learn.tune.tune", None, []),
    ("kdstore.learn.tune.Tuning", None, ["best", "curves"]),
    ("kdstore.learn.tune.Score", None, []),
    ("kdstore.learn.tune.Fit", None, []),
    ("kdstore.learn.plot.plot", None, []),
    ("kdstore.sklearn.KNeighborsClassifier", None, [*ESTIMATOR, "predict_proba"]),
    ("kdstore.sklearn.KNeighborsRegressor", None, ESTIMATOR[:2]),
    ("kdstore.sklearn.NearestNeighbors", None, ["fit", "radius_neighbors", "radius_neighbors_graph"]),
    ("kdstore.sklearn.KNeighborsTransformer", None, ["transform"]),
    ("kdstore.sklearn.RadiusNeighborsTransformer", None, ["transform"]),
    ("kdstore.sklearn.kneighbors_graph", None, []),
    ("kdstore.sklearn.radius_neighbors_graph", None, []),
    (
        "kdstore.scipy.KDTree",
        None,
        [
            *["query", "query_ball_point", "query_ball_tree", "query_pairs", "count_neighbors"],
            *["sparse_distance_matrix", "save", "open"],
        ],
    ),
]
SECTION = re.compile(r"^(Args|Attributes|Returns):\n((?:    .*\n?)+)", re.MULTILINE)


def wrapped(text, first="", rest=""):
    return textwrap.fill(
        " ".join(text.split()), 120, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def explained(thing):
    """{name: text} of a docstring's arguments and attributes."""
    bodies = "".join(body for title, body in SECTION.findall(inspect.getdoc(thing)) if title != "Returns")
    return dict(re.findall(r"^    ([*\w]+): (.*(?:\n        .*)*)", bodies, re.MULTILINE))


def parameters(thing):
    return [each for each in inspect.signature(thing).parameters.values() if each.name != "self"]


def call_line(name, thing):
    plain = inspect.Signature([each.replace(annotation=each.empty) for each in parameters(thing)])
    return f"```text\n{wrapped(f'{name}{plain}', rest='    ')}\n```"


def described(name, thing):
    doc = inspect.getdoc(thing)
    is_called = inspect.isroutine(thing) or hasattr(thing, "fit") or hasattr(thing, "query_pairs")
    paragraphs = [call_line(name, thing)] if is_called else []
    paragraphs += [wrapped(text) for text in SECTION.sub("", doc).split("\n\n") if text.strip()]
    if items := explained(thing):
        paragraphs.append("\n".join(wrapped(f"`{item}`: {text}", "- ", "  ") for item, text in items.items()))
    paragraphs += [wrapped(f"**Returns:** {body}") for title, body in SECTION.findall(doc) if title == "Returns"]
    return paragraphs


def reference():
    paragraphs = [HEAD.strip()]
    for title, home, members in ENTRIES:
        thing = pkgutil.resolve_name(home or title)
        paragraphs += [f"## `{title}`", *described(title.rpartition(".")[2], thing)]
        found = {name: getattr(thing, name) for name in members}
        values = {name: member for name, member in found.items() if isinstance(member, property | cached_property)}
        for name in [name for name in members if name not in values]:
            paragraphs += [f"### `{thing.__name__}.{name}`", *described(name, found[name])]
        if values:
            lines = (wrapped(f"`{name}`: {member.__doc__}", "- ", "  ") for name, member in values.items())
            paragraphs += [f"### Properties of `{thing.__name__}`", "\n".join(lines)]
    kinds = [kind for kind in vars(errors).values() if inspect.isclass(kind) and issubclass(kind, kdstore.KdstoreError)]
    lines = (
        wrapped(f"`{kind.__name__}` (a subclass of `{kind.__base__.__name__}`): {kind.__doc__}", "- ", "  ")
        for kind in kinds
    )
    return "\n\n".join([*paragraphs, "## `kdstore.errors`", "\n".join(lines)]) + "\n"


def test_the_reference_matches_the_docstrings():
    assert PAGE.read_text() == reference(), "run: python tests/test_python_reference.py"


def test_every_name_that_the_package_offers_is_listed():
    assert {f"kdstore.{name}" for name in kdstore.__all__} - {title for title, _, _ in ENTRIES} == {
        "kdstore.KdstoreError"
    }


@pytest.mark.parametrize(("title", "home", "members"), ENTRIES, ids=[title for title, _, _ in ENTRIES])
def test_every_argument_is_explained(title, home, members):
    thing = pkgutil.resolve_name(home or title)
    shared = explained(KNeighborsClassifier if hasattr(thing, "fit") else thing)
    for each in [thing, *(getattr(thing, name) for name in members)]:
        assert inspect.getdoc(each)
        if callable(each):
            known = {name.lstrip("*") for name in explained(each) | shared}
            assert {parameter.name for parameter in parameters(each)} <= known


if __name__ == "__main__":
    PAGE.write_text(reference())
