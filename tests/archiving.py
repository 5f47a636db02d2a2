"""The archived indexes of each format version. Run this file once for a new version; never rewrite an old one."""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa

import kdstore
from kdstore.storage.layout import FORMAT_VERSION

ARCHIVE = Path(__file__).parent / "archive"
QUERIES = [[10.5, 20.25], [-3, 71], [45, -60]]
# What the newest version added.
SPACES = {
    "plain.h5": {"key": "id"},
    "hours.h5": {"metric": "sky", "angle_unit": "hours", "key": "code", "k": 2, "weights": "distance"},
    "shards": {"metric": "sky", "angle_unit": "hours", "key": "id", "ties": "nearest", "shards": 2},
}


def answers(index):
    """Distances are rounded, as the last bit of a sine or a power differs between machines."""
    distances, rows = index.query(QUERIES, 4)
    everything = index.take(np.arange(index.row_count), list(index.info.kinds))
    info, later = index.info, {}
    if info.built_at:
        later = {name: getattr(info, name) for name in ("angle_unit", "key", "k", "weights", "ties", "built_at")}
        later |= {"built_from": list(info.built_from), "rows_of": index.rows_of(everything[info.key]).tolist()}
    return later | {
        "version": index.version,
        "rows": rows.tolist(),
        "distances": [[float(f"{distance:.9g}") for distance in row] for row in distances],
        "filtered": index.query(QUERIES, 2, where={"flag": True})[1].tolist(),
        "votes": index.classify(QUERIES).labels.tolist(),
        "classes": index.classes.tolist(),
        "box": index.box([0, 0], [60, 80]).tolist(),
        "columns": {name: values.tolist() for name, values in everything.items()},
    }


def vectors():
    """Enough dimensions for a sketch. They come from whole numbers, so that they are the same under every NumPy."""
    return (np.arange(40 * 129).reshape(40, 129) ** 2 % 1009 / 7 - 70).astype("f4")


def main():
    random, count, folder = np.random.default_rng(0), 40, ARCHIVE / f"format-{FORMAT_VERSION}"
    if folder.exists():
        sys.exit(f"{folder} is archived already")
    folder.mkdir()

    def with_gaps(values):
        return pa.array(values, mask=random.random(count) < 0.1)

    table = pa.table(
        {
            "x": with_gaps(random.uniform(0, 24, count).astype("f4")),  # its empty rows are skipped
            "y": random.uniform(-80, 80, count).astype("f4"),
            "label": with_gaps(random.choice(["NA", "007", "é"], count)),
            "name": with_gaps([f"Zürich {row}" for row in range(count)]),
            "id": 2**62 + np.arange(count),
            "price": with_gaps(random.random(count).round(2)),
            "flag": with_gaps(random.random(count) < 0.5),
            "code": [f"ü-{row}" for row in range(count)],
        }
    )
    options = {"coords": ["x", "y"], "leaf_size": 3, "skip_bad_rows": True}
    found = {name: answers(kdstore.build(table, folder / name, **options, **space)) for name, space in SPACES.items()}
    kdstore.build(vectors(), folder / "vectors.h5", metric="cosine")
    lines = (f"{json.dumps(name)}: {json.dumps(answer)}" for name, answer in found.items())
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
