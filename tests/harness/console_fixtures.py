import pytest

from tests.harness.console import Console


@pytest.fixture(scope="session")
def console(tmp_path_factory):
    """A real `trainshed up` that tests share: never restart it, and give what you create a unique name."""
    console = Console(tmp_path_factory.mktemp("console"))
    try:
        yield console.start()
    finally:
        console.close()


@pytest.fixture
def start_console(tmp_path_factory):
    """Starts a console of the test's own. Takes extra environment variables."""
    consoles = []

    def start(**env):
        consoles.append(Console(tmp_path_factory.mktemp("console"), env))
        return consoles[-1].start()

    start.consoles = consoles
    yield start
    for console in consoles:
        console.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Adds the console's own output to a failed test's report."""
    report = yield
    fixtures = getattr(item, "funcargs", {})
    if report.failed:
        own = getattr(fixtures.get("start_console"), "consoles", [])
        for console in (fixtures.get("console"), *own):
            if isinstance(console, Console):
                report.sections.append(("trainshed up", console.output[-6000:]))
    return report
