import pytest


@pytest.fixture
def pool_with(console, new_cluster, new_pool):
    """Makes a namespace and a pool with a profile of these settings."""

    def make(**settings):
        cluster = new_cluster()
        console.post("profiles/", {"name": cluster.namespace, "settings": settings})
        return cluster, new_pool(cluster, profile=cluster.namespace)

    return make
