import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

import kdstore
from serving import TOKEN, serve


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Three indexes and what they were built from: `small` has every kind of column, `big` fills many replies."""
    folder, random = tmp_path_factory.mktemp("site"), np.random.default_rng(0)
    small, big = random.random((500, 3)), random.random((400_000, 3))
    labels = random.choice(["007", "NA", "é"], 500)
    columns = {
        "name": [f"n{row}" if row % 7 else None for row in range(500)],
        "id": 2**53 + np.arange(500),
        "price": random.random(500),
        "open": np.arange(500) % 2 == 0,
    }
    kdstore.build(small, folder / "small.h5", labels=labels, columns=columns).close()
    kdstore.build(big, folder / "big.h5", labels=np.arange(len(big))).close()
    texts = ["x" * (5_000_000 if row == 299 else 50_000) for row in range(300)]
    kdstore.build(np.arange(300.0)[:, None], folder / "texts.h5", columns={"text": texts}).close()
    return SimpleNamespace(folder=folder, small=small, big=big, labels=labels, columns=columns)


@pytest.fixture(scope="session")
def server(site):
    with serve(*sorted(site.folder.glob("*.h5")), "--metrics", "0", "--max-streams", 600, "--threads", 1) as running:
        yield running


@pytest.fixture(scope="session")
def pem(tmp_path_factory):
    """Self-signed certificates, each its own authority."""
    folder = tmp_path_factory.mktemp("pem")
    for name in ("server", "client", "stranger"):
        command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name}"
        files = f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        subprocess.run([*command.split(), *files.split()], cwd=folder, check=True, capture_output=True)
    (folder / "token").write_text(f"{TOKEN}\n")
    return folder
