import pytest

from tests.harness.browser_fixtures import TIMEOUT_MS
from tests.jobs.planning.kinds.runs import SIZE
from tests.jobs.ports.clients import free_port, serving


@pytest.fixture(scope="module")
def local_job(console):
    job = serving(console, "local", free_port())
    yield job
    console.api.post(f"jobs/{job.id}/stop/")


@pytest.fixture(scope="module")
def pod_job(console, pool_a):
    return serving(console, pool_a, 8080, image="lab/hpc:1", resources=SIZE, run_as_user=54321)


@pytest.fixture(params=["local_job", pytest.param("pod_job", marks=pytest.mark.cluster)])
def job(request, console):
    return request.getfixturevalue(request.param)


@pytest.fixture
def sign_in(browser):
    """Opens a page through the sign-in form. Unlike `page`, it may go on to the hosts of ports."""
    context = browser.new_context()
    context.set_default_timeout(TIMEOUT_MS)

    def sign_in(console, path):
        page = context.new_page()
        page.goto(console.url + path)
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", console.password)
        page.press("[name=password]", "Enter")
        return page

    yield sign_in
    context.close()
