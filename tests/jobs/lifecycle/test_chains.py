"""Jobs that wait for others."""

import pytest

from jobs.planning import Invalid
from jobs.submission import actions
from pools.models import Allocation
from tests.factories import make_user, make_workspace
from tests.harness.simulation import task

OUTPUT = {"storage": "disk", "path": "runs"}


@pytest.fixture
def disk(sim, gpu):
    gpu.storage.create(name="disk", type="nfs", server="nfs.example", path="/data").workspaces.add(
        sim.workspace
    )


def end(sim, job, how):
    if how in ("succeeds", "fails"):
        for pod in sim.pods(job):
            sim.server.exit(pod, int(how == "fails"))
    else:
        (actions.stop if how == "is stopped" else actions.delete)(sim.user, job)
    sim.run(60)


def container_of(sim, job):
    container = sim.pods(job)[0]["spec"]["containers"][0]
    return {each["name"]: each.get("value") for each in container["env"]}, container["volumeMounts"]


@pytest.mark.parametrize(
    ("when", "how", "ruled_out_by"),
    [
        ("", "succeeds", ""),
        ("", "fails", "failed"),
        ("", "is stopped", "was stopped"),
        ("", "is deleted", "was deleted"),
        (":failed", "fails", ""),
        (":failed", "succeeds", "succeeded"),
        (":failed", "is stopped", "was stopped"),
        (":ended", "fails", ""),
        (":Ended", "is stopped", ""),
        (":ended", "is deleted", "was deleted"),
    ],
)
def test_a_job_holds_nothing_until_the_earlier_one_decides_its_fate(sim, gpu, when, how, ruled_out_by):
    earlier = sim.submit()
    later = sim.submit(task(cards=8), after=[earlier.pk.upper() + when])
    sim.run(60)
    assert (sim.state(later), sim.leftovers(later), later.waiting) == ("queued", [], {})
    assert str(earlier) in later.reason and not Allocation.objects.filter(cards=8).exists()
    end(sim, earlier, how)
    assert sim.state(later) == ("stopped" if ruled_out_by else "running")
    assert not ruled_out_by or later.reason == f"It did not run, because {earlier} {ruled_out_by}."


def test_it_waits_for_all_and_gets_each_ones_output_to_read(sim, disk):
    first, second = sim.submit(task(output=OUTPUT)), sim.submit(task(output=OUTPUT))
    later = sim.submit(after=[first.pk, second.pk])
    sim.run()
    end(sim, second, "succeeds")
    actions.delete(sim.user, second)
    sim.run(60)
    assert sim.state(later) == "queued"
    end(sim, first, "succeeds")
    variables, mounts = container_of(sim, later)
    folders = [variables[name] for name in ("INPUT_DIR", "INPUT_DIR_1", "INPUT_DIR_2")]
    assert folders == [f"/job/input/{job.pk}" for job in (first, first, second)]
    inputs = [(each["subPath"], each["readOnly"]) for each in mounts if each["mountPath"] in folders]
    assert inputs == [(f"runs/{first.pk}", True), (f"runs/{second.pk}", True)]


def test_a_failure_that_is_retried_decides_nothing(sim, gpu):
    earlier = sim.submit(retries={"limit": 1, "on_user_error": True, "backoff_seconds": 0})
    later = sim.submit(after=[earlier.pk])
    sim.run()
    end(sim, earlier, "fails")
    assert (sim.state(earlier), sim.state(later)) == ("running", "queued")
    end(sim, earlier, "succeeds")
    assert sim.state(later) == "running"


def test_a_broken_link_ends_the_rest_of_the_chain(sim, gpu):
    first = sim.submit()
    second = sim.submit(after=[first.pk])
    third, tidying = sim.submit(after=[second.pk]), sim.submit(after=[f"{second.pk}:ended"])
    sim.run()
    end(sim, first, "fails")
    assert [sim.state(job) for job in (second, third, tidying)] == ["stopped", "stopped", "running"]


def test_a_job_whose_wait_is_over_at_submission_runs_at_once_or_is_refused(sim, gpu):
    earlier = sim.submit()
    sim.run()
    end(sim, earlier, "fails")
    with pytest.raises(Invalid, match="has ended in another way"):
        sim.submit(after=[earlier.pk])
    later = sim.submit(after=[{"job": earlier.pk, "when": "failed"}])
    sim.run()
    assert sim.state(later) == "running"


def test_no_job_waits_for_or_reads_from_another_workspaces(sim, gpu):
    other = make_workspace("other")
    gpu.workspaces.add(other)
    theirs = sim.submit(user=make_user("outsider", other))
    with pytest.raises(Invalid, match="This workspace has no job"):
        sim.submit(after=[theirs.pk])


def test_an_output_that_cannot_be_reached_is_warned_of_and_not_named(sim, gpu):
    earlier, warnings = sim.submit(), []
    spec = {"name": "a", "kind": "single", "tasks": [task()], "after": [earlier.pk]}
    later = actions.submit(sim.user, spec, warnings=warnings)
    assert ["$INPUT_DIR is not set" in each.message for each in warnings if each.field == "after"] == [True]
    sim.run()
    end(sim, earlier, "succeeds")
    assert "INPUT_DIR" not in container_of(sim, later)[0]


def test_continuations_of_a_running_job_take_turns_with_its_folder(sim, disk):
    first = sim.submit(task(output=OUTPUT))
    second, third = (sim.submit(task(output=OUTPUT), continues=first.pk) for _each in range(2))
    sim.run()
    assert [sim.state(job) for job in (first, second, third)] == ["running", "queued", "queued"]
    end(sim, first, "fails")
    assert [sim.state(job) for job in (second, third)] == ["running", "queued"]
    end(sim, second, "is stopped")
    assert sim.state(third) == "running"


def test_a_pool_that_changed_during_the_wait_is_checked_again(sim, disk, gpu):
    earlier = sim.submit()
    later = sim.submit(task(output=OUTPUT), after=[earlier.pk])
    sim.run()
    gpu.storage.get().workspaces.clear()
    end(sim, earlier, "succeeds")
    assert (sim.state(later), "disk" in later.reason) == ("failed", True)
