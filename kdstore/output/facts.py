"""An index's description, in the types of JSON."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from kdstore.interface.index import Index

MAX_LISTED_CLASSES = 10_000


def facts_of(index: Index, with_classes: bool = True) -> dict[str, Any]:
    about = index.info
    facts = {"points": about.points, "dimensions": about.dimensions} | asdict(about)
    if with_classes:
        count = min(about.class_count, MAX_LISTED_CLASSES)
        facts["classes"] = index.fetch_classes(np.arange(count)).to_list() if count else []
    return {name: _spelled(value) for name, value in facts.items()}


def _spelled(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, list | tuple):
        return [_spelled(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
