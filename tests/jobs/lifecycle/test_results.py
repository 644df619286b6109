"""What becomes of a job when its pods are deleted, refused or cut off."""

import io
import tarfile
from unittest.mock import Mock

import pytest
from django.db import transaction
from django.utils import timezone

from jobs.files import uploads
from jobs.lifecycle.decide import START_REPORT_SECONDS
from jobs.lifecycle.teardown import LOG_WAIT_SECONDS
from jobs.models import Channel, Job, Notice, Subscription, health
from jobs.submission import actions
from jobs.watcher.pods import PodWatch
from pools.buckets import BucketUnreachable
from pools.models import Allocation, Pool
from tests.harness.api_server import stamp
from tests.harness.simulation import task
from tests.jobs.lifecycle.operators.controller import pods_of


@pytest.fixture
def running(sim, gpu):
    def start(*tasks, **fields):
        job = sim.submit(*tasks, **fields)
        sim.run()
        assert sim.state(job) == "running"
        return job, sim.pods(job)

    return start


def test_a_job_goes_through_its_phases_and_leaves_nothing(sim, running):
    job, pods = running(task(instances=2, cards=8))
    assert {pod["metadata"]["annotations"]["trainshed/gate"] for pod in pods} == {pods[0]["status"]["podIP"]}
    for pod in pods:
        sim.server.exit(pod, 0)
    sim.run()
    assert sim.state(job) == "succeeded"
    assert set(job.latest_attempt.phase_times) == {"starting", "running", "terminating", "released"}
    assert sim.leftovers(job) == []
    assert not Allocation.objects.filter(released_at=None).exists()


@pytest.mark.parametrize(("code", "reason"), [(0, "ended with exit code 0"), (3, "ended with exit code 3")])
def test_a_pod_that_is_collected_while_the_console_is_away_yields_its_result(sim, running, code, reason):
    job, [pod] = running()
    sim.server.exit(pod, code)
    sim.wait(600)
    sim.server.delete(pod)
    sim.run()
    assert reason in sim.reason(job)
    assert sim.leftovers(job) == []


@pytest.fixture
def stopped_as_it_starts(sim, gpu):
    """A job that is stopped while its node has yet to report on its pod."""
    job = sim.submit(task(), kind="single", stop_grace_seconds=300)
    sim.server.run_kubelets = lambda: None
    sim.run()
    [pod] = sim.pods(job)
    assert pod["spec"]["nodeName"]
    actions.stop(sim.user, job)
    sim.run(START_REPORT_SECONDS // 2)
    return job, pod


def test_a_program_whose_start_is_reported_after_the_stop_has_its_time_to_save(sim, stopped_as_it_starts):
    job, pod = stopped_as_it_starts
    assert pod["spec"]["activeDeadlineSeconds"] == 1
    sim.server.start(pod)
    sim.run(200, every=20)
    assert sim.state(job) == "stopping" and "deletionTimestamp" not in pod["metadata"]

    sim.server.exit(pod, 0, message="terminated")
    sim.run()
    [instance] = job.latest_attempt.instances.all()
    assert (sim.state(job), instance.exit_code, instance.logs_drained) == ("stopped", 0, True)


def test_a_node_that_reports_no_start_holds_a_stop_up_only_briefly(sim, stopped_as_it_starts):
    job, pod = stopped_as_it_starts
    sim.run(START_REPORT_SECONDS)
    assert sim.state(job) == "stopped"
    assert pod["metadata"]["deletionGracePeriodSeconds"] > 1


def test_a_container_that_was_stopped_before_it_began_has_no_exit_code(sim, stopped_as_it_starts):
    job, pod = stopped_as_it_starts
    sim.server.set_state(pod, "Failed", {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}})
    sim.run()
    assert (sim.state(job), job.latest_attempt.instances.get().exit_code) == ("stopped", None)


def test_a_pod_that_an_operator_makes_after_the_end_is_removed(sim, gpu):
    sim.add_pool("kubeflow", operator="pytorchjob")
    job = sim.submit(task("kubeflow"))
    sim.run()
    [resource] = sim.server.all("pytorchjobs")
    actions.stop(sim.user, job)
    sim.run()
    assert job.latest_attempt.released_at

    sim.server.add("pods", pods_of(resource)[0] | {"status": {"phase": "Pending"}}, gpu.namespace)
    sim.server.delete(sim.pods(job)[0])  # The garbage collector, since its owner is gone.
    assert sim.leftovers(job)
    sim.run()
    assert sim.leftovers(job) == []


def test_an_exit_before_an_eviction_wins(sim, running):
    job, [pod] = running()
    sim.server.exit(pod, 0)
    pod["status"]["conditions"] = [
        {"type": "DisruptionTarget", "status": "True", "lastTransitionTime": stamp(5)}
    ]
    sim.run()
    assert sim.state(job) == "succeeded"


def test_a_program_that_saves_and_exits_with_0_because_its_pod_was_deleted_has_not_succeeded(sim, running):
    job, [pod] = running()
    sim.server.delete(pod)
    sim.wait(2)
    sim.server.exit(pod, 0, message="terminated\n")
    sim.wait(2)
    sim.server.delete(pod, 0)  # The kubelet's own request, which moves the deletion's time past the exit.
    sim.run()
    assert "was deleted from the cluster" in sim.reason(job)


def test_a_pod_is_held_only_until_its_result_is_known(sim, running):
    _job, pods = running(task(instances=2))
    pods[1]["metadata"]["finalizers"].append("kueue.x-k8s.io/managed")
    sim.server.exit(pods[1], 0)
    sim.run()
    assert [pod["metadata"]["finalizers"] for pod in pods] == [
        ["trainshed/result"],
        ["kueue.x-k8s.io/managed"],
    ]


def test_an_account_that_may_not_patch_pods_sets_no_finalizer(sim, running):
    sim.server.forbidden.add(("patch", "pods"))
    job, [pod] = running(kind="single")
    assert "finalizers" not in pod["metadata"]
    actions.stop(sim.user, job)
    sim.run()
    assert (sim.state(job), sim.leftovers(job)) == ("stopped", [])


@pytest.mark.parametrize("instances", [1, 3])
def test_a_job_waits_in_the_queue_while_the_namespaces_quota_is_full(sim, running, instances):
    sim.server.quota = {"nvidia.com/gpu": 4}
    holder, [pod] = running(task(cards=4 if instances == 1 else 2))
    job = sim.submit(task(instances=instances, cards=1))
    sim.run(3600, every=60)
    assert (sim.state(job), job.attempt_number, sim.leftovers(job)) == ("queued", 2, [])
    assert "quota in pool gpu is full for now" in job.reason
    assert Allocation.objects.get(released_at=None).attempt.job == holder
    sim.server.exit(pod, 0)
    sim.run(10)
    assert (sim.state(job), job.attempt_number) == ("running", 2)


@pytest.mark.parametrize("quota", [{"nvidia.com/gpu": 2}, {"pods": 2}])
def test_a_job_that_the_namespaces_quota_can_never_hold_fails(sim, gpu, quota):
    job = sim.submit(task(instances=3, cards=1))
    sim.server.quota = quota
    sim.run()
    assert (sim.state(job), sim.leftovers(job)) == ("failed", [])
    assert "exceeded quota" in job.reason


def test_a_bucket_that_fails_once_while_an_upload_is_copied_fails_no_job(sim, gpu, monkeypatch):
    Pool.objects.update(tools_image="tools:1")
    keys = {"access_key": "key", "secret_key": "secret", "endpoint": "http://s3.invalid"}
    gpu.storage.create(name="relay", type="bucket", bucket="relay", **keys).workspaces.add(sim.workspace)
    archive, member = io.BytesIO(), tarfile.TarInfo("weights")
    member.size = 2_000_000
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(member, io.BytesIO(sim.random.randbytes(member.size)))
    archive.seek(0)
    upload = uploads.store(sim.workspace, "code.tar", archive, member.size)
    answers = [BucketUnreachable("The storage “relay” answered “503”."), None]

    def copy_to(*_arguments):
        if failure := answers.pop(0):
            raise failure

    monkeypatch.setattr(uploads, "copy_to", copy_to)
    monkeypatch.setattr("jobs.submission.preflight.report.file_checks", lambda *_: [])
    job = sim.submit(task(code={"source": "upload", "upload": upload.pk}))
    sim.run()
    assert sim.state(job) == "starting" and "answered “503”" in job.reason
    sim.run(5)
    assert sim.state(job) == "running"


@pytest.fixture
def failed_pull(sim, gpu):
    job = sim.submit()
    sim.step()
    [pod] = sim.pods(job)
    sim.server.set_state(pod, "Pending", {"waiting": {"reason": "ErrImagePull", "message": "no answer"}})
    for reason in ("Pulling", "Failed"):
        sim.server.add_event(pod, reason)
    sim.run(10)
    return job, pod


def test_a_slow_pull_after_one_that_failed_is_waited_for(sim, failed_pull):
    job, pod = failed_pull
    sim.server.add_event(pod, "Pulling")
    sim.run(900, every=60)
    assert sim.state(job) == "starting" and "pulling its image again" in job.reason
    sim.server.start(pod)
    sim.run()
    assert sim.state(job) == "running"


def test_an_image_whose_every_pull_fails_fails_the_job_in_two_minutes(sim, failed_pull):
    job, pod = failed_pull
    for _ in range(4):
        for reason in ("Pulling", "Failed"):
            sim.server.add_event(pod, reason)
        sim.run(30)
    assert sim.state(job) == "failed" and "cannot be pulled" in job.reason


@pytest.mark.parametrize(
    ("counters", "reason"),
    [
        ("oom_kill_disable 0\nunder_oom 0\noom_kill 1\n", "ran out of memory: its limit is 1Gi"),
        ("low 0\nmax 40\noom 2\noom_kill 2\n", "ran out of memory: its limit is 1Gi"),
        ("oom_kill_disable 0\noom_kill 0\n", "was ended by SIGKILL"),
        ("", "was ended by SIGKILL"),
    ],
)
def test_a_memory_kill_in_a_retained_container_is_named(sim, running, counters, reason):
    job, [pod] = running(task(resources={"memory": "1Gi"}), retention={"seconds": 60})
    sim.server.exec_output[pod["metadata"]["name"]] = f"137\n{counters}"
    pod["status"]["containerStatuses"][0]["ready"] = False
    sim.run(5)
    assert reason in sim.reason(job) and job.retained_until
    sim.run(60)
    assert (sim.state(job), job.retained_until, sim.leftovers(job)) == ("failed", None, [])


def pool_is_away(sim):
    sim.server.down = True
    sim.run(2 * LOG_WAIT_SECONDS, every=60)
    sim.server.down = False


def disk_is_full(sim):
    for _ in range(10):
        health.beat(health.LOGS_STALLED)
        sim.run(60, every=60)


def watcher_is_behind(sim):
    for _ in range(10):
        health.beat(health.LOGS_BEHIND)
        sim.run(60, every=60)


def watcher_is_down(sim):
    sim.wait(2 * LOG_WAIT_SECONDS)
    health.beat(health.WATCHER_STARTED)


@pytest.mark.parametrize("outage", [pool_is_away, disk_is_full, watcher_is_behind, watcher_is_down])
def test_the_wait_for_a_log_leaves_out_time_in_which_it_could_not_be_read(sim, running, outage):
    job, [pod] = running()
    sim.reads_logs = False
    sim.server.exit(pod, 0)
    sim.run()
    outage(sim)
    sim.run(LOG_WAIT_SECONDS // 2, every=30)
    assert sim.pods(job) == [pod]
    sim.run(LOG_WAIT_SECONDS, every=30)
    assert sim.leftovers(job) == []


def test_a_notice_is_written_with_the_change_that_it_tells_of(sim, running):
    channel = Channel.objects.create(name="room", url="json://127.0.0.1:1/")
    Subscription.objects.create(user=sim.user, occasion="finished", channel=channel)
    job, [pod] = running()
    sim.server.exit(pod, 0)
    with transaction.atomic():  # What was left until after the commit does not run, as after a crash.
        sim.run()
        assert Notice.objects.get().title == f"Job succeeded: {job.name}"
    assert Notice.objects.get().due_at <= timezone.now()


def test_a_notice_that_cannot_be_written_holds_up_no_job(sim, running, monkeypatch, caplog):
    job, [pod] = running()
    Subscription.objects.create(
        user=sim.user, channel=Channel.objects.create(name="chat", url="x"), occasion="finished"
    )
    monkeypatch.setattr(
        Notice, "save", lambda *_, **__: Job.objects.create(pk=job.pk)
    )  # The database refuses it.
    sim.server.exit(pod, 0)
    sim.run()
    assert "could not be written" in caplog.text
    assert (sim.state(job), sim.leftovers(job)) == ("succeeded", [])


@pytest.fixture
def cut_off(sim, gpu, running):
    """Starts a job that may be retried, and cuts its node off from the API server."""
    gpu.storage.create(name="data", type="host", path="/srv").workspaces.add(sim.workspace)

    def start(**fields):
        job, [pod] = running(task(cards=8, **fields), retries={"limit": 1, "backoff_seconds": 0})
        sim.server.silent_nodes.add(pod["spec"]["nodeName"])
        taken = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"}
        pod["status"]["conditions"] = [taken]
        sim.server.delete(pod, 60)
        sim.run(600, every=30)
        return job, pod

    return start


@pytest.mark.parametrize("way_out", ["the node answers", "the node is deleted"])
def test_a_retry_waits_for_a_node_that_may_still_write_to_the_output(sim, cut_off, way_out):
    job, pod = cut_off(output={"storage": "data"})
    assert (sim.state(job), job.attempt_number, sim.pods(job)) == ("stopping", 1, [pod])
    assert f"Node {pod['spec']['nodeName']} has not confirmed" in job.reason
    assert not Allocation.objects.filter(released_at=None).exists()
    if way_out == "the node answers":
        sim.server.silent_nodes.clear()
    else:
        sim.server.delete(pod, 0)
    sim.run(5)
    assert (sim.state(job), job.attempt_number) == ("running", 2)


def test_a_job_that_waits_for_a_lost_node_can_be_stopped(sim, cut_off):
    job, _pod = cut_off(mounts=[{"storage": "data", "path": "/data"}])
    actions.stop(sim.user, job)
    sim.run()
    assert (sim.state(job), sim.leftovers(job)) == ("stopped", [])


def test_a_job_that_writes_to_no_storage_is_retried_without_the_lost_nodes_word(sim, cut_off):
    job, _pod = cut_off(mounts=[{"storage": "data", "path": "/data", "read_only": True}])
    assert (sim.state(job), job.attempt_number) == ("running", 2)


def test_the_deletion_of_a_pod_that_no_scheduler_has_seen_is_noticed(sim, gpu):
    """Its finalizer holds it, so no later event would tell."""
    job, debouncer = sim.submit(), Mock()
    sim.step()
    [pod] = sim.pods(job)
    watch = PodWatch(gpu, gpu.namespace, "", Mock(), debouncer, bool)
    watch._seen(pod)
    debouncer.enqueue.assert_not_called()
    sim.server.delete(pod)
    watch._seen(pod)
    assert (sim.pods(job), debouncer.enqueue.call_count) == ([pod], 1)
