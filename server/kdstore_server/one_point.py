"""A short cut for the commonest small requests: the plain neighbours, or class, of one point.

Slicing, cutting and packing arrays cost several times such a search, and it needs none of them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from kdstore.base.arrays import Floats, Ints
from kdstore.base.limits import DEFAULT_VOTERS
from kdstore.search.local import LocalIndex
from kdstore.search.voting import vote
from kdstore.v1 import codec
from kdstore.v1 import kdstore_pb2 as pb

_UNDERSTOOD = frozenset(("id", "index", "version", "coordinates", "dimensions", "k", "omit_labels"))
_MOST_K = 100
_MOST_CLASSES = 10_000
_LONGEST_LABEL = 1000


class OnePoint:
    def __init__(self, index: LocalIndex) -> None:
        self._index, self._points, self._width = index, index.info.points, index.dimensions
        self._labels = _label_texts(index)

    def way_for(self, kind: str, request: Any) -> Callable[[Any], Any] | None:
        """The method that answers a request, if one does."""
        if (
            kind not in ("Query", "Classify")
            or len(request.coordinates) != self._width
            or request.dimensions not in (0, self._width)
            or (request.HasField("k") and not 0 < request.k <= _MOST_K)
            or any(field.name not in _UNDERSTOOD for field, _ in request.ListFields())
        ):
            return None
        if kind == "Classify":
            return self._classify if self._labels else None
        return self._query if self._labels is not None or request.omit_labels else None

    def _nearest(self, request: Any, default_k: int) -> tuple[Floats, Ints]:
        return self._index.query(np.array([request.coordinates[:]]), min(request.k or default_k, self._points))

    def _query(self, request: pb.QueryRequest) -> pb.QueryResponse:
        distances, rows = self._nearest(request, 1)
        reply = pb.QueryResponse()
        reply.header.last = True
        hits = reply.hits
        hits.counts.append(rows.size)
        hits.rows.extend(rows.tolist()[0])
        hits.distances.extend(distances.tolist()[0])
        if self._labels and not request.omit_labels:
            hits.labels.extend([self._labels[code] for code in self._index.class_codes(rows[0]).tolist()])
        return reply

    def _classify(self, request: pb.ClassifyRequest) -> pb.ClassifyResponse:
        assert self._labels
        distances, rows = self._nearest(request, DEFAULT_VOTERS)
        count = vote(distances, self._index.class_codes(rows), "uniform", "lowest")
        reply, code = pb.ClassifyResponse(), count.codes.item()
        reply.header.last = True
        reply.votes.labels.append(self._labels[code])
        reply.votes.codes.append(code)
        reply.votes.probabilities.append(count.probability.item())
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
