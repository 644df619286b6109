import os
import signal
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from django.utils import translation

pytest.register_assert_rewrite("tests.harness")

from tests.harness import waiting
from tests.harness.proxy import TcpProxy

pytest_plugins = [f"tests.harness.{topic}_fixtures" for topic in ("console", "browser", "cluster")]

FIXTURES_BY_MARK = {
    "cluster": {"cluster_a", "cluster_b", "new_cluster", "s3", "node_disk"},
    "browser": {"browser"},
    "database": {"db", "transactional_db"},
}

# A shell's background job ignores Ctrl-C, and the programs that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test's fixtures say what it needs, so these marks cannot be forgotten."""
    for item in items:
        used = {*item.fixturenames, *("db" for _ in item.iter_markers("django_db"))}
        for mark, fixtures in FIXTURES_BY_MARK.items():
            if fixtures & used:
                item.add_marker(mark)


@pytest.fixture(autouse=True)
def default_language():
    """Django's test client leaves the language of its last request active."""
    yield
    translation.deactivate()


@pytest.fixture(scope="session")
def eventually():
    return waiting.eventually


@pytest.fixture(scope="session")
def shared_dir():
    """Third-party CRDs, sample files and vendor documents, which the repository may not hold."""
    folder = Path(os.environ.get("SHARED_DIR") or Path(__file__).parents[2] / "shared")
    if not (folder / "crds").is_dir():
        pytest.skip("needs third-party test material: set SHARED_DIR")
    return folder


@pytest.fixture
def tcp_proxy():
    """Starts a proxy to (host, port)."""
    with ExitStack() as stack:
        yield lambda host, port: stack.enter_context(closing(TcpProxy(host, port)))
