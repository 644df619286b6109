import json
import os
import subprocess

import pytest

from jobs.planning.kinds import KINDS
from jobs.planning.kinds.tensorflow import CLUSTER_FILE
from jobs.planning.plan import Address
from tests.jobs.planning.kinds.runs import example, job, output_of
from tests.jobs.planning.plans import plan_of, rendered, snapshot, task

STEM = "run-abcdefghij-1"
EIGHT = {"accelerators": 8}
# Each instance listens where TF_CONFIG says that it does, and calls all the others.
MEET_BY_TF_CONFIG = """
import json, os, socket, time
config = json.loads(os.environ["TF_CONFIG"])
me = config["cluster"][config["task"]["type"]][config["task"]["index"]]
everyone = sum(config["cluster"].values(), [])
server = socket.create_server(("", int(me.split(":")[1])))
for peer in everyone:
    while True:
        try:
            socket.create_connection(tuple(peer.split(":"))).close()
            break
        except OSError:
            time.sleep(0.2)
print(config["task"]["type"], "met", len([server.accept() for _ in everyone]))
time.sleep(600 if config["task"]["type"] == "ps" else 1)
"""
MEET_AT_SCHEDULER = """
import os, socket, time
address = os.environ["MS_SCHED_HOST"], int(os.environ["MS_SCHED_PORT"])
if os.environ["MS_ROLE"] == "MS_SCHED":
    server = socket.create_server(address)
    calls = [server.accept()[0] for _ in range(int(os.environ["MS_WORKER_NUM"]))]
    ranks = sorted(call.recv(9).decode() for call in calls)
    for call in calls:
        call.sendall(" ".join(ranks).encode())
    time.sleep(600)
while (call := socket.socket()).connect_ex(address):
    time.sleep(0.2)
call.sendall(os.environ["MS_NODE_RANK"].encode())
print("the workers are", call.recv(99).decode())
"""


def errors(plan):
    return [found.field for found in KINDS[plan.spec.kind].check(plan)]


def test_tf_config_lists_every_role_and_a_role_may_have_its_own_count_size_and_command():
    roles = {"ps": {"instances": 1, "command": "serve"}, "chief": {"resources": {"accelerators": 1}}}
    plan = plan_of(task(instances=3, resources=EIGHT, roles=roles), kind="tensorflow", port=3333)
    assert [(each.role, each.size.accelerators, each.command) for each in plan.instances] == [
        ("chief", 1, "python train.py"),
        ("worker", 8, "python train.py"),
        ("worker", 8, "python train.py"),
        ("ps", 0, "serve"),
    ]
    assert json.loads(plan.instances[2].env["TF_CONFIG"]) == {
        "cluster": {
            "chief": [f"{STEM}-chief-0.{STEM}:3333"],
            "worker": [f"{STEM}-worker-0.{STEM}:3333", f"{STEM}-worker-1.{STEM}:3333"],
            "ps": [f"{STEM}-ps-0.{STEM}:3333"],
        },
        "task": {"type": "worker", "index": 1},
        "environment": "cloud",
    }


def test_one_machine_needs_no_tensorflow_worker_and_one_card_no_mindspore_scheduler():
    def roles(kind, **fields):
        instances = plan_of(task(**fields), kind=kind).instances
        return [(each.role, bool({"MS_ROLE", "TF_CONFIG"} & each.env.keys())) for each in instances]

    with_scheduler = [("scheduler", True), ("worker", True)]
    assert roles("tensorflow", resources=EIGHT) == [("chief", False)]
    assert roles("mindspore", resources={"accelerators": 1}) == [("worker", False)]
    assert roles("mindspore", resources=EIGHT) == with_scheduler
    assert roles("mindspore", roles={"scheduler": {"instances": 1}}) == with_scheduler
    assert roles("mindspore", roles={"worker": {"instances": 2}}) == [*with_scheduler, ("worker", True)]


def test_a_role_without_cards_gets_about_one_cards_share_and_a_slurm_master_less():
    def size(kind, **resources):
        first = plan_of(task(instances=2, resources=resources), kind=kind).instances[0].size
        return first.cpu, first.memory / 2**30

    assert size("mindspore", cpu=88, memory="960Gi", accelerators=8) == (12000, 120)
    assert size("mindspore", cpu=7, memory="30Gi") == (7000, 30)
    assert size("slurm", cpu=88, memory="960Gi", accelerators=8) == (2000, 4)
    assert size("slurm", cpu="500m", accelerators=8) == (500, 0)


def test_a_large_cluster_is_listed_once_and_still_reaches_tf_config(tmp_path):
    plan = plan_of(task(instances=1024, command='printf %s "$TF_CONFIG"'), kind="tensorflow")
    (listing,) = plan.files
    (tmp_path / "cluster").write_text(listing.text)
    command = plan.instances[-1].command.replace(CLUSTER_FILE, str(tmp_path / "cluster"))
    config = json.loads(subprocess.check_output(["sh", "-c", command]))
    assert (len(config["cluster"]["worker"]), config["task"]) == (1023, {"type": "worker", "index": 1022})
    assert errors(plan) == []
    assert errors(plan_of(task(instances=4096), kind="tensorflow")) == ["tasks.0.instances"]


def test_ports_that_run_past_the_last_one_are_refused():
    pools = [snapshot(profile="cpu-roce")]
    assert errors(plan_of(task(instances=3), kind="tensorflow", pools=pools, port=65533)) == []
    assert errors(plan_of(task(instances=3), kind="tensorflow", pools=pools, port=65534)) == ["port"]


def test_on_ascend_both_kinds_get_the_vendors_variables():
    pools = [snapshot(profile="ascend")]
    worker = plan_of(task(instances=2, resources=EIGHT), kind="tensorflow", pools=pools).instances[1]
    assert {name: value for name, value in worker.env.items() if name != "TF_CONFIG"} == {
        "CM_CHIEF_IP": Address.LEADER,
        "CM_CHIEF_PORT": "2222",
        "CM_CHIEF_DEVICE": "0",
        "CM_WORKER_IP": Address.OWN,
        "CM_RANK": "1",
        "CM_LOCAL_WORKER": "8",
        "CM_WORKER_SIZE": "16",
    }
    scheduler, _, last = plan_of(task(instances=2, resources=EIGHT), kind="mindspore", pools=pools).instances
    shared = {"MS_SCHED_PORT": "2222", "MS_LOCAL_WORKER": "8", "MS_WORKER_NUM": "16", "MS_SERVER_NUM": "0"}
    own = ("MS_ROLE", "MS_SCHED_HOST", "MS_NODE_RANK", "NPU_POD")
    assert scheduler.size.accelerators == 0
    shared["MS_WORKER_IP"] = Address.OWN
    for instance, values in (
        (scheduler, ("MS_SCHED", Address.OWN, "0", "false")),
        (last, ("MS_WORKER", Address.LEADER, "1", "true")),
    ):
        given = {name: value for name, value in instance.env.items() if not name.startswith("TRAINSHED_")}
        assert given == shared | dict(zip(own, values, strict=True))


def test_with_parameter_servers_only_the_chief_decides_the_end():
    def awaited(**roles):
        instances = plan_of(task(instances=2, roles=roles), kind="tensorflow").instances
        return [each.role for each in instances if not each.auxiliary]

    assert (awaited(), awaited(ps={"instances": 1})) == (["chief", "worker"], ["chief"])


@pytest.mark.parametrize(
    ("command", "finding"),
    [
        ("msrun train.py", []),
        ("python train.py", [False]),
        ("/opt/conda/bin/msrun train.py", [True]),
        ("python -m mindspore.parallel.cluster.run train.py", [True]),
    ],
)
def test_mindspore_says_when_its_processes_would_not_all_start(command, finding):
    plan = plan_of(task(instances=2, resources=EIGHT, command=command), kind="mindspore")
    assert [each.blocks for each in KINDS["mindspore"].check_new_job(plan)] == finding


def test_an_ascend_job_has_the_operators_roles_and_no_parameter_servers():
    pools = [snapshot(profile="ascend", operator="ascendjob")]
    for kind, roles in (("tensorflow", ["Chief", "Worker"]), ("mindspore", ["Scheduler", "Worker"])):
        (manifest,) = rendered(
            plan_of(task(instances=2, resources=EIGHT), kind=kind, pools=pools), "AscendJob"
        )
        assert list(manifest["spec"]["replicaSpecs"]) == roles
    with_ps = plan_of(task(roles={"ps": {"instances": 1}}), kind="tensorflow", pools=pools)
    assert errors(with_ps) == ["tasks.0.roles.ps.instances"]


def instances_meet(console, pool, image):
    def submit(kind, program, **task):
        command = 'python3 -c "$PROGRAM"'
        return console.submit(job(kind, pool, command, {"image": image, **task}, env={"PROGRAM": program}))

    tensorflow = submit("tensorflow", MEET_BY_TF_CONFIG, roles={"ps": {"instances": 1}})
    mindspore = submit("mindspore", MEET_AT_SCHEDULER)
    assert {"chief met 3", "worker met 3"} <= set(output_of(console, tensorflow).splitlines())
    assert output_of(console, mindspore).count("the workers are 0 1\n") == 2


def test_instances_find_each_other_on_this_machine_and_success_waits_for_no_server(console):
    instances_meet(console, "local", "")


def test_instances_find_each_other_in_a_cluster(console, pool_a):
    instances_meet(console, pool_a, "lab/hpc:1")


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("name", "variable"),
    [("tensorflow-mirrored", "TENSORFLOW_PYTHON"), ("mindspore-parallel", "MINDSPORE_PYTHON")],
)
def test_the_real_framework_trains_its_example_on_two_workers(name, variable, request):
    python = os.environ.get(variable) or pytest.skip(
        f"opt-in: set {variable} to a Python that has the framework"
    )
    console = request.getfixturevalue("console")
    job_id = console.submit(example(name, "local", image="", command=f"{python} train.py"))
    console.wait(job_id, "succeeded", timeout=800)
    output = console.final_logs(job_id)
    assert output.count("all-reduce of 1..2 gives 3\n") == 2
    assert output.count("y = 3.00x + 1.00\n") == 2
