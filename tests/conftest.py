import gc
import os
import signal
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from django.utils import translation

pytest.register_assert_rewrite("tests.harness")

from tests.harness import waiting
from tests.harness.proxy import TcpProxy

pytest_plugins = [
    f"tests.harness.{topic}_fixtures"
    for topic in ("console", "browser", "cluster", "federation", "server", "simulation")
]

FIXTURES_BY_MARK = {
    "cluster": {"cluster_a", "cluster_b", "new_cluster", "s3", "node_disk"},
    "browser": {"browser"},
    "database": {"db", "transactional_db"},
    "system": {"console", "start_console", "browser"},
}
# These start processes without those fixtures, wait in real time, or work at the size of a limit.
SYSTEM_TESTS = (
    "tests/faults/",
    "tests/upgrade/",
    "tests/jobs/runtime/",
    "tests/jobs/logs/test_room.py",
    "tests/jobs/stacks/test_taking.py",
    "tests/jobs/nodes/test_program.py",
    "tests/portal/test_up.py",
    "tests/portal/api/test_job_limits.py",
    "tests/portal/api/test_request_limits.py",
)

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
        if item.nodeid.startswith(SYSTEM_TESTS):
            item.add_marker("system")
        if item.nodeid.startswith("tests/add_ons/"):
            item.add_marker("add_ons")
            item.add_marker("cluster")


def pytest_collection_finish():
    """What is loaded by now never goes, so spare the garbage collector from looking at it again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def default_language():
    """Django's test client leaves the language of its last request active."""
    yield
    translation.deactivate()


@pytest.fixture(autouse=True)
def no_use_from_other_tests():
    from jobs.admission.history import settled_use

    settled_use.cache_clear()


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
