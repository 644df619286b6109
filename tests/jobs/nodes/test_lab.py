"""Node tests on the lab. Those that compare nodes' speed, or harm a node, can have no test beside them."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from jobs.nodes.rounds import Measure, Rounds
from jobs.runtime import script
from lab import cgroups
from lab.layout import NODES
from tests.client.conftest import cli, trainshed  # noqa: F401
from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import FOREVER, PYTHON, TORCH, Run, federate, task

alone = pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="needs the lab alone: use no workers")


@contextmanager
def changed(do, undo):
    subprocess.run(do.split(), check=True)
    try:
        yield
    finally:
        subprocess.run(undo.split(), check=True)


@contextmanager
def little_cpu(node):
    """Leaves the node a small share of the machine's cores, which busy processes beside it take."""
    top = cgroups.hierarchies()["cpu"]
    with ExitStack() as stack:
        for name, shares in (("a1", 20480), ("a2", 20480), (node, 150)):
            stack.callback((top / name / "cpu.shares").write_text, "1024")
            (top / name / "cpu.shares").write_text(str(shares))
        for _ in range(os.cpu_count()):
            busy = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(busy.kill)
            (top / "cgroup.procs").write_text(str(busy.pid))
        yield


def no_link(node):
    return changed(f"ip link set {node} down", f"ip link set {node} up")


def slow_link(node):
    return changed(
        f"tc qdisc add dev {node} root tbf rate 40mbit burst 128k latency 50ms",
        f"tc qdisc del dev {node} root",
    )


def no_route_to_pods(node):
    [found] = [each for each in NODES if each.name == node]
    network = found.pod_network
    return changed(f"ip route replace blackhole {network}", f"ip route replace {network} via {found.address}")


def test_a_jobs_only_node_is_tested_before_its_command(console, pool_a):
    run = Run(console, task(pool_a, "echo ran", image=PYTHON), node_test=True)
    assert run.wait("succeeded")["attempt"] == 1 and run.logs() == "ran\n"
    assert any("Only its CPU was tested" in each["message"] for each in run.timeline())


@alone
@pytest.mark.slow
def test_healthy_nodes_pass_and_nothing_is_left(console, pool_a, cluster_a, trainshed):  # noqa: F811
    run = Run(console, task(pool_a, "echo ran", 2, image=PYTHON), node_test=True, one_per_node=True)
    assert run.wait("succeeded")["attempt"] == 1 and run.logs() == "ran\nran\n"
    assert any("passed their test. Its CPU and an all-reduce" in each["message"] for each in run.timeline())
    run.released()
    found = json.loads(trainshed("nodes", "test", pool_a, "--json").stdout)
    assert {each["name"]: each["result"] for each in found["nodes"]} == {"a1": "passed", "a2": "passed"}
    eventually(
        lambda: not cluster_a.kubectl("get", "pods,services,configmaps", "-l", "trainshed/job", "-o", "name")
    )
    assert "No node" in trainshed("nodes", "faults", pool_a).output


@alone
@pytest.mark.slow
@pytest.mark.parametrize(("harm", "result"), [(little_cpu, "slow"), (no_link, "failed")])
def test_a_harmed_node_is_quarantined_until_an_admin_lets_it_back(console, pool_a, trainshed, harm, result):  # noqa: F811
    def nodes_used():
        runs = [Run(console, task(pool_a, FOREVER, resources={"accelerators": 8})) for _ in range(2)]
        runs[0].wait("running")
        eventually(lambda: runs[1].job["state"] == "running" or "free GPUs" in runs[1].job["reason"])
        used = {each["node"] for run in runs for each in run.job["instances"]}
        for run in reversed(runs):
            run.ask("stop")
            run.released()
        return used

    with harm("a2"):
        found = json.loads(trainshed("nodes", "test", pool_a, "--json", exits=1).stdout)
    assert {each["name"]: each["result"] for each in found["nodes"]} == {"a1": "passed", "a2": result}
    assert "quarantined" in trainshed("nodes", "faults", pool_a).output and nodes_used() == {"a1"}
    trainshed("nodes", "reopen", pool_a, "a2")
    assert nodes_used() == {"a1", "a2"}


@alone
@pytest.mark.slow
@pytest.mark.parametrize(
    ("harm", "result", "device"),
    [(slow_link, "slow", ""), (no_route_to_pods, "failed", ""), (slow_link, "slow", "cpu")],
)
def test_pairs_tell_a_node_with_a_bad_network_from_its_partners(
    console, pool_a, pool_b, cluster_a, cluster_b, harm, result, device
):
    """No cluster of the lab has three nodes, so this runs the rounds in the pods of a job that spans both."""
    federation = console.api.get(f"federations/with-{pool_a}/").json().get("name") or federate(
        console, pool_a, pool_b
    )
    tasks = [
        task(pool, FOREVER, count, image=TORCH["image"], resources={"cpu": "1"})
        for pool, count in ((pool_a, 2), (pool_b, 1))
    ]
    run = Run(console, *tasks, federation=federation, one_per_node=True)
    run.prints("up", 3)
    pods = {
        each["node"]: (cluster_b if each["pool"] == pool_b else cluster_a, each["name"])
        for each in run.job["instances"]
    }

    def start(node, *arguments):
        cluster, pod = pods[node]
        argv = cluster.kubectl_argv(
            "exec", pod, "--", "python3", "-c", script("node_test.py"), *map(str, arguments)
        )
        return subprocess.Popen(argv, stdout=subprocess.PIPE)

    def measure(process):
        output = process.communicate()[0].splitlines()
        found = json.loads(output[-1]) if output else {"error": "It did not finish in time."}
        return Measure(found.get("seconds", 0), found.get("error", ""))

    def reduce(first, second, _device):
        address = pods[first][0].get("pod", pods[first][1])["status"]["podIP"]
        seconds = 150 if device else 15
        both = [
            start(node, "pair", device, rank, address, 29500, seconds)
            for rank, node in enumerate((first, second))
        ]
        return max(map(measure, both), key=lambda each: (each.error, each.seconds))

    with harm("a2"):
        results = Rounds(lambda node: measure(start(node, "compute", 0)), reduce).judge(sorted(pods))
    run.ask("stop")
    assert {node: each.result for node, each in results.items()} == {
        "a1": "passed",
        "a2": result,
        "b1": "passed",
    }
    run.released()
