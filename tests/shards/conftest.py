import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GB", **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def scheduler(client):
    client.wait_for_workers(2, 120)
    return client.scheduler.address
