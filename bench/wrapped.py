"""SciPy behind FastAPI, as people serve it today: python -m bench.wrapped PLACES.csv PORT

It is given every advantage: a tree for each country, so that its filter is free, and a handler that stays on the loop.
"""

import csv
import math
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from scipy.spatial import KDTree

from kdstore.spaces.metrics import EARTH_RADIUS


def unit_vector(latitude: float, longitude: float) -> tuple[float, float, float]:
    up, around = math.radians(latitude), math.radians(longitude)
    return math.cos(up) * math.cos(around), math.cos(up) * math.sin(around), math.sin(up)


def read_places(path: Path) -> dict[str, list[dict[str, Any]]]:
    """By country."""
    places = defaultdict(list)
    with path.open(encoding="utf-8", newline="") as file:
        for row, place in enumerate(csv.DictReader(file)):
            places[place["cc"]].append(place | {"row": row, "lat": float(place["lat"]), "lon": float(place["lon"])})
    return places


def application(path: Path) -> FastAPI:
    app, places = FastAPI(), read_places(path)
    trees = {cc: KDTree([unit_vector(place["lat"], place["lon"]) for place in own]) for cc, own in places.items()}

    @app.get("/query")
    async def query(lat: float, lon: float, k: int, cc: str) -> list[dict[str, Any]]:
        chords, found = trees[cc].query(unit_vector(lat, lon), k)
        hits = zip(chords.tolist(), (places[cc][number] for number in found.tolist()), strict=True)
        return [
            {
                "row": place["row"],
                "distance": 2 * EARTH_RADIUS * math.asin(chord / 2),
                "name": place["name"],
                "admin1": place["admin1"],
            }
            for chord, place in hits
        ]

    return app


if __name__ == "__main__":
    uvicorn.run(application(Path(sys.argv[1])), port=int(sys.argv[2]), access_log=False, log_level="error")
