"""Notebooks and TensorBoards that start from jobs, and when they stop."""

import json

import pytest
from django.utils import timezone

from accounts.access import Role
from jobs.lifecycle.ports import idle
from jobs.lifecycle.ports.endpoints import Unavailable
from jobs.models import Job
from jobs.usage.samples import Accelerator, Sample
from jobs.usage.store import Series
from jobs.web.ports import use
from tests.factories import api_client, make_user, make_workspace
from tests.harness.simulation import task
from tests.jobs.web.form import Form

OUTPUT = {"output": {"storage": "disk"}}


@pytest.fixture
def trained(sim, gpu):
    gpu.storage.create(name="disk", type="nfs", server="nas", path="/export").workspaces.add(sim.workspace)
    mounts = [{"storage": "disk", "sub_path": "sets", "path": "/data"}]
    own = task(instances=2, cards=2, run_as_user=777, mounts=mounts, **OUTPUT)
    job = sim.submit(own, name="a b; $(c)", env={"LR": "1"}, secret_env={"KEY": "very secret"})
    sim.run()
    return job


def post(user, route, **body):
    return api_client(user).post(f"/api/v1/{route}/", body, format="json")


def test_a_tensorboard_mounts_each_output_read_only_and_is_started_once(sim, trained):
    other = sim.submit(task(**OUTPUT), name="b")
    sim.run()
    first = post(sim.user, "tensorboards", jobs=[trained.pk, f" {other.pk.upper()}", trained.pk])
    assert first.status_code == 201
    [board] = first.data["spec"]["tasks"]
    assert {(each["path"], each["read_only"]) for each in board["mounts"]} == {
        (f"/mnt/runs/a-b-c-{trained.pk}", True),
        (f"/mnt/runs/b-{other.pk}", True),
    }
    assert (board["run_as_user"], board["resources"]) == (777, {"cpu": "1", "memory": "2Gi"})
    again = post(sim.user, "tensorboards", jobs=[other.pk, trained.pk])
    assert (again.status_code, again.data["id"]) == (200, first.data["id"])


def test_jobs_that_a_tensorboard_cannot_show_are_named_with_the_reason(sim, trained, client):
    bare = sim.submit(name="bare")
    sim.run()
    waiting = sim.submit(task(**OUTPUT), name="waiting")
    client.force_login(sim.user)
    page = client.get("/jobs/tensorboard/", {"job": [trained.pk, bare.pk, waiting.pk]}).text
    for words in ("without an output folder", "has not started", "Start TensorBoard"):
        assert words in page
    assert "without an output folder" in post(sim.user, "tensorboards", jobs=[trained.pk, bare.pk]).text
    assert "Choose from 1 to 32 jobs." in client.get("/jobs/tensorboard/").text
    assert not Job.objects.filter(kind="tensorboard").exists()


@pytest.mark.parametrize("route", ["tensorboards", "notebooks"])
def test_outsiders_and_viewers_start_no_app(sim, trained, route):
    body = {"jobs": [trained.pk]} if route == "tensorboards" else {"job": trained.pk}
    assert post(make_user("outsider", make_workspace("other")), route, **body).status_code == 404
    assert post(make_user("viewer", sim.workspace, Role.VIEWER), route, **body).status_code == 403
    assert Job.objects.count() == 1


def test_a_notebook_has_the_jobs_surroundings_and_only_its_owner_gets_the_secrets(sim, trained):
    own = Job.objects.get(pk=post(sim.user, "notebooks", job=trained.pk).data["id"])
    [like] = own.spec["tasks"]
    assert (like["image"], like["instances"], like["resources"]["accelerators"]) == ("train:1", 1, 2)
    assert [each["path"] for each in like["mounts"]] == ["/data", "/mnt/job-output"]
    assert own.spec["env"] == {"LR": "1", "JOB_OUTPUT_DIR": "/mnt/job-output"}
    assert own.secrets == {"KEY": "very secret"}
    theirs = post(make_user("teammate", sim.workspace), "notebooks", job=trained.pk)
    assert Job.objects.get(pk=theirs.data["id"]).secrets == {}


def test_the_wizard_fills_in_an_apps_command_but_keeps_a_typed_one(sim, gpu, client):
    client.force_login(sim.user)
    form = Form.open(client).change("kind", "notebook")
    [command] = (name for name in form.values if name.endswith(".command"))
    assert form.values[command].strip() == "jupyter lab"
    assert form.change("kind", "single").values[command].strip() == ""
    assert form.change(command, "mine").change("kind", "code-server").values[command].strip() == "mine"


@pytest.mark.parametrize(
    ("typed", "accepted"),
    [
        (" Web = 8080，demo:7860 ", True),
        ("8080", False),
        ("a=1 a=2", False),
        ("a.b=80", False),
        ("a=0", False),
    ],
)
def test_ports_are_read_as_people_type_them(sim, trained, client, typed, accepted):
    client.force_login(sim.user)
    form = Form.open(client, f"?clone={trained.pk}").press("review", {"ports": typed})
    assert (form.reviewing, "ports" in form.errors) == (accepted, not accepted)
    assert ("web=8080, demo=7860" in form.text) == accepted


class Notebook:
    """A running notebook that may be idle for ten minutes. `kernels` is its Jupyter's answer, or error."""

    def __init__(self, sim, monkeypatch):
        self.sim, self.kernels = sim, []
        self.job = sim.submit(task(command="jupyter lab"), kind="notebook", idle_seconds=600)
        monkeypatch.setattr(idle, "fetch", self.fetch)
        monkeypatch.setattr(idle, "send", lambda _task, attempt_id: idle.stop_if_idle(int(attempt_id)))
        sim.run()
        self.state_after(0)

    async def fetch(self, _endpoint, path, _limit):
        if isinstance(self.kernels, Exception):
            raise self.kernels
        return 200, json.dumps(self.kernels if "kernels" in path else []).encode()

    def state_after(self, seconds):
        self.sim.wait(seconds)
        idle.look_for_overdue()
        self.sim.run()
        return self.sim.state(self.job)


@pytest.fixture
def notebook(sim, gpu, monkeypatch):
    return Notebook(sim, monkeypatch)


def test_a_notebook_stops_its_limit_after_its_last_use(sim, notebook):
    assert notebook.state_after(500) == "running"
    idle.note_use(notebook.job.attempts.get().pk, timezone.now())
    assert notebook.state_after(590) == "running"
    assert notebook.state_after(20) == "stopped"
    assert Job.objects.get().reason == "Stopped because it had been idle for 10 min."


@pytest.mark.parametrize(
    "kernels", [[{"last_activity": "2020-01-01T00:00:00Z", "execution_state": "busy"}], Unavailable("down")]
)
def test_a_notebook_is_kept_while_a_kernel_is_busy_or_cannot_be_asked(notebook, kernels):
    notebook.kernels = kernels
    assert notebook.state_after(700) == "running"
    notebook.kernels = []
    assert notebook.state_after(700) == "stopped"


@pytest.mark.parametrize("work", [{"cpu_cores": 1}, {"accelerators": [Accelerator(utilization=40)]}])
def test_a_notebook_is_kept_while_a_program_in_it_computes(sim, notebook, work):
    sim.wait(500)
    Series(notebook.job.pk, 1, 0).append(Sample(timezone.now().timestamp(), 10, **work))
    assert notebook.state_after(200) == "running"
    assert notebook.state_after(500) == "stopped"


@pytest.mark.parametrize(
    ("app", "method", "path", "destination", "counts"),
    [
        ("notebook", "GET", "/lab", "document", True),
        ("notebook", "PUT", "/api/contents/a.ipynb", "empty", True),
        ("notebook", "GET", "/api/contents/", "empty", False),
        ("notebook", "PUT", "/lab/api/workspaces/default?1", "empty", False),
        ("tensorboard", "GET", "/data/runs", "empty", True),
    ],
)
def test_what_an_open_notebook_sends_by_itself_is_no_use(app, method, path, destination, counts):
    assert use.is_use(app, method, path, [("sec-fetch-dest", destination)]) is counts
