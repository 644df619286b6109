import pytest

from pools import labels
from pools.capacity import OurPod, layout, machine, nodes
from pools.capacity.clusters import store_nodes
from pools.capacity.node_cache import NodeCache
from pools.capacity.usage import Shape, usage
from pools.flavors import offers, suggestions
from pools.models import Flavor
from pools.sizes import Size
from pools.tolerations import parse
from tests.pools.factories import ASCEND, GIB, NVIDIA, allocate, make_node, make_pool

pytestmark = pytest.mark.django_db


def node(ready="True", **spec):
    allocatable = {"cpu": "63500m", "memory": "500Gi", "nvidia.com/gpu": "8", "pods": "110"}
    status = {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": ready}]}
    return {"metadata": {"uid": "n", "name": "n1"}, "spec": spec, "status": status}


def container(cpu="0", cards=0, **fields):
    return {"resources": {"requests": {"cpu": cpu, "nvidia.com/gpu": str(cards)}}, **fields}


def pod(uid, *containers, metadata=None, **spec):
    spec |= {"nodeName": "n1", "containers": containers}
    return {"metadata": {"uid": uid, "namespace": "x", **(metadata or {})}, "spec": spec}


def surveyed(the_node, *pods):
    node_cache = NodeCache("us")
    node_cache.apply("Node", "SYNC", [the_node])
    node_cache.apply("Pod", "SYNC", list(pods))
    return node_cache


def seen_in(node_cache, **fields):
    [seen] = nodes(make_pool(nodes=node_cache.nodes(), **fields))
    return seen


def test_other_tenants_count_as_used_and_ours_are_told_apart():
    marks = {labels.JOB: "j", labels.ATTEMPT: "2", labels.POOL: "gpu"}
    node_cache = surveyed(
        node(),
        pod("ours", container(cards=2), metadata={"labels": marks | {labels.INSTALLATION: "us"}}),
        pod("another console's", container(cards=1), metadata={"labels": marks | {labels.INSTALLATION: "x"}}),
        pod("agent", container("100m"), metadata={"ownerReferences": [{"kind": "DaemonSet"}]}),
    )
    seen = seen_in(node_cache)
    assert seen.ours == [OurPod("j", 2, "gpu", {NVIDIA: 2, "pods": 1})]
    assert (seen.foreign, seen.system) == (Size(cpu=100, accelerators=1), Size(cpu=100))
    assert (seen.free, seen.free_pods) == (Size(63_400, 500 * GIB, 5), 107)


def test_a_pod_takes_what_the_scheduler_counts():
    starting = [container("1", restartPolicy="Always"), container("4")]
    node_cache = surveyed(node(), pod("p", container("2"), initContainers=starting, overhead={"cpu": "250m"}))
    assert seen_in(node_cache).foreign.cpu == 5250


def test_only_a_change_of_numbers_is_news():
    node_cache = surveyed(node(), busy := pod("p", container(cards=8)))
    assert not node_cache.apply("Pod", "MODIFIED", busy | {"status": {"phase": "Running"}})
    assert node_cache.apply("Pod", "DELETED", busy)
    assert seen_in(node_cache).free.accelerators == 8


TAINT = {"key": "gpu", "value": "a100", "effect": "NoSchedule"}


@pytest.mark.parametrize(
    ("the_node", "toleration", "obstacle"),
    [
        (node(ready="Unknown"), "*", "not_ready"),
        (node(unschedulable=True), "*", "cordoned"),
        (node(taints=[TAINT]), "gpu=h100", "tainted"),
        (node(taints=[TAINT]), "gpu:NoExecute", "tainted"),
        (node(taints=[TAINT]), " gpu = a100 : noschedule ", ""),
        (node(taints=[TAINT]), "gpu", ""),
        (node(taints=[TAINT]), "*", ""),
        (node(taints=[TAINT | {"effect": "PreferNoSchedule"}]), "other", ""),
    ],
)
def test_a_node_is_usable_when_ready_and_its_taints_are_tolerated(the_node, toleration, obstacle):
    assert seen_in(surveyed(the_node), tolerations=[parse(toleration)]).obstacle == obstacle


def test_the_largest_job_keeps_to_open_nodes_of_one_architecture():
    seen = [
        make_node("n1"),
        make_node("n2", foreign=Size(accelerators=4)),
        make_node("n3", arch="arm64"),
        make_node("n4"),
    ]
    now = usage(make_pool(nodes=seen, excluded_nodes=["n4"]))
    assert (now.cards, now.free_cards, now.used_cards) == (32, 20, 4)
    assert now.largest_job() == Shape(instances=3, cards_each=4)
    assert now.room_for(Size(accelerators=8)) == 1


def test_the_largest_job_has_a_legal_number_of_cards():
    seen = [
        make_node(name, cards=2, foreign=Size(accelerators=1), accelerator=ASCEND) for name in ("n1", "n2")
    ]
    assert usage(make_pool(nodes=seen, profile="ascend-card")).largest_job() == Shape(1, 1)


def test_a_declared_capacity_replaces_the_view_and_fills_with_allocations(workspace):
    size = Size(cpu=8000, memory=GIB, accelerators=8)
    pool = make_pool(nodes=[make_node()], declared_nodes=3, declared_size=vars(size))
    demand = {"groups": [{"requests": {"cpu": 1000, NVIDIA: 4}, "count": 3}]}
    allocate(pool, workspace, demand=demand)
    assert [each.free.accelerators for each in usage(pool).nodes] == [0, 4, 8]
    assert [each.free for each in nodes(pool)] == [size] * 3


def test_flavors_are_suggested_less_what_system_pods_take():
    system = Size(cpu=1500, memory=10 * GIB)
    pool = make_pool(
        nodes=[make_node("n1"), make_node("n2", system=system, foreign=system), make_node("cpu", 0)]
    )
    suggested = suggestions(pool, nodes(pool))
    assert [flavor.accelerators for flavor in suggested] == [1, 2, 4, 8]
    assert suggested[-1].size == Size(62_000, 502 * GIB, 8, 1000 * GIB)
    for flavor in suggested:
        flavor.full_clean()
        flavor.save()
    assert [offer.free for offer in offers(pool)] == [16, 8, 4, 2]
    assert offers(pool)[0].summary == "1 GPU · 7 CPU · 62\xa0GiB · 125\xa0GiB disk"
    assert suggestions(pool, nodes(pool)) == []


def test_a_flavor_says_when_it_can_never_fit_or_nothing_is_known():
    seen, unseen = make_pool("seen", nodes=[make_node()]), make_pool("unseen")
    for pool in (seen, unseen):
        Flavor.objects.create(pool=pool, name="huge", accelerators=16)
    assert [(offer.fits, offer.free) for offer in offers(seen) + offers(unseen)] == [(False, 0), (True, None)]


@pytest.mark.parametrize(
    ("allowed", "devices"),
    [
        (None, ["0", "1"]),
        ("3, 5,3", ["3", "5"]),
        ("GPU-ab", ["GPU-ab"]),
        ("", []),
        ("-1", []),
        ("NoDevFiles", []),
    ],
)
def test_this_machine_offers_the_gpus_that_the_console_may_use(allowed, devices, monkeypatch, tmp_path):
    (program := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 0; echo 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(machine, "_installed_gpus", machine._installed_gpus.__wrapped__)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if allowed is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", allowed)
    assert (machine.node(NVIDIA).devices, machine.node(NVIDIA).total.accelerators) == (devices, len(devices))


def test_a_pools_layout_follows_its_nodes_and_is_not_read_again_for_a_pod(
    sim, gpu, django_assert_num_queries
):
    before = layout(gpu)
    sim.submit()
    sim.run()
    assert any(node.ours for node in nodes(gpu))
    with django_assert_num_queries(1):
        assert layout(gpu) == before

    sim.server.all("nodes")[0]["spec"]["unschedulable"] = True
    sim.run()
    assert [node.obstacle for node in layout(gpu)].count("cordoned") == 1


def test_only_the_nodes_whose_pods_have_changed_are_stored_again():
    other = node() | {"metadata": {"uid": "m", "name": "n2"}}
    node_cache = surveyed(node(), pod("old", container(cards=1)))
    node_cache.apply("Node", "ADDED", other)
    assert node_cache.take_changed() is None
    pool = make_pool(nodes=node_cache.nodes())

    node_cache.apply("Pod", "DELETED", pod("old"))
    changed = node_cache.nodes(node_cache.take_changed())
    assert [each["name"] for each in changed] == ["n1"]
    assert store_nodes(pool.cluster_id, changed, are_all=False)
    pool.refresh_from_db()
    assert [(each.name, each.free.accelerators) for each in nodes(pool)] == [("n1", 8), ("n2", 8)]
    assert node_cache.take_changed() == set()
