"""What Ascend's scheduler and HCCL are told."""

import json

import pytest

from pools import checkup
from tests.harness.simulation import task

DEVICES = "ascend.kubectl.kubernetes.io/ascend-910-configuration"


def add_nodes(sim, *types):
    for number, node_type in enumerate(types):
        node = sim.server.add_node(f"n{number}", **{"huawei.com/Ascend910": "16"})
        node["metadata"]["labels"] |= {"host-arch": "huawei-arm", "accelerator-type": node_type}


def allocate(pod):
    """As the device plugin does, for a server to each pod."""
    rank = pod["metadata"]["labels"]["trainshed/rank"]
    count = int(pod["spec"]["containers"][0]["resources"]["requests"].get("huawei.com/Ascend910", 0))
    devices = [{"device_id": str(each), "device_ip": f"192.168.{rank}.{each}"} for each in range(count)]
    listed = {"pod_name": pod["metadata"]["name"], "server_id": f"10.0.0.{rank}", "devices": devices}
    pod["metadata"].setdefault("annotations", {}).update({DEVICES: json.dumps(listed)} if count else {})


def table_of(sim, *tasks, **fields):
    job = sim.submit(*tasks, **fields)
    sim.run()
    assert sim.state(job) == "running"
    [table] = (
        each["data"]["hccl.json"] for each in sim.server.all("configmaps") if "hccl.json" in each["data"]
    )
    return json.loads(table)


@pytest.mark.parametrize(("kind", "instances"), [("pytorch", 1), ("pytorch", 2), ("mindspore", 2)])
def test_the_rank_table_numbers_every_npu_in_the_order_of_the_instances(sim, kind, instances):
    add_nodes(sim, "module-910b-8", "module-910b-8")
    sim.add_pool(profile="ascend-910b")
    sim.server.admit_pod = allocate
    table = table_of(sim, task(instances=instances, cards=3), kind=kind)
    assert (table["status"], table["version"], table["server_count"]) == ("completed", "1.0", str(instances))
    ranks = [[device["rank_id"] for device in server["device"]] for server in table["server_list"]]
    assert ranks == [["0", "1", "2"], ["3", "4", "5"]][:instances]
    first = int(kind == "mindspore")  # Its Scheduler has no NPU.
    assert table["server_list"][0]["device"][2] == {
        "device_id": "2",
        "device_ip": f"192.168.{first}.2",
        "rank_id": "2",
    }


def test_without_the_device_plugins_word_the_table_says_so(sim):
    add_nodes(sim, "module")
    sim.add_pool(profile="ascend")
    assert table_of(sim, task(cards=2))["status"] == "unknown"


def test_a_job_on_a_super_pod_is_one_block(sim):
    add_nodes(sim, *["module-a3-16-super-pod"] * 2)
    sim.server.add("queues", {"metadata": {"name": "default"}})
    sim.add_pool(profile="ascend-a3-super-pod", gang="volcano")
    sim.server.admit_pod = allocate
    servers = [{"server_id": "10.0.0.0"}, {"server_id": "10.0.0.1"}]
    assert table_of(sim, task(instances=2, cards=16))["super_pod_list"] == [
        {"super_pod_id": "0", "server_list": servers}
    ]
    assert sim.server.all("podgroups")[0]["metadata"]["annotations"] == {"sp-block": "32"}


@pytest.mark.parametrize("second", ["module-910b-8", "module"])
def test_the_scheduler_learns_the_nodes_type_or_the_admin_is_asked_for_it(sim, second):
    add_nodes(sim, "module-910b-8", second)
    pool = sim.add_pool(profile="ascend")
    job = sim.submit(task(cards=1))
    sim.run()
    agreed = {"accelerator-type": second} if second != "module" else {}
    assert sim.pods(job)[0]["spec"]["nodeSelector"] == {"host-arch": "huawei-arm"} | agreed
    assert any("several types" in each.message for each in checkup.run(pool)) != bool(agreed)
