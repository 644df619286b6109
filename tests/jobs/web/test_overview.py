from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.models import Role
from jobs.models import Job
from pools.models import Allocation
from tests.factories import make_admin, make_user, make_workspace
from tests.pools.factories import allocate, make_pool


def run(job_id, owner, pool, state="running", hours=2):
    workspace = owner.workspaces.get()
    Job.objects.create(id=job_id, name=f"{job_id}-name", workspace=workspace, owner=owner, state=state)
    if state != "queued":
        held = {"owner": owner, "cards": 8, "used_since": timezone.now() - timedelta(hours=hours)}
        allocate(pool, workspace, job_id, **held)


def test_the_overview_shows_the_jobs_and_hours_of_ones_own_workspaces(client, db):
    vision, speech = make_workspace("vision"), make_workspace("speech")
    pool, member = make_pool(workspaces=[vision, speech]), make_user("one", vision)
    run("running", member, pool, hours=48)
    run("waiting", member, pool, "queued")
    run("foreign", make_user("two", speech), pool)
    client.force_login(member)
    page = client.get("/?period=week")
    assert (page.context["counts"], page.context["cards"]) == ({"running": 1, "waiting": 1}, 8)
    assert [(name, round(hours.card_hours)) for name, hours in page.context["by_user"]] == [("one", 384)]
    assert [name for name in ("running", "waiting", "foreign") if f"{name}-name" in page.text] == [
        "running",
        "waiting",
    ]
    assert round(client.get("/").context["by_workspace"][0][1].card_hours) == 192


def test_hours_outlive_their_job_their_pool_and_their_workspace(client, db):
    workspace = make_workspace("vision")
    pool = make_pool(workspaces=[workspace])
    run("old", make_user("one", workspace), pool, "succeeded")
    Allocation.objects.update(released_at=timezone.now())
    for gone in (Job.objects.get(), pool, workspace):
        gone.delete()
    client.force_login(make_admin())
    page = client.get("/")
    shown = page.context
    rows = [(name, round(hours.card_hours)) for name, hours in shown["by_workspace"] + shown["by_user"]]
    assert rows == [(None, 16), ("one", 16)]
    assert "Deleted workspaces" in page.text
    assert "Deleted pools" in page.text


def test_a_job_in_the_clusters_own_queue_uses_nothing(client, db):
    workspace = make_workspace("vision")
    run("held", make_user("one", workspace), make_pool(workspaces=[workspace]), "starting")
    Allocation.objects.update(created_at=timezone.now() - timedelta(hours=2), used_since=None)
    client.force_login(make_admin())
    shown = client.get("/").context
    assert (shown["cards"], shown["charts"], shown["by_workspace"]) == (0, [], [])


def test_the_back_button_cannot_show_the_live_part_in_place_of_the_page(client, db):
    client.force_login(make_user())
    assert "HX-Request" in client.get("/", headers={"HX-Request": "true"}).headers["Vary"]


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (make_admin, "Connect a cluster"),
        (lambda: make_user("new", make_workspace()), "Run an example"),
        (lambda: make_user("new", make_workspace(), Role.VIEWER), "will appear here"),
        (make_user, "not in a workspace yet"),
    ],
)
def test_a_newcomer_is_told_what_they_can_do_first(client, db, make, advice):
    client.force_login(make())
    assert advice in client.get("/").text
