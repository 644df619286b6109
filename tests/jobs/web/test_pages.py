import re
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from jobs.admission.admitter import admit
from jobs.models import Attempt, Instance, Job, JobTemplate
from jobs.models.reasons import because
from jobs.models.why import Why
from jobs.web.pages import listing
from pools.models import Pool
from tests.factories import api_client
from tests.jobs.web.conftest import client_of, submit
from tests.jobs.web.form import Form
from tests.pools.factories import make_node, make_pool

POD = """\
apiVersion: v1
kind: Pod
metadata: {name: 训练}
spec:
  hostPID: true
  containers:
    - {name: main, image: "train:1", command: [python, train.py], resources: {limits: {nvidia.com/gpu: 2}}}
"""


def add_instances(job, count, first=0, **fields):
    attempt = job.latest_attempt
    Instance.objects.bulk_create(
        Instance(attempt=attempt, pool="gpu", name=f"worker-{rank}", role="worker", rank=rank, **fields)
        for rank in range(first, first + count)
    )


def queries(client, url):
    with CaptureQueriesContext(connection) as captured:
        assert client.get(url).status_code == 200
    return len(captured)


def listed(page):
    return re.findall(r'class="job-name"[^>]*>([^<]*)<', page.text)


def test_the_list_pages_through_jobs_of_the_same_moment_and_keeps_its_filter(team, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    client = client_of(team.viewer)
    submit(team.member, name="other")
    with_one = queries(client, "/jobs/")
    for number in range(3):
        submit(team.teammate, name=f"run {number}")
    Job.objects.update(created_at=timezone.now())
    assert queries(client, "/jobs/") == with_one

    first = client.get("/jobs/?owner=teammate")
    second = client.get("/jobs/" + re.search(r'rel="next" href="(.*?)"', first.text)[1].replace("&amp;", "&"))
    assert sorted(listed(first) + listed(second)) == ["run 0", "run 1", "run 2"]
    assert "No job matches" in client.get("/jobs/?state=nonsense").text
    assert listed(client_of(team.outsider).get("/jobs/")) == []


def test_the_page_of_a_big_job_finds_its_failed_instance_in_as_few_queries_as_a_small_one(team):
    client, job = client_of(team.member), submit(team.member)
    add_instances(job, 2, state="running", node="n1", image_digest="train@sha256:abc")
    small = queries(client, job.get_absolute_url())
    add_instances(job, 1021, first=2, state="running")
    add_instances(job, 1, first=1023, state="failed", exit_code=137)
    assert queries(client, job.get_absolute_url()) == small

    page = client.get(job.get_absolute_url()).text
    assert ("Running 1023" in page, "sha256:abc" in page, "worker-1023" in page) == (True, True, False)
    failed = client.get(f"/jobs/{job.id}/progress/?state=failed").text
    assert ("worker-1023" in failed, ">137<" in failed, "worker-0" in failed) == (True, True, False)


def test_an_earlier_attempt_keeps_its_instances_and_events(team):
    client, job = client_of(team.member), submit(team.member)
    add_instances(job, 1, state="failed", node="bad-node")
    job.events.create(source="kubernetes", title="Evicted", why=because(Why.TEXT, message="Disk pressure."))
    Attempt.objects.create(job=job, number=2, resolved=job.latest_attempt.resolved)
    Job.objects.update(attempt_number=2)
    latest, earlier = (client.get(f"/jobs/{job.id}/progress/?attempt={n}").text for n in ("x", 1))
    assert "Instances of attempt 2" in latest
    for fact in ("bad-node", "Disk pressure."):
        assert (fact in earlier, fact in latest) == (True, False)
    assert "Disk pressure." in client.get(f"/jobs/{job.id}/events/").text


def test_only_those_who_may_press_a_button_see_it(team):
    job = submit(team.member)
    for user, buttons in [
        (team.member, {"stop", "delete", "template"}),
        (team.teammate, {"template"}),
        (team.viewer, set()),
    ]:
        page = client_of(user).get(job.get_absolute_url()).text
        assert set(re.findall(f"/jobs/{job.id}/(stop|delete|template)/", page)) == buttons
    assert client_of(team.teammate).post(f"/jobs/{job.id}/stop/").status_code == 403
    assert client_of(team.outsider).get(job.get_absolute_url()).status_code == 404


def test_a_retained_job_counts_down_and_can_be_released(team):
    client, job = client_of(team.member), submit(team.member, {"flavor": "whole"})
    Job.objects.update(state="failed", retained_until=timezone.now() + timedelta(minutes=90))
    page = client.get(f"/jobs/{job.id}/status/").text
    assert re.search(r'data-step="-1">1 h 29 min<.*8 GPUs are still held.*Release now', page, re.DOTALL)
    client.post(f"/jobs/{job.id}/release/")
    assert Job.objects.get().release_requested_at


def test_a_waiting_job_says_why_and_offers_a_clone_that_starts_now(team):
    Pool.objects.update(reachable=True)
    make_pool("spare", [team.workspace], [make_node("s1")])
    submit(team.teammate, {"flavor": "whole", "instances": 2})
    job = submit(team.member, {"flavor": "whole"})
    admit()
    client = client_of(team.member)
    page = client.get(job.get_absolute_url()).text
    assert "Place 1 in the queue." in page
    assert "8 free GPUs" in page
    clone = Form.open(
        client, re.search(r'href="/jobs/new/(\?[^"]*instead[^"]*)"', page)[1].replace("&amp;", "&")
    )
    assert (clone.values["tasks.0.pool"], clone.values["tasks.0.resources__accelerators"]) == ("spare", "8")

    admin = client_of(team.admin)
    assert "whole number" in admin.post(f"/jobs/{job.id}/priority/", {"priority": "x"}, follow=True).text
    admin.post(f"/jobs/{job.id}/priority/", {"priority": " 7 "})
    assert Job.objects.get(pk=job.pk).priority == 7


def test_a_teammate_starts_from_a_saved_template(team):
    job, owner = submit(team.member, {"flavor": "small"}), client_of(team.member)
    assert "Base" in owner.post(f"/jobs/{job.id}/template/", {"name": "Base"}, follow=True).text
    assert "A template has this name" in owner.post(f"/jobs/{job.id}/template/", {"name": "base"}).text
    template = JobTemplate.objects.get()
    Form.open(client_of(team.teammate), f"?template={template.pk}").post("submit")
    assert Job.objects.get(owner=team.teammate).spec == job.spec
    assert client_of(team.outsider).get(f"/jobs/new/?template={template.pk}").status_code == 404
    owner.post(f"/templates/{template.pk}/delete/")
    assert not JobTemplate.objects.exists()


@pytest.mark.parametrize("saved", [False, True])
def test_an_import_fills_the_wizard_and_lists_what_it_left_out(team, saved):
    client = client_of(team.member)
    file = SimpleUploadedFile("pod.yaml", POD.replace("\n", "\r\n").encode("utf-8-sig"))
    form = Form(client, client.post("/jobs/import/", {"file": file} if saved else {"text": POD}))
    assert "hostPID" in form.text
    form.post("submit")
    job = Job.objects.get()
    assert (job.name, job.cards, job.spec["tasks"][0]["command"]) == ("训练", 2, "python train.py")


def test_an_unreadable_import_names_its_line_and_keeps_the_text(team):
    text = "kind: Pod\nspec: [\nkeep-me"
    page = client_of(team.member).post("/jobs/import/", {"text": text}).text
    assert re.search(r'keep-me</textarea>.*id="id_text_error"><div>Line \d', page, re.DOTALL)
    api = api_client(team.member)
    assert api.post("/api/v1/jobs/import/", {"text": text}).json()["errors"][0]["field"] == "text"
    assert api.post("/api/v1/jobs/import/", {"text": POD}).json()["spec"]["tasks"][0]["pool"] == "gpu"


def test_a_pool_names_the_holders_that_the_reader_may_see(team):
    Pool.objects.update(reachable=True)
    team.pool.workspaces.add(team.outsider.workspaces.get())
    add_instances(submit(team.member, {"flavor": "whole"}, name="ours"), 1, node="n2")
    submit(team.outsider, {"flavor": "small"}, name="theirs")
    admit()
    page = client_of(team.viewer).get("/pools/gpu/holders/").text
    assert re.search(r">ours<.*>8<.*>n2<.*1 other job<.*>1<", page, re.DOTALL)
    assert "theirs" not in page
