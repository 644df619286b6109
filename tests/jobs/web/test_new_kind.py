"""The kind in docs/development.md works everywhere once it is in KINDS."""

import re
from pathlib import Path

import pytest

from jobs.models import Job
from jobs.planning.kinds import KINDS
from tests.jobs.web.conftest import client_of
from tests.jobs.web.form import Form

MANUAL = Path(__file__).parents[3] / "docs" / "development.md"


@pytest.fixture
def ring(monkeypatch):
    module = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], module)
    monkeypatch.setitem(KINDS, "ring", module["Ring"]())


def test_a_new_kind_is_offered_by_the_wizard_and_runs(sim, gpu, ring):
    client = client_of(sim.user)
    assert 'id="kind-ring"' in client.get("/jobs/new/").text
    typed = {"name": "run", "tasks.0.image": "train:1", "tasks.0.command": "train", "tasks.0.instances": "2"}
    Form.open(client).change("kind", "ring").press("review", typed).post("submit")
    job = Job.objects.get()
    sim.run()

    assert sim.state(job) == "running"
    variables = [
        {each["name"]: each.get("value") for each in pod["spec"]["containers"][0]["env"]}
        for pod in sim.pods(job)
    ]
    assert sorted(each["PLACE"] for each in variables) == ["0", "1"]
    assert client.get("/api/v1/jobs/?kind=ring").json()["results"][0]["id"] == job.pk
    assert "Ring" in client.get(job.get_absolute_url()).text
