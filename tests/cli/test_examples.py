"""The commands on the example pages run as written, and give the results that the pages describe."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import laspy
import numpy as np

EXAMPLES = Path(__file__).parents[2] / "examples"


def follow(page, folder, *files):
    for file in files:
        (folder / file.name).symlink_to(file)
    script = "".join(re.findall(r"```sh\n(.*?)```", (EXAMPLES / page).read_text(), re.DOTALL))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output(["sh", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, text=True)


def column(path, name):
    return [row[name] for row in csv.DictReader(path.read_text().splitlines())]


def test_reverse_geocoder(tmp_path, data):
    assert "Neuilly-sur-Seine" in follow("reverse-geocoder.md", tmp_path, data / "cities.csv")
    assert [column(tmp_path / "placed.csv", name) for name in ("name", "cc")] == [["Windhoek", ""], ["NA", ""]]


def test_lidar_labels(tmp_path, data):
    follow("lidar-labels.md", tmp_path, data / "st_barth.laz")
    tile, labels = laspy.read(data / "st_barth.laz"), column(tmp_path / "labels.csv", "label")
    known, classes, new = tile.xyz[::2], np.asarray(tile.classification)[::2], tile.xyz[1::2]
    assert len(labels) == len(new)
    for query in range(0, len(new), 2500):
        distances = np.sqrt(((known - new[query]) ** 2).sum(axis=1))
        voters = np.argsort(distances, kind="stable")[:5]
        voters = voters[distances[voters] <= 2]
        assert labels[query] == str(np.bincount(classes[voters], 1 / distances[voters]).argmax())


def test_cross_match(tmp_path):
    follow("cross-match.md", tmp_path)
    stars = [str(star) for star in range(1000)]
    assert column(tmp_path / "matches.csv", "star_id") == stars + [""] * 10
    assert column(tmp_path / "candidates.csv", "star_id") == stars
