"""A job ends only once its event files are read, but never waits long for them."""

import pytest

from jobs.files.folders import DiskFolder
from jobs.files.volumes import Volume
from jobs.lifecycle import scalars
from jobs.models import Phase
from jobs.planning.render import reader
from pools.models import Allocation
from tests.harness.simulation import task
from tests.jobs.logs.curves.event_writer import events
from tests.jobs.logs.curves.helpers import curves, points


@pytest.fixture
def start(sim, gpu, settings, tmp_path, monkeypatch):
    settings.DATA_DIR = tmp_path
    gpu.storage.create(name="nfs", type="nfs", server="nfs.example", path="/a").workspaces.add(sim.workspace)
    monkeypatch.setattr(sim.server, "_may_run_on", lambda pod, _node: reader.LABEL not in str(pod))

    def running(instances=1, **fields):
        job = sim.submit(task(instances=instances, output={"storage": "nfs"}), **fields)
        sim.run()
        return job, sim.pods(job)

    return running


def test_a_job_without_event_files_needs_no_reader(sim, start):
    job, [pod] = start()
    sim.server.exit(pod, 0)
    sim.step()
    assert (sim.state(job), sim.server.all("pods", reader.LABEL)) == ("succeeded", [])


def test_a_reader_that_never_starts_holds_no_resources_and_delays_the_end_only_so_long(sim, start):
    job, [pod] = start()
    sim.server.exit(pod, 0, message="event-files\n")
    sim.run(10)
    assert (sim.state(job), job.reason.endswith("Its event files are being read.")) == ("running", True)
    assert not Allocation.objects.filter(released_at=None).exists()
    sim.run(scalars.FINAL_WAIT_SECONDS, every=60)
    assert (sim.state(job), job.latest_attempt.phase) == ("succeeded", Phase.RELEASED)
    assert sum("could not be read to their end" in each.reason for each in job.events.all()) == 1


def test_a_refused_reader_is_reported_at_once(sim, start):
    job, [pod] = start()
    sim.server.forbidden.add(("create", "pods"))
    sim.server.exit(pod, 0, message="event-files\n")
    sim.run()
    assert sim.state(job) == "succeeded"
    assert any("pods is forbidden" in each.reason for each in job.events.all())


def test_a_retained_job_has_its_scalars_at_its_result_and_the_rest_after_its_release(
    sim, start, tmp_path, monkeypatch
):
    monkeypatch.setattr(Volume, "folder", lambda _volume: DiskFolder(tmp_path, ""))
    job, pods = start(2, retention={"when": "on_failure", "seconds": 60})
    (tmp_path / "tfevents").write_bytes(events([(1, 1)]))
    sim.server.exit(pods[1], 1)
    sim.step()
    assert (sim.state(job), points(curves(job)["loss"])) == ("failed", [(1, 1)])
    (tmp_path / "tfevents").write_bytes(events([(1, 1), (2, 1)]))
    sim.run(90, every=30)
    assert points(curves(job)["loss"]) == [(1, 1), (2, 1)]
