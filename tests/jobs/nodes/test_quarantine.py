"""What faults and tests lead to."""

import json

import pytest
from django.utils import timezone

from jobs import tasks
from jobs.lifecycle.nodes.faults import record_fault
from jobs.models import Channel, NodeFault, NodeTest, Notice, Why, because
from jobs.submission import actions
from pools.kube import KubeClient
from pools.models import Pool
from tests.factories import api_client, make_admin, make_user
from tests.harness.simulation import task
from tests.jobs.logs.diagnosis.test_outcomes import ECC
from tests.jobs.logs.helpers import SECOND, put, writer_of

HEALTH = "/api/v1/pools/gpu/node-health/"
NODES = {"n1", "n2", "n3", "n4"}


@pytest.fixture
def admin(sim, gpu):
    for name in ("n3", "n4"):
        sim.server.add_node(name)
    sim.run()
    admin = make_admin()
    admin.subscriptions.create(channel=Channel.objects.create(name="room"), occasion="node")
    return api_client(admin)


@pytest.fixture
def broken(sim, monkeypatch):
    """The nodes on which node_test.py fails to compute. The simulated cluster works while a test waits."""
    names, run = set(), KubeClient.run

    def answer(cluster, pod, container, argv, **options):
        if not {"compute", "pair"} & set(argv):
            return run(cluster, pod, container, argv, **options)
        [found] = [each for each in sim.server.all("pods") if each["metadata"]["name"] == pod]
        node = found["spec"]["nodeName"]
        return 0, json.dumps(
            {"error": "ECC"} if node in names else {"seconds": 9 if f"slow {node}" in names else 1}
        )

    def start_pods(_seconds):
        for pod in sim.server.all("pods"):
            if terms := pod["spec"].pop("affinity", {}).get("nodeAffinity"):
                pod["spec"]["nodeName"] = next(name for name in NODES if f'"{name}"' in json.dumps(terms))
        sim.server.run_kubelets()

    monkeypatch.setattr(KubeClient, "run", answer)
    monkeypatch.setattr("jobs.lifecycle.nodes.own_pods.time.sleep", start_pods)
    return names


def run_tests(sim):
    for test in NodeTest.objects.filter(finished_at=None):
        tasks.test_nodes(str(test.pk))
    sim.run(30)


def nodes_taken_by(sim, user, pool="gpu"):
    """Submits a job for every node, and returns where they land."""
    jobs = [sim.submit(task(pool, cards=8), user=user) for _ in NODES]
    sim.run(60, every=30)
    taken = {pod["spec"].get("nodeName") for job in jobs for pod in sim.pods(job)}
    for job in jobs:
        actions.stop(user, job)
    sim.run()
    return taken


def meet_ecc(sim, user, node="n1"):
    sim.server.silent_nodes = NODES - {node}
    job = sim.submit(task(cards=8), user=user)
    sim.run()
    sim.server.silent_nodes = set()
    put(writer_of(job), ECC, time=int(timezone.now().timestamp() * SECOND))
    sim.server.exit(sim.pods(job)[0], 1)
    sim.run(30)
    return job


def test_one_members_logs_close_a_node_to_that_member_alone(sim, admin):
    other = make_user("other", sim.workspace)
    meet_ecc(sim, sim.user)
    assert nodes_taken_by(sim, sim.user) == NODES
    meet_ecc(sim, sim.user)
    assert nodes_taken_by(sim, sim.user) == NODES - {"n1"}
    assert nodes_taken_by(sim, other) == NODES and not Notice.objects.exists()
    sim.wait(8 * 86400)
    assert nodes_taken_by(sim, sim.user) == NODES


def test_two_members_faults_close_a_node_in_every_pool_until_an_admin_lets_it_back(sim, admin, client):
    sim.add_pool("second")
    other = make_user("other", sim.workspace)
    actions.delete(sim.user, meet_ecc(sim, sim.user))
    meet_ecc(sim, other)
    third = make_user("third", sim.workspace)
    assert nodes_taken_by(sim, third) == nodes_taken_by(sim, third, "second") == NODES - {"n1"}
    [node] = admin.get(HEALTH).json()["nodes"]
    assert (node["name"], node["closed"], node["fault_count"]) == ("n1", True, 2) and "2 members" in node[
        "reason"
    ]
    assert Notice.objects.get().title == "Node quarantined: n1 in gpu"
    client.force_login(Notice.objects.get().admin)
    assert "has quarantined nodes: n1" in client.get("/").text

    assert api_client(other).post(f"{HEALTH}reopen/", {"node": "n1"}).status_code == 403
    assert admin.post(f"{HEALTH}reopen/", {"node": "n2"}).status_code == 400
    assert admin.post(f"{HEALTH}reopen/", {"node": " N1 "}).status_code == 204
    meet_ecc(sim, other)
    assert nodes_taken_by(sim, other) == NODES


def test_a_pool_with_a_queue_of_its_own_keeps_its_pods_off_too(sim, admin):
    Pool.objects.update(gang="kueue")
    sim.server.admit_pod = lambda pod: pod["spec"].update(
        schedulingGates=[{"name": "kueue.x-k8s.io/admission"}]
    )
    record_fault("gpu", "n1", NodeFault.Source.TEST, because(Why.TEXT, message="Bad."))
    job = sim.submit()
    sim.run()
    assert '"NotIn", "values": ["n1"]' in json.dumps(sim.pods(job)[0]["spec"]["affinity"])


def test_most_of_a_pool_stays_open(sim, admin):
    sim.add_pool("single", node_selector={"kubernetes.io/hostname": "n2"})
    for node in ("n2", "n1", "n3"):
        sim.wait(1)
        record_fault("gpu", node, NodeFault.Source.TEST, because(Why.TEXT, message="Bad."))
    assert nodes_taken_by(sim, sim.user) == NODES - {"n2"} and nodes_taken_by(sim, sim.user, "single") == {
        "n2"
    }
    assert {each["name"]: each["closed"] for each in admin.get(HEALTH).json()["nodes"]} == {
        "n1": False,
        "n2": True,
        "n3": False,
    }


@pytest.mark.parametrize(
    ("code", "apart", "closed"),
    [(Why.NODE_LOST, 3600, True), (Why.NODE_LOST, 5, False), (Why.EVICTED, 3600, False)],
)
def test_a_node_that_is_lost_again_and_again_is_closed(sim, admin, code, apart, closed):
    for _ in range(3):
        sim.wait(apart)
        record_fault("gpu", "n1", NodeFault.Source.CLUSTER, because(code, node="n1", instance="x"))
    assert admin.get(HEALTH).json()["nodes"][0]["closed"] == closed


@pytest.mark.parametrize("is_broken", [True, False])
def test_a_suspicious_failure_is_checked_in_the_admins_image(sim, admin, broken, is_broken):
    Pool.objects.update(node_test_image="trusted:1")
    broken.update(["n1"] if is_broken else [])
    meet_ecc(sim, sim.user)
    images = []
    sim.server.admit_pod = lambda pod: images.append(pod["spec"]["containers"][0]["image"])
    run_tests(sim)
    health = admin.get(HEALTH).json()
    assert images == ["trusted:1"] * 3 and health["nodes"][0]["closed"] == is_broken
    assert [each["result"] for each in health["tests"][0]["nodes"]].count("passed") == 3 - is_broken
    assert not [key for key in sim.server.objects if "node-test" in key[2]]


def test_a_test_on_demand_needs_an_image_and_real_nodes(sim, admin, broken):
    assert "image" in admin.post(f"{HEALTH}test/").json()["errors"][0]["message"]
    Pool.objects.update(tools_image="tools:1")
    assert admin.post(f"{HEALTH}test/", {"nodes": ["n9"]}).json()["errors"][0]["field"] == "nodes"
    assert admin.post(f"{HEALTH}test/").json() == admin.post(f"{HEALTH}test/").json()
    run_tests(sim)
    [test] = admin.get(HEALTH).json()["tests"]
    assert {each["name"]: each["result"] for each in test["nodes"]} == dict.fromkeys(NODES, "passed")


@pytest.mark.parametrize(
    ("ours", "another_tenants", "result"),
    [
        (False, {}, "slow"),
        (False, {"cpu": "100m"}, "slow"),
        (True, {}, "untested"),
        (False, {"cpu": "4"}, "untested"),
        (False, {"nvidia.com/gpu": "1"}, "untested"),
    ],
)
def test_a_node_that_is_slow_under_a_job_is_not_closed(sim, admin, broken, ours, another_tenants, result):
    Pool.objects.update(tools_image="tools:1")
    if ours:
        sim.submit(task(instances=4, cards=8))
    if another_tenants:
        sim.server.add_foreign_pod("n1", **another_tenants)
    sim.run()
    broken.add("slow n1")
    admin.post(f"{HEALTH}test/")
    run_tests(sim)
    health = admin.get(HEALTH).json()
    assert (health["tests"][0]["nodes"][0]["result"], bool(health["nodes"])) == (result, result == "slow")


def test_a_job_that_asks_starts_only_on_nodes_that_pass_and_spends_no_retry(sim, admin, broken):
    job = sim.submit(task(instances=3, cards=8), node_test=True)

    def commands_run():
        return {"trainshed/gate" in json.dumps(pod["metadata"]) for pod in sim.pods(job)}

    sim.run()
    assert (sim.reason(job), commands_run()) == (
        "Its nodes are being tested before the command starts.",
        {False},
    )
    broken.add(bad := sim.pods(job)[1]["spec"]["nodeName"])
    run_tests(sim)
    assert (
        job.attempts.first().reason == f"Node {bad} did not pass its test. It failed to compute, twice: ECC"
    )
    run_tests(sim)
    assert (sim.reason(job), job.attempt_number, commands_run()) == ("Every instance is running.", 2, {True})
    assert bad not in [pod["spec"]["nodeName"] for pod in sim.pods(job)]
    assert not admin.get(HEALTH).json()["nodes"][0]["closed"]  # The job's image is its owner's word.
