"""A short cut for the commonest small request: the plain neighbours of one point.

Slicing, cutting and packing arrays cost several times such a search, and it needs none of them.
"""

from typing import Any

import numpy as np

from kdstore.search.local import LocalIndex
from kdstore.v1 import codec
from kdstore.v1 import kdstore_pb2 as pb

_MOST_K = 100
_MOST_CLASSES = 10_000
_LONGEST_LABEL = 1000


class OnePoint:
    def __init__(self, index: LocalIndex) -> None:
        self._index, self._points, self._width = index, index.info.points, index.dimensions
        self._labels = _label_texts(index)

    def suits(self, request: pb.QueryRequest) -> bool:
        return (
            len(request.coordinates) == self._width
            and request.dimensions in (0, self._width)
            and (0 < request.k <= _MOST_K or not request.HasField("k"))
            and not (request.where or request.columns or request.algorithm)
            and not (request.HasField("p") or request.HasField("max_distance"))
            and (self._labels is not None or request.omit_labels)
        )

    def answer(self, request: pb.QueryRequest) -> Any:
        k = min(request.k or 1, self._points)
        distances, rows = self._index.query(np.array([request.coordinates[:]]), k)
        reply = pb.QueryResponse()
        reply.header.last = True
        hits = reply.hits
        hits.counts.append(k)
        hits.rows.extend(rows.tolist()[0])
        hits.distances.extend(distances.tolist()[0])
        if self._labels and not request.omit_labels:
            hits.labels.extend([self._labels[code] for code in self._index.class_codes(rows[0]).tolist()])
        return reply


def _label_texts(index: LocalIndex) -> list[str] | None:
    """By class code, with -1 for none; empty without labels, and None where they are too much to keep."""
    if index.info.label is None:
        return []
    if index.info.class_count > _MOST_CLASSES:
        return None
    texts = pb.Hits().labels
    codec.put_texts(texts, index.fetch_classes(np.arange(index.info.class_count)))
    return [*texts, ""] if all(len(text) <= _LONGEST_LABEL for text in texts) else None
