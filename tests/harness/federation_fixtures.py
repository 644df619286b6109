"""Federations of the module's two pools."""

import pytest

from tests.harness.waiting import eventually


@pytest.fixture(scope="module")
def federation(console, pool_a, pool_b):
    yield from _registered(console, "pod", [pool_a, pool_b])


@pytest.fixture(scope="module")
def host_federation(console, pool_a, pool_b):
    yield from _registered(console, "host", [pool_a, pool_b])


@pytest.fixture
def assert_nothing_left(cluster_a, cluster_b):
    return lambda job_id: eventually(lambda: cluster_a.leftovers(job_id) == cluster_b.leftovers(job_id) == [])


def _registered(console, network, pools):
    settings = {"name": f"{network}-{pools[0]}", "pools": pools, "network": network}
    console.post("federations/", settings)
    yield settings
    console.api.delete(f"federations/{settings['name']}/")
