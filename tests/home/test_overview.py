from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from accounts.models import Role
from jobs.home.usage import Hours, Period, Span, measure
from jobs.models import Job
from pools.models import Allocation
from tests.factories import make_admin, make_user, make_workspace
from tests.pools.factories import make_pool


def at(hour):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(hours=hour)


def test_use_is_averaged_over_each_step_and_cut_at_the_ends_of_the_period():
    spans = [
        Span("gpu", "vision", "one", 8, at(-5), at(1.5)),
        Span("gpu", "speech", "one", 2, at(2.25), at(2.75)),
        Span("gpu", "speech", "two", 4, at(3.5), None),
        Span("gpu", "speech", "two", 64, at(-9), at(-1)),
        Span("cpu", "speech", "two", 0, at(1), at(3)),
    ]
    usage = measure(spans, Period(at(4), timedelta(hours=1), 4))
    assert {pool: series.averages() for pool, series in usage.cards.items()} == {"gpu": [8, 4, 1, 2]}
    assert usage.jobs["cpu"].averages() == [0, 1, 1, 0]
    assert usage.by_workspace == {"vision": Hours(12, 1.5), "speech": Hours(3, 3)}
    assert usage.by_user == {"one": Hours(13, 2), "two": Hours(2, 2.5)}


def run(job_id, owner, pool, state="running", hours=2):
    workspace = owner.workspaces.get()
    Job.objects.create(id=job_id, name=f"{job_id}-name", workspace=workspace, owner=owner, state=state)
    if state != "queued":
        held = {"owner": owner, "cards": 8, "created_at": timezone.now() - timedelta(hours=hours)}
        Allocation.objects.create(pool=pool, workspace=workspace, job_id=job_id, attempt=1, **held)


def test_the_overview_shows_the_jobs_and_hours_of_ones_own_workspaces(client, db):
    vision, speech = make_workspace("vision"), make_workspace("speech")
    pool, member = make_pool(workspaces=[vision, speech]), make_user("one", vision)
    run("running", member, pool, hours=48)
    run("waiting", member, pool, "queued")
    run("foreign", make_user("two", speech), pool)
    client.force_login(member)
    page = client.get("/?period=week")
    assert (page.context["counts"], page.context["cards"]) == ({"running": 1, "waiting": 1}, 8)
    assert [(name, round(hours.cards)) for name, hours in page.context["by_user"]] == [("one", 384)]
    assert [name for name in ("running", "waiting", "foreign") if f"{name}-name" in page.text] == [
        "running",
        "waiting",
    ]
    assert round(client.get("/").context["by_workspace"][0][1].cards) == 192


def test_hours_outlive_their_job_their_pool_and_their_workspace(client, db):
    workspace = make_workspace("vision")
    pool = make_pool(workspaces=[workspace])
    run("old", make_user("one", workspace), pool, "succeeded")
    Allocation.objects.update(released_at=timezone.now())
    for gone in (Job.objects.get(), pool, workspace):
        gone.delete()
    client.force_login(make_admin())
    shown = client.get("/").context
    rows = [(name, round(hours.cards)) for name, hours in shown["by_workspace"] + shown["by_user"]]
    assert rows == [("Deleted workspaces", 16), ("one", 16)]
    assert [chart.pool for chart in shown["charts"]] == ["Deleted pools"]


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
