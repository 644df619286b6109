"""Every page of the URL configuration: accessible in both themes, translated, and fit for a phone."""

import socket
from contextlib import closing

import pytest
from playwright.sync_api import expect

from jobs.planning import examples
from portal import urls
from tests.portal.access import world
from tests.portal.pages import inspection

pytestmark = pytest.mark.timeout(900)

NAMES = {"English", "KB", "main", "master", "worker", socket.gethostname()}
USERS_TEXT = {world.NAME, world.PRIVATE, "admin", "default", "local", "disk", "room", "accuracy", "lr"}
OURS = {"name": world.NAME, "workspace": "default"}
FAILING = {"pool": "local", "instances": 2, "command": "echo step=1 loss=0.5; exit 3"}
FURNISH = """
from accounts.models import AuditEntry, Token
from tests.portal.access import world
world.build({server!r})
Token.objects.update(name=world.NAME)
AuditEntry.objects.filter(action="token.create").update(target=world.NAME)
"""


class Tour:
    """Collects each fault once, with the first page that has it."""

    def __init__(self):
        self.names = NAMES | USERS_TEXT | inspection.words_that_translators_kept()
        self.faults = {}

    def inspect(self, page, name):
        expect(page.locator(".htmx-request")).to_have_count(0)
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        # The sidebar is the same everywhere, and would take a third of the time.
        found = inspection.serious_violations(page, exclude=[] if name == "/" else [".sidebar"])
        for fault in found + inspection.english(page, self.names) + inspection.sideways_overflow(page):
            self.faults.setdefault(fault, name)


@pytest.fixture
def furnished(start_console):
    """A console with one of everything."""
    console = start_console()
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        server = f"127.0.0.1:{never_listening.getsockname()[1]}"
        console.shell(FURNISH.format(server=server))
        yield console


def whole_pages(console):
    """Not the parts that htmx fetches, the downloads, or the API with its third-party reference."""
    routes = [route.url for route in world.routes(urls.urlpatterns) if not route.url.startswith("/api/")]
    with closing(console.session()) as client:
        replies = {url: client.get(url) for url in routes}
    return [url for url, reply in replies.items() if reply.is_success and "<html" in reply.text]


def test_no_page_has_a_serious_violation_english_text_or_sideways_overflow(furnished, open_page):
    failed = furnished.submit(OURS | {"kind": "pytorch", "tasks": [FAILING]})
    trained = furnished.submit(examples.find("spirals").settings | OURS)
    tour, options = Tour(), {"locale": "zh-CN", "reduced_motion": "reduce"}
    stranger = open_page(furnished, signed_in=False, **options)
    stranger.goto("/login/")
    tour.inspect(stranger, "/login/")

    page, found = open_page(furnished, **options), whole_pages(furnished)
    assert {"/", "/jobs/new/", "/usage/", f"/jobs/{world.JOB_ID}/", f"/pools/{world.NAME}/settings/"} < set(
        found
    )
    for url in [*found, "/usage/?since=never", "/nowhere/"]:
        page.goto(url)
        tour.inspect(page, url)

    for job_id, part in ((failed, ".diagnosis"), (trained, ".curve")):
        furnished.wait(job_id)
        page.goto(f"/jobs/{job_id}/")
        page.wait_for_selector(part)
        page.wait_for_selector("#log .log-row")
        tour.inspect(page, f"a job with a {part}")

    page.goto(f"/jobs/compare/?job={failed}&job={trained}")
    page.wait_for_selector(".curve")
    tour.inspect(page, "a comparison")
    page.goto("/jobs/?column=metrics.loss&order=metrics.loss")
    page.locator("#select-all").check()
    page.locator(".column-chooser button").first.click()
    tour.inspect(page, "a selection, and the choice of columns")

    page.goto(f"/jobs/{trained}/")
    page.locator(".shell-header .dropdown-toggle").click()
    tour.inspect(page, "a job's menu")
    page.locator(".dropdown-item.text-danger").click()
    tour.inspect(page, "the question before deleting")

    for start, outcome in (("", "#problems"), (f"?clone={trained}", "#review-title")):
        page.goto(f"/jobs/new/{start}")
        page.locator("#review-button").click()
        page.wait_for_selector(outcome)
        tour.inspect(page, f"the wizard with {outcome}")
    assert not tour.faults, "\n".join(f"{name}: {fault}" for fault, name in tour.faults.items())
