import pytest
from django.utils import timezone

from pools.connectivity.report import ConnectivityReport, Link, store
from pools.models import Federation, Pool
from tests.pools.factories import make_pool

API = "/api/v1/federations/both/"
ALL_REACHED = "Every pool reaches every other"


@pytest.fixture(autouse=True)
def federation(api, workspace):
    """Two pools that have passed a test."""
    names = [make_pool("east", [workspace]).name, make_pool("west").name]
    api.post("/api/v1/federations/", {"name": "both", "pools": names})
    api.post(f"{API}connectivity/")
    federation = Federation.objects.get()
    report = ConnectivityReport.of(federation)
    report.links = [Link(source=source, target=target, result="ok") for source in names for target in names]
    report.finished_at = timezone.now()
    store(federation, report)


@pytest.mark.parametrize("trouble", [{"reachable": False}, {"superseded": True}])
def test_a_federation_is_degraded_while_a_pool_is_down(pages, api, trouble):
    Pool.objects.filter(name="west").update(**trouble)
    page = pages.get("/federations/both/").text
    assert "Degraded" in page and "Degraded" in pages.get("/federations/").text
    assert "can start in them: west." in page
    assert ALL_REACHED not in page and page.count(">Reached<") == 1
    assert api.get(API).json().items() >= {"state": "running", "degraded": True}.items()
    assert api.get(f"{API}connectivity/").json()["outdated"]

    Pool.objects.update(reachable=True, superseded=False)
    page = pages.get("/federations/both/").text
    assert ALL_REACHED in page and "Degraded" not in page
    assert not api.get(API).json()["degraded"] and not api.get(f"{API}connectivity/").json()["outdated"]


def test_a_member_is_not_told_the_name_of_a_pool_that_they_cannot_see(client, member):
    Pool.objects.filter(name="west").update(reachable=False)
    client.force_login(member)
    page = client.get("/federations/both/").text
    assert "Degraded" in page and "west" not in page


@pytest.mark.parametrize(
    "change",
    [
        lambda: Federation.objects.update(network="host"),
        lambda: Federation.objects.get().pools.add(make_pool("north")),
        lambda: Pool.objects.filter(name="west").update(server="https://elsewhere.example.com"),
    ],
    ids=["network", "pools", "cluster"],
)
def test_a_passed_test_does_not_vouch_for_a_changed_federation(pages, api, change):
    change()
    assert ALL_REACHED not in pages.get("/federations/both/").text
    assert api.get(f"{API}connectivity/").json()["outdated"]
