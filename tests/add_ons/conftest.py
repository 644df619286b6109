from contextlib import ExitStack, closing, contextmanager

import pytest

from tests.add_ons.site import Site, installed
from tests.harness.cluster_fixtures import namespace_in, registered_pool

MODES = [
    ("", "volcano"),
    ("", "kueue"),
    ("pytorchjob", ""),
    ("pytorchjob", "volcano"),
    ("pytorchjob", "kueue"),
    ("ascendjob", "volcano"),
    ("ascendjob", "kueue"),
]


@contextmanager
def open_site(console, cluster_name, operator, gang):
    with namespace_in(cluster_name) as cluster:
        if missing := {operator, gang} - {"", *installed(cluster)}:
            pytest.skip(f"cluster {cluster_name} has no {' or '.join(sorted(missing))}")
        with closing(Site(console, cluster, operator, gang)) as site:
            cluster.apply(*site.objects)
            with registered_pool(console, cluster, **site.settings()):
                yield site


@pytest.fixture(
    scope="module",
    params=[(cluster, *mode) for cluster in "ab" for mode in MODES],
    ids=lambda case: "-".join(filter(None, case)),
)
def shared_site(request, console):
    with open_site(console, *request.param) as site:
        yield site


@pytest.fixture
def site(shared_site):
    """A pool in each mode in turn. The test fails if its jobs leave anything behind."""
    yield shared_site
    shared_site.clear()


@pytest.fixture(params="ab")
def new_site(request, console):
    """Makes a pool for this test alone, in each cluster in turn: `new_site(operator, gang)`."""
    with ExitStack() as stack:

        def make(operator="", gang=""):
            site = stack.enter_context(open_site(console, request.param, operator, gang))
            stack.callback(site.clear)
            return site

        yield make
