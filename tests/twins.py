"""Comparing two indexes of the same data on every kind of query, dtypes included."""

from dataclasses import replace

import numpy as np

from brute import assert_same


def assert_twins(single, other, queries, numeric_column, filters):
    assert replace(other.info, version="", shards=0) == replace(single.info, version="")
    for expected, found in zip(*(_answers(i, queries, numeric_column, filters) for i in (single, other)), strict=True):
        assert_same(found, expected)


def _answers(index, queries, numeric_column, filters):
    rows = np.random.default_rng(0).permutation(index.row_count)[:1000]
    yield [index.classes]
    for some in (rows, rows[:0], *rows[:5, None]):
        yield index.take(some, list(index.info.kinds)).values()
    yield index.query(queries[:0], 3)
    radii = index.query(queries, min(20, len(index)))[0][:, -1]
    radii[::7] = 0
    for where in (None, *filters):
        yield index.query(queries, 9, where=where)
        yield index.query(queries, 90, where=where, max_distance=np.median(radii))
        yield index.neighbors(3, rows=rows, where=where)
        yield [index.count(queries, radii, where=where)]
        yield [index.regress(queries, numeric_column, weights="distance", where=where)]
        hits = index.radius(queries, radii, where=where)
        yield hits.offsets, hits.rows, hits.distances
        for piece in index.iter_radius(queries[:3], radii[:3], where=where, piece_hits=7):
            yield piece.first, piece.skipped, piece.hits.offsets, piece.hits.rows, piece.hits.distances
        for low, high in (np.quantile(queries, [0.2, 0.9], axis=0), queries[[0, 0]] / 3):
            pieces = list(index.iter_box(low, high, where=where, piece_hits=50))
            assert all(0 < len(piece) <= 50 for piece in pieces)
            yield index.box(low, high, where=where), np.concatenate([rows[:0], *pieces])
        if index.info.label:
            vote = index.classify(queries, 4, where=where)
            yield vote.labels, vote.codes, vote.offsets, vote.voted, vote.shares
