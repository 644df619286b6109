"""What a job's pods may reach and use, and who may reach them."""

import pytest

from jobs.planning.findings import Invalid
from jobs.submission import preflight
from pools import checkup
from pools.models import Federation, Pool
from tests.factories import api_client, make_admin
from tests.harness.simulation import task
from tests.pools.factories import kubeconfig

DEVICE_VARIABLES = ["NVIDIA_VISIBLE_DEVICES", "ASCEND_VISIBLE_DEVICES", "AMD_VISIBLE_DEVICES"]


def started(sim, *tasks, **fields):
    job = sim.submit(*tasks, **fields)
    sim.run()
    assert sim.state(job) == "running"
    return sim.pods(job)[0]["spec"]


def variables(container):
    return {each["name"]: each.get("value") for each in container["env"]}


@pytest.mark.parametrize("profile", ["cpu", "nvidia", "ascend", "ppu"])
@pytest.mark.parametrize("name", DEVICE_VARIABLES)
def test_no_variable_of_a_job_chooses_devices(sim, profile, name):
    sim.add_pool(profile=profile)
    chosen = {name: "all"}
    for job_task, fields in (
        (task(env=chosen), {}),
        (task(), {"env": chosen}),
        (task(), {"secret_env": chosen}),
    ):
        with pytest.raises(Invalid, match=f"{name} would choose devices"):
            sim.submit(job_task, **fields)


@pytest.mark.parametrize(("profile", "allowed"), [("nvidia", True), ("ppu-roce", False)])
def test_a_job_chooses_among_devices_only_where_it_sees_just_its_own(sim, profile, allowed):
    sim.add_pool(profile=profile)
    spec = {"name": "j", "kind": "single", "env": {"CUDA_VISIBLE_DEVICES": "0"}, "tasks": [task()]}
    assert bool(preflight.check(sim.user, spec).errors) != allowed


@pytest.mark.parametrize("layer", ["env", "secret_env"])
@pytest.mark.parametrize("cards", [0, 1])
def test_no_variable_of_a_workspace_or_pool_chooses_devices(sim, gpu, layer, cards):
    for owner in (sim.workspace, gpu):
        setattr(owner, layer, dict.fromkeys(DEVICE_VARIABLES, "all"))
        owner.save()
    given = variables(started(sim, task(cards=cards))["containers"][0])
    hidden = {"ASCEND_VISIBLE_DEVICES": ""} | ({} if cards else {"NVIDIA_VISIBLE_DEVICES": "void"})
    assert {name: given[name] for name in DEVICE_VARIABLES if name in given} == hidden
    assert sim.server.all("secrets") == []


@pytest.mark.parametrize("profile", ["ascend", "ppu"])
def test_an_images_own_variables_choose_no_devices_in_any_container(sim, profile):
    sim.server.add_node("n1")
    sim.add_pool(profile=profile).storage.create(name="data", type="host", path="/srv").workspaces.add(
        sim.workspace
    )
    pod = started(sim, task(output={"storage": "data"}))
    for container in (pod["initContainers"][0], pod["containers"][0]):
        assert (
            variables(container).items()
            >= {"NVIDIA_VISIBLE_DEVICES": "void", "ASCEND_VISIBLE_DEVICES": ""}.items()
        )


@pytest.mark.parametrize(
    ("resources", "requests", "limits"),
    [
        ({}, {"cpu": "0", "memory": "0"}, {"cpu": "4", "memory": "16Gi"}),
        ({"cpu": "2"}, {"cpu": "2", "memory": "0"}, {"cpu": "2", "memory": "16Gi"}),
        ({"accelerators": 4}, {"cpu": "0", "memory": "0"}, {"cpu": "32", "memory": "256Gi"}),
        ({"memory": "1Gi"}, {"memory": "1Gi"}, {"memory": "1Gi"}),
    ],
)
def test_every_instance_has_a_memory_limit_which_bounds_its_shared_memory(
    sim, gpu, resources, requests, limits
):
    pod = started(sim, task(resources=resources))
    cards = {"nvidia.com/gpu": "4"} if "accelerators" in resources else {}
    assert pod["containers"][0]["resources"] == {"requests": requests | cards, "limits": limits | cards}
    assert {"name": "dshm", "emptyDir": {"medium": "Memory", "sizeLimit": limits["memory"]}} in pod["volumes"]


def test_where_root_is_forbidden_no_container_can_gain_it(sim, gpu):
    Pool.objects.update(allows_root=False)
    gpu.storage.create(name="data", type="pvc", claim="data").workspaces.add(sim.workspace)
    sim.server.add("persistentvolumeclaims", {"metadata": {"name": "data"}}, "default")
    pod = started(sim, task(output={"storage": "data"}))
    assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    for container in (*pod["initContainers"], *pod["containers"]):
        security = container["securityContext"]
        assert (security["allowPrivilegeEscalation"], security["capabilities"]) == (False, {"drop": ["ALL"]})


def test_a_job_admits_only_its_own_instances_in_each_of_its_pools(sim, gpu):
    sim.servers["b"].add_node("b1")
    Federation.objects.create(name="both").pools.set([gpu, sim.add_pool("far", "b", namespace="far")])
    job = sim.submit(task(), task("far"), federation="both")
    sim.run()
    for server, pod, other in zip(sim.servers.values(), sim.pods(job), sim.pods(job)[::-1], strict=True):
        [policy] = (each["spec"] for each in server.all("networkpolicies"))
        assert policy["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        peers = policy["ingress"][0]["from"]
        blocks = {each["ipBlock"]["cidr"] for each in peers if "ipBlock" in each}
        assert blocks == {f"{other['status'][name]}/32" for name in ("podIP", "hostIP")}
        selectors = [each["podSelector"]["matchLabels"] for each in peers if "ipBlock" not in each]
        assert [each["trainshed/job"] for each in selectors] == [job.pk] * 2


def test_a_pool_with_the_first_releases_role_runs_jobs_and_says_what_it_lacks(sim, gpu):
    sim.server.forbidden.add("networkpolicies")
    report = preflight.check(sim.user, {"name": "j", "kind": "single", "tasks": [task()]})
    assert not report.errors and any("NetworkPolicy is refused" in each.message for each in report.warnings)
    job = sim.submit(task(instances=2))
    sim.run()
    assert sim.state(job) == "running"
    assert "Other pods can reach this job's ports" in job.events.get(warning=True).reason
    [check] = (each for each in checkup.run(gpu) if each.topic == "Network isolation")
    assert check.result == "warning" and "networkpolicies (get, list, create" in check.message
    for pod in sim.pods(job):
        sim.server.exit(pod, 0)
    sim.run()
    assert (sim.state(job), sim.leftovers(job)) == ("succeeded", [])


def test_credentials_without_rights_cannot_replace_those_of_running_jobs(sim, gpu):
    started(sim)
    sim.server.forbidden.add("pods")
    powerless = kubeconfig("https://a.invalid", {"token": "another"})
    reply = api_client(make_admin()).patch("/api/v1/pools/gpu/", {"kubeconfig": powerless})
    assert reply.status_code == 400 and "lack rights there: pods (get" in reply.text
    assert "another" not in Pool.objects.get().kubeconfig
