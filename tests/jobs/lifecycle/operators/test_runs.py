"""Jobs through the real CRDs, with a stand-in controller that makes real pods."""

from contextlib import closing

import pytest

from tests.add_ons.site import refusal_objects
from tests.harness.cluster_fixtures import registered_pool
from tests.jobs.lifecycle.operators.controller import Controller

WHO = 'echo "$NODE_RANK of $NNODES, $NPROC_PER_NODE each"'


@pytest.fixture(scope="module")
def controller(cluster_a, crds):
    policy = refusal_objects(cluster_a.namespace)
    cluster_a.apply(*policy)
    with closing(Controller(cluster_a)) as running:
        yield running
    cluster_a.delete(*policy)


@pytest.fixture(scope="module")
def pools(console, cluster_a, controller):
    # The built-in profile mounts driver folders that the lab's nodes do not have.
    npu = {"vendor": "ascend", "accelerator": "huawei.com/Ascend910"}
    profile = console.post("profiles/", {"name": f"npu-{cluster_a.namespace}", "settings": npu})["name"]
    with (
        registered_pool(console, cluster_a, name="kubeflow", operator="pytorchjob") as kubeflow,
        registered_pool(console, cluster_a, name="mindx", operator="ascendjob", profile=profile) as mindx,
    ):
        yield {"pytorchjob": kubeflow, "ascendjob": mindx}


def spec(pool, name, command, instances, kind="pytorch", **task):
    task = {"pool": pool, "image": "lab/busybox:1", "command": command, "instances": instances} | task
    return {"name": name, "kind": kind, "stop_grace_seconds": 5, "tasks": [task]}


def assert_nothing_is_left(cluster, job, eventually):
    eventually(lambda: not cluster.leftovers(job))
    assert not cluster.list("pytorchjobs,ascendjobs", f"trainshed/job={job}")


@pytest.mark.parametrize("operator", ["pytorchjob", "ascendjob"])
def test_the_operators_pods_run_with_our_variables(console, cluster_a, pools, eventually, operator):
    job = console.submit(spec(pools[operator], "ranks", WHO, 3, resources={"accelerators": 1}))
    assert console.wait(job, "succeeded", "failed")["state"] == "succeeded"
    assert sorted(console.final_logs(job).splitlines()) == [f"{rank} of 3, 1 each" for rank in range(3)]
    assert_nothing_is_left(cluster_a, job, eventually)


@pytest.mark.parametrize("operator", ["pytorchjob", "ascendjob"])
def test_world_size_counts_instances_whatever_the_operator_sets(console, pools, operator):
    command = "echo $RANK $WORLD_SIZE ${LOCAL_RANK-unset}"
    job = console.submit(spec(pools[operator], "sizes", command, 2, resources={"accelerators": 2}))
    console.wait(job, "succeeded")
    assert sorted(console.final_logs(job).splitlines()) == ["0 2 unset", "1 2 unset"]


def test_stop_reaches_the_commands(console, cluster_a, pools, eventually):
    command = "trap 'echo saved; exit' TERM; echo up; sleep 600 & wait"
    job = console.submit(spec(pools["pytorchjob"], "stopped", command, 2) | {"stop_grace_seconds": 120})
    eventually(lambda: console.logs(job).count("up\n") == 2)
    console.api.post(f"jobs/{job}/stop/")
    console.wait(job, "stopped")
    assert console.final_logs(job).count("saved") == 2
    assert_nothing_is_left(cluster_a, job, eventually)


def test_a_pod_that_the_operator_brings_back_runs_nothing(console, cluster_a, pools, eventually):
    job = console.submit(spec(pools["pytorchjob"], "evicted", "echo up; sleep 600", 2))
    eventually(lambda: console.logs(job).count("up\n") == 2)
    cluster_a.kubectl("delete", "pod", f"evicted-{job}-1-worker-0", "--now")
    assert "worker-0" in console.wait(job, "failed")["reason"]
    assert console.final_logs(job).count("up\n") == 2
    assert_nothing_is_left(cluster_a, job, eventually)


def test_conditions_explain_waiting_and_refusal(console, pools, controller, eventually):
    controller.verdicts["gang"] = {"type": "Created", "status": "True", "message": "PodGroup is pending"}
    controller.verdicts["bad"] = {"type": "Failed", "status": "True", "message": "queue does not exist"}
    waiting, refused = (console.submit(spec(pools["ascendjob"], name, "true", 1)) for name in ("gang", "bad"))
    eventually(lambda: "PodGroup is pending" in console.job(waiting)["reason"])
    assert "queue does not exist" in console.wait(refused, "failed")["reason"]
    del controller.verdicts["gang"]
    console.wait(waiting, "succeeded")


def test_a_pod_that_is_refused_to_the_operator_ends_the_job(console, cluster_a, pools, eventually):
    job = console.submit(spec(pools["pytorchjob"], "refused", "true", 2))
    assert "not on a Friday" in console.wait(job, "failed")["reason"]
    assert_nothing_is_left(cluster_a, job, eventually)


def test_other_kinds_use_plain_pods(console, pools):
    report = console.post("jobs/check/", spec(pools["pytorchjob"], "plain", "true", 1, kind="single"))
    assert [each["kind"] for each in report["manifests"]] == ["ConfigMap", "NetworkPolicy", "Pod"]


def test_volcanos_definition_accepts_our_group(console, cluster_a, volcano_queue):
    with registered_pool(console, cluster_a, name="volcano", gang="volcano", queue=volcano_queue) as pool:
        report = console.post("jobs/check/", spec(pool, "gang", "true", 2))
    assert "PodGroup" in [each["kind"] for each in report["manifests"]]
    assert report["errors"] == [each for each in report["warnings"] if "not checked" in each["message"]] == []
