import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.models import AuditEntry
from pools.bootstrap import ensure_local_pool
from pools.models import Allocation, Flavor, Pool, Storage
from pools.sizes import Size
from tests.factories import api_client, make_user, make_workspace
from tests.pools.factories import GIB, allocate, kubeconfig, make_node, make_pool

POOL = "/api/v1/pools/gpu/"


@pytest.fixture
def pool(workspace):
    return make_pool("gpu", [workspace], [make_node()], server="https://old")


def faults(reply):
    assert reply.status_code == 400, reply.text
    return [error["field"] for error in reply.json()["errors"]]


def test_settings_reach_the_snapshot_though_the_cluster_is_down(api, pool, workspace):
    settings = {
        "closed": True,
        "gang": "volcano",
        "images": ["a:1", "a:1"],
        "env": {"HF_ENDPOINT": "https://mirror.example"},
        "secret_env": {"HF_TOKEN": "hf_hidden"},
        "tolerations": ["gpu:NoSchedule", {"key": "team", "value": "a"}],
    }
    reply = api.patch(POOL, settings)
    assert (reply.json()["state"], reply.json()["images"]) == ("closed", ["a:1"])
    assert api.patch(POOL + "grants/default/", {"card_quota": 4, "queue": "night"}).status_code == 200
    snapshot = Pool.objects.get().snapshot(workspace)
    assert (snapshot.scheduler_name, snapshot.queue, snapshot.secret_names) == (
        "volcano",
        "night",
        ["HF_TOKEN"],
    )
    assert snapshot.tolerations == [
        {"key": "gpu", "operator": "Exists", "effect": "NoSchedule"},
        {"key": "team", "operator": "Equal", "value": "a"},
        {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"},
    ]
    entry = AuditEntry.objects.get(action="pool.update")
    assert {change["field"] for change in entry.changes} == set(settings)
    assert "hf_hidden" not in reply.text + snapshot.model_dump_json()


def test_what_was_read_can_be_sent_back(api, pool):
    read = api.patch(POOL, {"secret_env": {"A": "kept"}, "declared_size": {"cpu": 4, "memory": "1Gi"}}).json()
    assert api.patch(POOL, read).json() == read
    assert Pool.objects.get().secret_env == {"A": "kept"}


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"name": "other"}, "name"),
        ({"namespace": "Not/One"}, "namespace"),
        ({"node_selector": {"a b": "c"}}, "node_selector"),
        ({"tolerations": ["gpu:Sometimes"]}, "tolerations.0"),
        ({"tolerations": [{"key": ["x"], "effect": 3}]}, "tolerations.0"),
        ({"images": ["two words"]}, "images"),
        ({"profile": "absent"}, "profile"),
        ({"workspaces": ["absent"]}, "workspaces"),
        ({"declared_nodes": 2}, "declared_nodes"),
        ({"declared_size": {"memory": "16"}}, "declared_size.memory"),
        ({"kubeconfig": kubeconfig(), "description": "lost"}, "kubeconfig"),
        ({"nodeSelector": {}}, "nodeSelector"),
    ],
)
def test_a_bad_setting_names_its_field_and_changes_nothing(api, pool, change, field):
    before = api.get(POOL).json()
    assert faults(api.patch(POOL, change)) == [field]
    assert api.get(POOL).json() == before


def test_only_an_operator_that_was_found_can_be_chosen(api, empty_cluster):
    pool = make_pool(kubeconfig=kubeconfig(empty_cluster.url))
    assert faults(api.patch(POOL, {"operator": "ascendjob"})) == ["operator"]
    Pool.objects.filter(pk=pool.pk).update(add_ons=["ascendjob"])
    assert api.patch(POOL, {"operator": "ascendjob"}).json()["operator"] == "ascendjob"


def test_a_pool_with_running_jobs_can_neither_move_nor_be_deleted(api, pool, workspace, empty_cluster):
    allocate(pool, workspace)
    assert faults(api.patch(POOL, {"namespace": "other"})) == ["namespace"]
    assert "another server" in api.patch(POOL, {"kubeconfig": kubeconfig(empty_cluster.url)}).text
    assert "Jobs are running" in api.delete(POOL).text
    Allocation.objects.update(released_at=timezone.now())
    assert api.delete(POOL).status_code == 204
    assert AuditEntry.objects.filter(action="pool.delete", target="gpu").count() == 1


def test_the_local_pool_is_for_site_admins_and_has_no_cluster_settings(api, member):
    ensure_local_pool()
    assert api_client(member).get("/api/v1/pools/").json()["results"] == []
    assert api.patch("/api/v1/pools/local/", {"closed": True}).status_code == 200
    assert faults(api.patch("/api/v1/pools/local/", {"gang": "kueue"})) == ["gang"]
    assert api.delete("/api/v1/pools/local/").status_code == 400
    assert faults(api.post("/api/v1/federations/", {"name": "f", "pools": ["local"]})) == ["pools"]


def test_flavors_take_quantities_and_have_one_default(api, pool, workspace):
    for name, cpu in (("small", 0.5), ("large", "8")):
        flavor = {"name": name, "cpu": cpu, "memory": "16 GiB", "is_default": True}
        assert api.post(POOL + "flavors/", flavor).json()["memory"] == "16Gi"
    assert pool.snapshot(workspace).default_size == Size(8000, 16 * GIB)
    assert faults(api.post(POOL + "flavors/", {"name": "SMALL", "cpu": 1})) == ["name"]
    assert faults(api.post(POOL + "flavors/", {"name": "x", "cpu": "many"})) == ["cpu"]
    assert faults(api.post(POOL + "flavors/", {"name": "x"})) == [""]
    assert faults(api.post(POOL + "grants/", {"workspace": "default"})) == [""]


def test_a_member_sees_only_what_is_granted_and_changes_nothing(pool, member, workspace):
    other = make_workspace("other")
    hidden = make_pool("hidden", [other])
    pool.workspaces.add(other)
    for name, granted in (("ours", workspace), ("theirs", other)):
        Storage.objects.create(pool=pool, name=name, type="host", path="/srv").workspaces.add(granted)
    pool.federations.create(name="both").pools.add(hidden)
    hidden.federations.create(name="alone")
    api = api_client(member)

    def listed(path):
        return api.get(f"/api/v1/{path}").json()["results"]

    [seen] = listed("pools/")
    assert (seen["name"], seen["cards_free"]) == ("gpu", 8)
    assert not seen.keys() & {"server", "env", "workspaces", "problem"}
    assert [grant["workspace"] for grant in listed("pools/gpu/grants/")] == ["default"]
    assert [item["name"] for item in listed("pools/gpu/storage/")] == ["ours"]
    assert [(each["name"], each["pools"]) for each in listed("federations/")] == [("both", ["gpu"])]
    assert api.get("/api/v1/pools/hidden/capacity/").status_code == 404
    assert {api.get(POOL + "checkup/").status_code, api.patch(POOL, {}).status_code} == {403}
    assert api_client(make_user("outsider")).get(POOL).status_code == 404


def test_a_federation_runs_once_it_has_a_healthy_pool(api, pool):
    assert api.post("/api/v1/federations/", {"name": "f", "pools": []}).json()["state"] == "unavailable"
    assert api.post("/api/v1/federations/f/connectivity/").status_code == 400
    assert api.patch("/api/v1/federations/f/", {"pools": ["GPU"]}).json()["state"] == "running"
    first, second = (api.post("/api/v1/federations/f/connectivity/").json() for _click in range(2))
    assert first == second
    Pool.objects.update(reachable=False)
    assert api.get("/api/v1/federations/f/").json()["state"] == "unavailable"


@pytest.mark.parametrize("path", ["/api/v1/pools/", "/pools/", "/api/v1/federations/", "/federations/"])
def test_lists_take_the_same_number_of_queries_however_long(pages, workspace, path):
    def queries_with(names):
        for name in names:
            pool = make_pool(name, [workspace], [make_node()])
            Flavor.objects.create(pool=pool, name="f", cpu=1)
            pool.federations.create(name=name)
        with CaptureQueriesContext(connection) as queries:
            assert pages.get(path).status_code == 200
        return len(queries)

    assert queries_with("a") == queries_with("bcd")
