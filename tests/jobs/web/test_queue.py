"""The Queue tab and its API, an admin's reasons, and the wizard's outlook."""

import html

import pytest

from accounts.models import AuditEntry, Role
from jobs.admission import estimates
from tests.factories import api_client, make_admin, make_user, make_workspace
from tests.harness.simulation import task
from tests.jobs.web.conftest import client_of
from tests.jobs.web.form import Form

HOUR = {"time_limit_seconds": 3600}


@pytest.fixture
def jobs(sim, gpu):
    """The workspace fills the pool and borrows half of it. It and another each have a job waiting."""
    other = make_workspace("other")
    gpu.grants.update(card_quota=8)
    gpu.grants.create(workspace=other)
    running = [sim.submit(task(cards=8), preemptible=True, **HOUR) for _ in range(2)]
    sim.run(60, every=60)
    own = sim.submit(task(cards=8), name="<own>", preemptible=True, **HOUR)
    hidden = sim.submit(task(instances=2, cards=8), name="hidden", user=make_user("stranger", other), **HOUR)
    sim.run()
    estimates.refresh()
    return [*running, own, hidden]


def test_the_queue_is_in_its_true_order_and_hides_whose_the_other_jobs_are(sim, jobs):
    reply = api_client(sim.user).get("/api/v1/pools/GPU/queue/").json()
    first, second = reply["waiting"]
    assert (first["job"], first["cards"], first["reserved_nodes"]) == (None, 16, ["n1", "n2"])
    assert (second["place"], second["job"]["id"], second["estimate_basis"]) == (2, jobs[2].pk, "time_limits")
    assert first["estimated_start"] < second["estimated_start"]
    [share] = reply["shares"]
    assert [share[name]["cards"] for name in ("quota", "held", "borrowed")] == [8, 16, 8]
    assert (share["waiting"], share["recent_use"]) == (1, 1)

    page = client_of(sim.user).get("/pools/gpu/queue/").text
    assert page.index("Another workspace") < page.index("&lt;own&gt;")
    assert not any(private in page for private in (">hidden<", "stranger", jobs[3].pk))
    everything = api_client(make_admin()).get("/api/v1/pools/gpu/queue/?limit=1").json()
    assert (everything["count"], [each["job"]["name"] for each in everything["waiting"]]) == (2, ["hidden"])


def test_a_waiting_jobs_page_gives_the_estimate_and_how_sure_it_is(sim, jobs):
    page = client_of(sim.user).get(jobs[2].get_absolute_url()).text.replace("\xa0", " ")
    assert "Place 2 in the queue" in page
    assert "It should start in 2 hours, 1 minute. That is the latest" in page


def test_the_wizard_says_when_a_job_would_start_and_whom_it_would_preempt(sim, gpu, jobs):
    gpu.flavors.create(name="whole", accelerators=8)
    form, whole = Form.open(client_of(jobs[3].owner)), {"tasks.0.flavor": "whole", "tasks.0.image": "a:1"}
    assert "It should start in 2\xa0hours" in form.post("advise", whole).text
    gpu.grants.update(card_quota=8)
    sim.wait(300)
    assert "once 1 other job has been preempted" in form.post("advise", whole).text


def test_an_admin_must_give_a_reason_on_the_page_and_the_audit_log_keeps_it(sim, jobs):
    job, admin = jobs[0], client_of(make_user("lead", sim.workspace, Role.ADMIN))
    address = f"/jobs/{job.pk}/interrupt/?requeue"
    assert f"/jobs/{job.pk}/stop/" not in admin.get(job.get_absolute_url()).text
    assert client_of(sim.user).post(address, {"reason": "x"}).status_code == 403
    assert "required" in admin.post(address, {"reason": " "}).text
    assert admin.post(address, {"reason": "<b>Wrong data</b>"}).status_code == 302
    sim.run(10)
    assert html.escape("lead sent the job back to the queue: <b>Wrong data</b>") in (
        client_of(sim.user).get(f"{job.get_absolute_url()}?attempt=1").text
    )
    assert AuditEntry.objects.get(action="job.requeue").changes[0]["new"] == "<b>Wrong data</b>"


def test_the_api_takes_a_reason_and_still_stops_without_one(sim, jobs):
    admin = api_client(make_admin())
    assert admin.post(f"/api/v1/jobs/{jobs[0].pk}/requeue/", {}).json()["errors"][0]["field"] == "reason"
    assert admin.post(f"/api/v1/jobs/{jobs[0].pk}/stop/", {"reason": "x" * 501}).status_code == 400
    admin.post(f"/api/v1/jobs/{jobs[0].pk}/stop/", {"reason": "Too hot"})
    admin.post(f"/api/v1/jobs/{jobs[1].pk}/stop/", "", content_type="application/x-www-form-urlencoded")
    sim.run(10)
    assert [sim.reason(job) for job in jobs[:2]] == ["Stopped by admin: Too hot", "Stopped on request."]


def test_the_forms_store_limits_and_times_as_they_are_typed(gpu):
    admin = client_of(make_admin())
    typed = {"card_quota": "8", "cpu_quota": " 0.5", "member_memory_limit": "2 tib", "weight": ""}
    assert admin.post("/pools/gpu/access/default/", typed).status_code in (204, 302)
    grant = gpu.grants.get()
    assert (grant.quota, grant.member_limit, grant.weight) == ((8, 500, None), (None, None, 2 * 1024**4), 1)
