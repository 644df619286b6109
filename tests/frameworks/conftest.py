import os

import pytest

from lab import frameworks
from tests.frameworks.spread import Spread
from tests.harness.requirements import require
from tests.jobs.lifecycle.runs import federate


@pytest.fixture(scope="session")
def image():
    """Returns the name of a framework's image, and puts it on the lab's nodes."""

    def provide(name):
        if name in frameworks.FRAMEWORKS and os.environ.get("LAB_DATA"):
            require(frameworks.stamp(name).exists(), f"the image lab/{name}:1: run `make test-frameworks`")
            frameworks.load(name)
        return f"lab/{name}:1"

    return provide


@pytest.fixture(scope="module")
def one_cluster(console, pool_a, cluster_a):
    return Spread(console, [cluster_a])


@pytest.fixture(scope="module")
def two_clusters(console, pool_a, pool_b, cluster_a, cluster_b):
    return Spread(console, [cluster_a, cluster_b], federate(console, pool_a, pool_b))


@pytest.fixture(params=["one_cluster", "two_clusters"])
def spread(request, one_cluster, two_clusters):
    return request.getfixturevalue(request.param)
