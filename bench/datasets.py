"""The benchmark's point sets and their queries."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bench.timing import data_file


class Case(NamedTuple):
    name: str
    make: Callable[[], tuple[Any, Any] | None]  # (points, queries); no queries for each point's own neighbours
    ks: tuple[int, ...] = (1, 10)


def uniform(count: int, dimensions: int, queries: int, dtype: str = "f8") -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    return random.random((count, dimensions), dtype), random.random((queries, dimensions), dtype)


def clusters() -> tuple[Any, Any]:
    random, count = np.random.default_rng(0), 300
    sizes = random.lognormal(0, 1.5, count)
    member = random.choice(count, 1_200_000, p=sizes / sizes.sum())
    spread = 10 ** random.uniform(-5, -2, (count, 1))
    points = random.random((count, 3))[member] + random.normal(size=(len(member), 3)) * spread[member]
    return points[:1_000_000], points[1_000_000:]


def grid() -> tuple[Any, Any]:
    """Queries lie on nodes, edges, faces and cell centres, so most have tied neighbours."""
    points = np.indices((100, 100, 100), float).reshape(3, -1).T.copy()
    return points, np.random.default_rng(0).integers(0, 199, (200_000, 3)) / 2


def lidar(own: bool) -> tuple[Any, Any] | None:
    import laspy

    if not (path := data_file("lone-star.laz")):
        return None
    points = laspy.read(path).xyz
    return np.ascontiguousarray(points[::2]), None if own else np.ascontiguousarray(points[1::2])


def terrain(rows: int, columns: int, random: Any) -> Any:
    """Rolling ground with scattered trees, scanned line by line."""
    x, y = np.indices((rows, columns)).reshape(2, -1) * 0.5 + random.normal(0, 0.08, (2, rows * columns))
    wooded = np.sin(x / 7) * np.sin(y / 9) > 0.6
    height = 8 * np.sin(x / 40) * np.cos(y / 55) + wooded * random.uniform(0, 12, len(x))
    return np.column_stack([x, y, height + random.normal(0, 0.02, len(x))])


def normals() -> tuple[Any, Any]:
    return terrain(500, 400, np.random.default_rng(0)), None


def registration() -> tuple[Any, Any]:
    points = terrain(500, 400, np.random.default_rng(0))
    return points.astype("f4"), (points + np.array([0.9, -0.6, 0.4])).astype("f4")


def regridding() -> tuple[Any, Any]:
    nodes = np.indices((600, 600), float).reshape(2, -1).T.copy()
    targets = np.indices((500, 500), float).reshape(2, -1).T.copy() * 1.2
    return nodes + np.random.default_rng(0).normal(0, 0.1, nodes.shape), targets


def palette() -> tuple[Any, Any]:
    """The pixels of a picture with smooth shading and some noise."""
    random, (down, across) = np.random.default_rng(0), np.indices((500, 600)).reshape(2, -1)
    shades = np.column_stack([np.sin(down / 90 + across / 70), np.cos(across / 110), np.sin(down / 50)])
    pixels = (128 + 100 * shades + random.normal(0, 6, shades.shape)).round().clip(0, 255)
    return random.integers(0, 256, (256, 3)).astype(float), pixels


def walks() -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    return random.normal(size=(500_000, 3)).cumsum(axis=0), random.normal(size=(200_000, 3)).cumsum(axis=0)


def city_degrees() -> Any:
    path = data_file("cities.csv")
    return path and np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1), encoding="utf-8")


def anywhere_degrees(count: int) -> Any:
    random = np.random.default_rng(0)
    return np.column_stack([np.degrees(np.arcsin(random.uniform(-1, 1, count))), random.uniform(-180, 180, count)])


def cities() -> tuple[Any, Any] | None:
    def unit_vectors(degrees: Any) -> Any:
        up, around = np.radians(degrees.T)
        return np.column_stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])

    return (
        None if (places := city_degrees()) is None else (unit_vectors(places), unit_vectors(anywhere_degrees(100_000)))
    )


def skin() -> tuple[Any, Any] | None:
    if not (path := data_file("Skin_NonSkin.txt")):
        return None
    points = np.loadtxt(path, usecols=range(3))
    return points, points[np.random.default_rng(0).integers(0, len(points), 100_000)]


def letters() -> tuple[Any, Any] | None:
    if not (path := data_file("letter-recognition.data")):
        return None
    points = np.loadtxt(path, delimiter=",", usecols=range(1, 17))
    return points[:16_000], points[16_000:]


def digits() -> tuple[Any, Any] | None:
    train, test = data_file("optdigits.tra"), data_file("optdigits.tes")
    if not (train and test):
        return None
    return np.loadtxt(train, delimiter=",", usecols=range(64)), np.loadtxt(test, delimiter=",", usecols=range(64))


def token_vectors(model: str) -> tuple[Any, Any] | None:
    """A sentence-transformers model's vector for each of its tokens. A thousand are held out as the queries."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    try:
        path = hf_hub_download(f"sentence-transformers/{model}", "model.safetensors")
    except OSError as error:
        print(f"skipped: {model} could not be downloaded: {error}")
        return None
    with safe_open(path, "numpy") as weights:
        vectors = np.random.default_rng(0).permutation(weights.get_tensor("embeddings.word_embeddings.weight"))
    return vectors[1000:], vectors[:1000]


CASES = [
    Case("uniform 2-D 20k", partial(uniform, 20_000, 2, 200_000)),
    Case("uniform 3-D 1M float32", partial(uniform, 10**6, 3, 200_000, "f4")),
    Case("uniform 3-D 1M float64", partial(uniform, 10**6, 3, 200_000)),
    Case("uniform 3-D 10M", partial(uniform, 10**7, 3, 200_000)),
    Case("clusters 3-D 1M", clusters),
    Case("lone-star, scan order", partial(lidar, False)),
    Case("lone-star, own neighbours", partial(lidar, True), (10,)),
    Case("terrain, own neighbours", normals, (30,)),
    Case("terrain against its shifted copy", registration, (1,)),
    Case("jittered grid against a grid", regridding, (4,)),
    Case("pixels against a palette of 256", palette, (1,)),
    Case("one random walk against another", walks, (1,)),
    Case("cities on the sphere", cities),
    Case("Skin_NonSkin", skin, (1, 10, 50)),
    Case("grid 3-D 1M", grid),
    Case("uniform 8-D 200k", partial(uniform, 200_000, 8, 20_000)),
    Case("letter-recognition 16-D", letters),
    Case("optdigits 64-D", digits, (10,)),
    Case("uniform 128-D 100k float32", partial(uniform, 100_000, 128, 1_000, "f4"), (10,)),
    Case("all-MiniLM-L6-v2 384-D", partial(token_vectors, "all-MiniLM-L6-v2"), (10,)),
    Case("uniform 3-D 1M", partial(uniform, 10**6, 3, 10_000), (100, 1000)),
]
