"""What the in-memory API server only imitates."""

import shutil
from contextlib import closing

import pytest

from tests.harness.cluster_fixtures import registered_pool
from tests.harness.console import Console
from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import FOREVER, PYTHON, Run, task

WAITS = "echo up; until [ -e /tmp/go ]; do sleep 0.2; done"


def checkup(console, pool, topic):
    [check] = (each for each in console.api.get(f"pools/{pool}/checkup/").json() if each["topic"] == topic)
    return check


def test_pods_that_are_deleted_while_the_console_is_away_yield_their_true_results(start_console, new_cluster):
    console, cluster = start_console(), new_cluster()
    with registered_pool(console, cluster) as pool:
        done = Run(console, task(pool, WAITS))
        cut_short = Run(console, task(pool, f"trap 'exit 0' TERM; {WAITS}"))
        for run in (done, cut_short):
            run.prints("up")
        names = [run.instance(0)["name"] for run in (done, cut_short)]
        console.stop()
        cluster.kubectl("exec", names[0], "--", "touch", "/tmp/go")
        eventually(lambda: cluster.get("pod", names[0])["status"]["phase"] == "Succeeded")
        cluster.kubectl("delete", "pod", *names, "--wait=false")
        eventually(lambda: cluster.get("pod", names[1])["metadata"]["deletionGracePeriodSeconds"] == 0)
        console.start()
        assert done.released()["state"] == "succeeded"
        assert "was deleted from the cluster" in cut_short.released()["reason"]
        assert cluster.leftovers() == []


@pytest.mark.slow
def test_a_copy_of_the_console_deletes_nothing_until_it_takes_over(start_console, new_cluster, tmp_path):
    original, cluster = start_console(DATABASE_URL=""), new_cluster()
    original.post("pools/", {"name": "gpu", "kubeconfig": cluster.kubeconfig})
    Run(original, task("gpu", "true")).released()
    original.stop()
    with closing(Console(tmp_path, {"DATABASE_URL": ""}, migrated=False)) as copy:
        shutil.copytree(original.data_dir, copy.data_dir, symlinks=True)
        newer = Run(original.start(), task("gpu", FOREVER))
        newer.prints("up")
        copy.token, name = original.token, newer.instance(0)["name"]
        copy.start()
        eventually(lambda: copy.api.get("pools/gpu/").json()["superseded"])
        assert copy.api.get("pools/gpu/take-over/").json() == {"instances": [name]}
        assert newer.job["state"] == "running" and original.api.get("pools/gpu/").json()["state"] == "ready"

        copy.post("pools/gpu/take-over/")
        eventually(lambda: original.api.get("pools/gpu/").json()["superseded"])
        eventually(lambda: cluster.leftovers() == [])
        assert Run(copy, task("gpu", "true")).released()["state"] == "succeeded"


def test_a_job_waits_for_a_namespaces_quota(console, new_cluster, new_pool):
    cluster = new_cluster()
    cluster.kubectl("create", "quota", "team", "--hard=requests.nvidia.com/gpu=3")
    eventually(lambda: cluster.get("quota", "team")["status"].get("used"))
    pool, card = new_pool(cluster), {"resources": {"accelerators": 1}}
    holder = Run(console, task(pool, FOREVER, instances=2, **card))
    holder.wait("running")
    waiting = Run(console, task(pool, "echo ran", instances=2, **card))
    eventually(lambda: waiting.job["state"] == "queued" and "is full for now" in waiting.job["reason"])
    holder.ask("stop")
    assert waiting.released()["state"] == "succeeded"
    too_large = Run(console, task(pool, "true", instances=4, **card))
    assert "exceeded quota" in too_large.released()["reason"]
    assert cluster.leftovers() == []


def test_a_job_without_a_size_takes_a_limit_ranges_defaults(console, new_cluster, new_pool):
    cluster = new_cluster()
    bounds = {"type": "Container", "min": {"cpu": "10m"}, "max": {"cpu": "500m", "memory": "128Mi"}}
    spec = {"limits": [bounds | {"defaultRequest": {"cpu": "20m", "memory": "32Mi"}}]}
    cluster.apply({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "team"}, "spec": spec})
    run = Run(console, task(new_pool(cluster), "df -k /dev/shm", resources={"accelerators": 1}))
    assert run.released()["state"] == "succeeded" and " 131072 " in run.logs()


def test_a_memory_kill_is_named_when_the_container_is_retained(console, pool_a):
    hog = task(pool_a, "python3 -c 'b\"x\" * 2**30'", image=PYTHON, resources={"memory": "64Mi"})
    run = Run(console, hog, retention={"seconds": 600})
    assert "its limit is 64Mi" in run.wait("failed")["reason"]
    run.ask("stop")
    run.released()


def test_a_pool_that_forbids_root_runs_in_a_restricted_namespace(console, new_cluster, new_pool):
    cluster = new_cluster()
    cluster.kubectl("label", "namespace", cluster.namespace, "pod-security.kubernetes.io/enforce=restricted")
    pool = new_pool(cluster)
    refused = checkup(console, pool, "Pods")
    assert refused["result"] == "error" and "stop jobs from running as root" in refused["mend"]
    console.api.patch(f"pools/{pool}/", json={"allows_root": False}).raise_for_status()
    assert checkup(console, pool, "Pods")["result"] == "ok"
    command = "grep NoNewPrivs /proc/self/status; df -k /dev/shm"
    single = Run(console, task(pool, command, resources={"memory": "64Mi"}))
    mpi = Run(console, task(pool, "mpirun hostname", instances=2, image=PYTHON), kind="mpi")
    assert single.released()["state"] == mpi.released()["state"] == "succeeded"
    assert "NoNewPrivs:\t1" in single.logs() and " 65536 " in single.logs()


def test_the_check_up_finds_that_the_labs_network_enforces_no_policy(console, new_cluster, new_pool):
    cluster = new_cluster()
    pool = new_pool(cluster)
    assert "are testing" in checkup(console, pool, "Network isolation")["message"]
    eventually(
        lambda: checkup(console, pool, "Network isolation")["result"] != "note", timeout=240, interval=2
    )
    assert "does not enforce" in checkup(console, pool, "Network isolation")["message"]
    eventually(lambda: cluster.leftovers() == [])


def test_a_pool_whose_account_loses_its_rights_says_so(console, new_cluster, new_pool):
    cluster = new_cluster()
    pool, binding = new_pool(cluster), cluster.get("rolebinding", "trainshed")
    cluster.kubectl("delete", "rolebinding", "trainshed")
    eventually(lambda: "may not work in namespace" in console.api.get(f"pools/{pool}/").json()["problem"])
    cluster.apply(binding | {"metadata": {"name": "trainshed"}})
    eventually(lambda: console.api.get(f"pools/{pool}/").json()["state"] == "ready")
