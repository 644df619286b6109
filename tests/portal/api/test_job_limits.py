"""A job at each limit of docs/limits.md, and one past it, through the API and the wizard."""

import html

import pytest

from accounts.models import User
from jobs.models import Job
from jobs.submission.preflight import report
from jobs.web.wizard.draft import values_of
from pools.models import Federation
from tests.factories import api_client, make_user, make_workspace
from tests.jobs.web.conftest import client_of, gpu_spec
from tests.pools.factories import make_pool

KIB = 1024


def variables(count):
    return {f"V{number}": "1" for number in range(count)}


def text(size):
    """Of so many bytes, and far fewer characters."""
    return "图" * (size // 3) + "x" * (size % 3)


def variables_of_size(size):
    """The job's, its secret ones and the task's count together, each as NAME=VALUE."""
    part = text(60 * KIB - 2)
    own = {"env": {"D": part, "E": text(size - 240 * KIB - 2)}}
    return gpu_spec(own, env={"A": part, "B": part}, secret_env={"C": part})


def mounts(count):
    return gpu_spec({"mounts": [{"storage": "disk", "path": f"/d{number}"} for number in range(count)]})


def across(counts):
    tasks = [gpu_spec({"pool": f"p{number}", "instances": n})["tasks"][0] for number, n in enumerate(counts)]
    return gpu_spec(federation="all", tasks=tasks)


LIMITS = {
    "instances": (4096, "4096", lambda n: gpu_spec({"instances": n})),
    "tasks": (32, "at most 32", lambda n: across([1] * n)),
    "mounts": (32, "at most 32", mounts),
    "command": (64 * KIB, "64 KiB", lambda n: gpu_spec({"command": text(n)})),
    "one variable": (64 * KIB, "64 KiB", lambda n: gpu_spec(env={"A": text(n)})),
    "number of variables": (500, "at most 500 variables", lambda n: gpu_spec(env=variables(n))),
    "all variables": (256 * KIB, "256 KiB", variables_of_size),
    "name": (200, "200 characters", lambda n: gpu_spec(name="图" * n)),
    "description": (4000, "4000 characters", lambda n: gpu_spec(description="图" * n)),
}


@pytest.fixture
def member(db):
    workspace = make_workspace()
    pool = make_pool("gpu", [workspace], profile="cpu", reachable=False)
    pool.storage.create(name="disk", type="host", path="/srv").workspaces.add(workspace)
    pools = [
        make_pool(f"p{number}", [workspace], profile="cpu", reachable=not number) for number in range(33)
    ]
    Federation.objects.create(name="all").pools.set(pools)
    return make_user("member", workspace)


def through_the_api(user, spec):
    """Returns the refusal, if any."""
    reply = api_client(user).post("/api/v1/jobs/", spec)
    return "" if reply.status_code == 201 else reply.json()["errors"][0]["message"]


def through_the_wizard(user, spec):
    values = dict(values_of(spec).lists()) | {"action": "submit"}
    reply = client_of(user).post("/jobs/new/", values)
    return "" if reply.status_code == 302 else html.unescape(reply.text)


@pytest.mark.parametrize("submit", [through_the_api, through_the_wizard])
@pytest.mark.parametrize(("limit", "words", "spec"), LIMITS.values(), ids=LIMITS)
def test_a_job_is_taken_at_a_limit_and_refused_unrendered_past_it(member, submit, limit, words, spec):
    assert submit(member, spec(limit)) == ""
    assert words in submit(member, spec(limit + 1))
    assert Job.objects.count() == 1
    assert report.check(User.objects.get(username="member"), spec(limit + 1)).manifests == []


def test_instances_count_over_all_tasks(member):
    assert report.check(User.objects.get(username="member"), across([2048, 2049])).plan is None
    assert through_the_api(member, across([2048, 2049])) == "A job has at most 4096 instances."


def test_the_text_that_every_instance_carries_counts_with_the_workspaces(member, monkeypatch):
    make_workspace(env={"A": text(32 * KIB - 2)})
    monkeypatch.setattr(report, "render", lambda _plan, _pool: [])
    command = text(32 * KIB - len("PYTHONUNBUFFERED=1"))
    assert through_the_api(member, gpu_spec({"instances": 1024, "command": command})) == ""
    assert "64 MiB" in through_the_api(member, gpu_spec({"instances": 1024, "command": f"{command}x"}))
