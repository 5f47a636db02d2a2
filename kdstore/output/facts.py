"""An index's description, in the types of JSON."""

import math
from dataclasses import asdict
from typing import Any

from kdstore.errors import LimitError
from kdstore.interface.index import Index

MAX_LISTED_CLASSES = 10_000


def facts_of(index: Index, with_classes: bool = True) -> dict[str, Any]:
    about = index.info
    facts = {"points": about.points, "dimensions": about.dimensions} | asdict(about)
    if with_classes:
        classes = next(index.first_classes(min(about.class_count, MAX_LISTED_CLASSES)), None) if about.label else None
        facts["classes"] = classes.to_list() if classes else []
    return {name: _spelled(value) for name, value in facts.items()}


def class_titles(index: Index) -> list[str]:
    if index.info.class_count > MAX_LISTED_CLASSES:
        raise LimitError(
            f"{index.info.class_count:,} classes are over the limit of {MAX_LISTED_CLASSES:,} columns; "
            "leave out --probabilities"
        )
    classes = next(index.first_classes(index.info.class_count)) if index.info.class_count else None
    if classes and len(classes) < index.info.class_count:
        raise LimitError("the classes' names are too long to head columns; leave out --probabilities")
    return [f"p_{label}" for label in (classes.to_list() if classes else ())]


def _spelled(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, list | tuple):
        return [_spelled(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
