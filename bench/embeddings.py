"""Real embeddings against Faiss's flat index, on one thread: batches, and one query at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import kdstore
from bench.core import each
from bench.datasets import token_vectors
from bench.peers import faiss, limited_to
from bench.timing import machine, print_table, ratio_row

MODELS = ("all-MiniLM-L6-v2", "all-mpnet-base-v2")


def unit_vectors(points: Any) -> Any:
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def measure(points: Any, queries: Any, cosine: bool) -> Iterator[list[Any]]:
    index = kdstore.build(points, metric="cosine" if cosine else "euclidean")
    flat = (faiss.IndexFlatIP if cosine else faiss.IndexFlatL2)(points.shape[1])
    flat.add(unit_vectors(points) if cosine else points)
    queries = unit_vectors(queries) if cosine else queries
    size = sum(array.nbytes for array in index.store.arrays.values()) / points.nbytes
    for k in (10, 100):
        distances, rows = index.query(queries, k)
        np.testing.assert_array_equal(rows[:50], index.query(queries[:50], k, algorithm="brute")[1])
        np.testing.assert_allclose(flat.search(queries, k)[0], 1 - distances if cosine else distances**2, atol=1e-4)
        cells = []
        for batch, count in ((len(queries), len(queries)), (32, 320), (1, 128)):
            batches = list(queries[:count].reshape(-1, batch, points.shape[1]))
            ours, theirs = partial(index.query, k=k, threads=1), partial(flat.search, k=k)
            with limited_to(1):
                own, _, ratio = ratio_row(partial(each, ours, batches), {"": partial(each, theirs, batches)}, count)
            cells.append(f"{own}, {ratio}")
        yield [points.shape[1], "cosine" if cosine else "Euclidean", k, *cells, f"{size:.1f}"]


def main() -> None:
    print(machine())
    sets = filter(None, map(token_vectors, MODELS))
    rows = (row for vectors in sets for cosine in (False, True) for row in measure(*vectors, cosine))
    print_table(["dimensions", "metric", "k", "1,000 a call", "32 a call", "one a call", "index size / data"], rows)


if __name__ == "__main__":
    main()
