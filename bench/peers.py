"""The other libraries, behind one interface, with the settings that are worth trying for each."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import flannrust
import napf
import numpy as np
import pykdtree.kdtree
import scipy.spatial
import sklearn.neighbors
from threadpoolctl import ThreadpoolController

from bench.timing import timed

# scikit-learn limits each BLAS that it knows to one thread, and Faiss's passes that on to the OpenMP that they share.
# It looks for them once, so let it look before Faiss is there.
sklearn.neighbors.NearestNeighbors(algorithm="brute").fit([[0.0]]).kneighbors([[0.0]], 1)
faiss = import_module("faiss")

_POOLS = ThreadpoolController()


@contextmanager
def limited_to(threads: int) -> Iterator[None]:
    """For the peers that take their threads from OpenMP or BLAS."""
    with _POOLS.limit(limits=threads):
        yield


@dataclass(frozen=True)
class Peer:
    name: str
    build: Callable[[Any, int], Any]  # (points, threads)
    search: Callable[[Any, Any, int, int], Any]  # (index, queries, k, threads) -> (distances, rows)
    squared: bool = False
    scans: bool = False

    def distances(self, answer: Any) -> Any:
        found = np.asarray(answer[0], np.float64).reshape(len(answer[0]), -1)
        return np.sqrt(np.maximum(found, 0)) if self.squared else found


def _faiss(points: Any, threads: int) -> Any:
    index = faiss.IndexFlatL2(points.shape[1])
    index.add(points)
    return index


def _sklearn(name: str, **options: Any) -> Peer:
    def search(model: Any, queries: Any, k: int, threads: int) -> Any:
        model.n_jobs = threads
        return model.kneighbors(queries, k)

    def build(points: Any, threads: int) -> Any:
        return sklearn.neighbors.NearestNeighbors(**options).fit(points)

    return Peer(name, build, search, scans=options["algorithm"] == "brute")


def trees(leaf: int) -> list[Peer]:
    return [
        Peer(
            "pykdtree",
            lambda points, threads: pykdtree.kdtree.KDTree(points, leafsize=leaf),
            lambda tree, queries, k, threads: tree.query(queries, k=k),
        ),
        Peer(
            "flannrust",
            lambda points, threads: flannrust.KDTree(points, leaf_size=leaf, threads=threads),
            lambda tree, queries, k, threads: tree.query(queries, k=k, workers=threads),
            squared=True,
        ),
        Peer(
            "napf",
            lambda points, threads: napf.KDT(points, leaf_size=leaf, nthread=threads),
            lambda tree, queries, k, threads: tree.knn_search(queries, k, threads),
            squared=True,
        ),
        Peer(
            "SciPy",
            lambda points, threads: scipy.spatial.KDTree(points, leafsize=leaf, balanced_tree=False),
            lambda tree, queries, k, threads: tree.query(queries, k, workers=threads),
        ),
    ]


def everyone() -> list[Peer]:
    return [
        *(peer for leaf in (10, 16, 32, 64) for peer in trees(leaf)),
        Peer(
            "SciPy",
            lambda points, threads: scipy.spatial.KDTree(points),
            lambda tree, queries, k, threads: tree.query(queries, k, workers=threads),
        ),
        _sklearn("scikit-learn tree", algorithm="kd_tree"),
        _sklearn("scikit-learn brute", algorithm="brute"),
        Peer("Faiss flat", _faiss, lambda index, queries, k, threads: index.search(queries, k), True, True),
    ]


def agrees(peer: Peer, answer: Any, expected: Any, points: Any) -> bool:
    """To float32's precision: peers round, and order ties as they please."""
    slack = 1e-3 * np.median(expected[:, -1]) + (1e-6 * np.abs(points[:1000]).max() if points.dtype == "f4" else 1e-12)
    return bool(np.allclose(peer.distances(answer), expected, rtol=1e-4, atol=slack))


def fastest(points: Any, queries: Any, expected: dict[int, Any]) -> dict[int, list[tuple[Peer, Any]]]:
    """For each k of `expected` distances: the three fastest peers, each at its best setting and with its index.

    Every setting runs on a growing share of the queries, for a tenth of a second or until it is far behind.
    A tree that disagrees stops the benchmark; a scan that does has lost too much to rounding, and is left out.
    """
    leaders: dict[int, dict[str, tuple[float, Peer, Any]]] = {k: {} for k in expected}
    for peer in everyone():
        if peer.name == "pykdtree" and points.shape[1] > 127:  # its limit
            continue
        index = peer.build(points, 2)
        for k, board in leaders.items():
            count, lead = 32, min((entry[0] for entry in board.values()), default=np.inf)
            with limited_to(1):
                while True:
                    seconds, answer = timed(lambda: peer.search(index, queries[:count], k, 1))  # noqa: B023
                    each = seconds / len(queries[:count])
                    if count >= len(queries) or (seconds > 0.1 and (not peer.scans or each > 20 * lead)):
                        break
                    count *= 4
            if not agrees(peer, answer, expected[k][:count], points):
                assert peer.scans, f"{peer.name} and kdstore disagree at k={k}"
            elif peer.name not in board or each < board[peer.name][0]:
                board[peer.name] = each, peer, index
            for name in sorted(board, key=lambda name: board[name][0])[3:]:
                del board[name]
    return {
        k: [
            (peer, index)
            for each, peer, index in board.values()
            if each < 3 * min(entry[0] for entry in board.values())
        ]
        for k, board in leaders.items()
    }
