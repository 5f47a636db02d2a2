"""An index's description, in the types of JSON."""

import math
from dataclasses import asdict
from typing import Any

from kdstore.interface.index import Index

MAX_LISTED_CLASSES = 10_000


def facts_of(index: Index, with_classes: bool = True) -> dict[str, Any]:
    about = index.info
    facts = {"points": about.points, "dimensions": about.dimensions} | asdict(about)
    if with_classes:
        classes = next(index.first_classes(min(about.class_count, MAX_LISTED_CLASSES)), None) if about.label else None
        facts["classes"] = classes.to_list() if classes else []
    return {name: _spelled(value) for name, value in facts.items()}


def _spelled(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, list | tuple):
        return [_spelled(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
