"""A reader of index files, written from docs/format.md with h5py and NumPy alone."""

import heapq
import json
from pathlib import Path

import h5py
import numpy as np


class Reader:
    def __init__(self, path):
        self.file = h5py.File(Path(path), "r")
        assert self.file.attrs["format"] == b"kdstore"
        assert self.file.attrs["format_version"] in (1, 2)
        self.meta = json.loads(self.file["metadata"][:].tobytes())
        self.points = np.concatenate(self.file["points"][:].transpose(0, 2, 1)).astype(float)
        self.records, self.boxes = self.file["rows"][:], self.file["nodes/boxes"][:].astype(float)
        self.period = np.array([size or np.inf for size in self.meta["period"] or [None]])
        self.p = self.meta["p"] or np.inf
        self.counts = [-(-self.meta["points"] // self.meta["leaf_size"])]  # of nodes, by height
        while len(self.counts) == 1 or self.counts[-1] > 1:
            self.counts.append(-(-self.counts[-1] // 8))

    def in_tree_space(self, point):
        meta, point = self.meta, np.asarray(point, float)
        if meta["metric"] in ("geo", "sky"):
            lat, lon = np.radians(point if meta["metric"] == "geo" else point[::-1])
            return np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
        if meta["metric"] == "cosine":
            return point / np.linalg.norm(point)
        if meta["scale"]:
            return (point - meta["centre"]) / meta["width"]
        return np.where(self.period < np.inf, point % self.period, point)

    def to_box(self, query, low, high):
        near, far = np.maximum(np.maximum(low - query, query - high), 0), np.maximum(high - query, query - low)
        return np.linalg.norm(np.minimum(near, self.period - far), self.p)

    def distance(self, chord):
        if self.meta["metric"] in ("geo", "sky"):
            return 2 * np.arcsin(chord / 2) * (6_371_008.8 if self.meta["metric"] == "geo" else 180 / np.pi)
        return chord**2 / 2 if self.meta["metric"] == "cosine" else chord

    def nearest(self, point, k):
        """[(distance, record)], by a best-first walk in which a point is a box of height -1."""
        query, size, found = self.in_tree_space(point), self.meta["leaf_size"], []
        waiting = [(0, -(len(self.counts) - 1), 0)]
        while waiting and len(found) < k:
            chord, depth, node = heapq.heappop(waiting)
            if depth == 1:
                found.append((self.distance(chord), node))
            elif depth == 0:
                for position in range(node * size, min((node + 1) * size, self.meta["points"])):
                    own = self.points[position]
                    heapq.heappush(waiting, (self.to_box(query, own, own), 1, int(self.records[position])))
            else:
                boxes = self.boxes[sum(self.counts[1:-depth]) + node]
                for child in range(min(8, self.counts[-depth - 1] - 8 * node)):
                    heapq.heappush(waiting, (self.to_box(query, *boxes[:, :, child].T), depth + 1, 8 * node + child))
        return found

    def row(self, record):
        return int(self.file["source_rows"][record]) if "source_rows" in self.file else record

    def cell(self, group, index):
        stored, kind = self.file[group], self.meta["cells"][group]["kind"]
        if index < 0 or ("valid" in stored and not stored["valid"][index]):
            return None
        if kind == "text":
            return stored["values"][slice(*stored["offsets"][index : index + 2])].tobytes().decode()
        return {"int": int, "float": float, "bool": bool}[kind](stored["values"][index])

    def cells(self, record):
        """The label and the stored columns."""
        label = (
            {self.meta["label"]: self.cell("classes", int(self.file["labels"][record]))} if self.meta["label"] else {}
        )
        return label | {name: self.cell(f"columns/{n}", record) for n, (name, _) in enumerate(self.meta["columns"])}

    def record_of(self, key):
        state = 0xCBF29CE484222325
        for byte in key.encode() if isinstance(key, str) else key.to_bytes(8, "little", signed=True):
            state = (state ^ byte) * 0x100000001B3 % 2**64
        wanted, entries = ((state ^ state >> 32) * 0x9E3779B97F4A7C15 % 2**64) >> 32, self.file["keys"][:].tolist()
        assert entries == sorted(entries)
        records = (entry % 2**32 for entry in entries if entry >> 32 == wanted)
        return next((record for record in records if self.cells(record)[self.meta["key"]] == key), None)

    def origin(self):
        return json.loads(self.file["origin"][32:].tobytes()) if self.file.attrs["format_version"] >= 2 else {}
