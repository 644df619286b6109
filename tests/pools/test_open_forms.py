"""A pool's forms, left open while someone else changed the same thing."""

import pytest
from django.core import signing

from pools import buckets, connection, pull_secrets
from pools.models import Federation, Flavor, Grant, Pool, Profile, Storage
from tests.factories import make_workspace
from tests.harness.forms import Tab
from tests.pools.factories import GIB, kubeconfig, make_pool

POOL = "/api/v1/pools/gpu/"


@pytest.fixture
def pool(workspace):
    return make_pool("gpu", [workspace], node_selector={"zone": "a"}, images=["one:1", "two:1"])


def test_settings(pages, api, pool):
    tab = Tab(pages, "/pools/gpu/settings/", "namespace")
    theirs = {
        "allows_root": False,
        "namespace": "moved",
        "profile": "ascend",
        "max_retention_seconds": 100,
        "tolerations": ["busy:NoSchedule"],
        "declared_nodes": 2,
        "declared_size": {"cpu": "4", "memory": "1Gi"},
        "secret_env": {"KEY": "theirs"},
    }
    expected = api.patch(POOL, theirs | {"node_selector": {"zone": "b"}}).json()
    assert tab.save(description="mine", node_selector="zone=a\r\ndisk=fast")
    assert api.get(POOL).json() == expected | {
        "description": "mine",
        "node_selector": {"zone": "b", "disk": "fast"},
    }


def test_settings_keep_the_name_of_a_kubeconfig_file_that_is_missing_for_now(pages, workspace):
    make_pool(credentials="file", kubeconfig="", kubeconfig_file="east.yaml")
    assert Tab(pages, "/pools/gpu/settings/", "namespace").save(description="mine")
    assert Pool.objects.get().kubeconfig_file == "east.yaml"


def test_images(pages, api, pool):
    tab = Tab(pages, "/pools/gpu/images/", "images")
    api.patch(POOL, {"images": ["two:1", "theirs:1"], "tools_image": "tools:2"})
    assert tab.save(images="mine:1\r\none:1\r\ntwo:1")
    pool.refresh_from_db()
    assert (pool.images, pool.tools_image) == (["mine:1", "two:1", "theirs:1"], "tools:2")
    assert Tab(pages, "/pools/gpu/images/", "images").save(images="theirs:1\r\ntwo:1\r\nmine:1")
    assert Pool.objects.get().images == ["theirs:1", "two:1", "mine:1"]


def test_a_flavor(pages, api, pool):
    Flavor.objects.create(pool=pool, name="small", cpu=1000, memory=GIB, is_default=True)
    tab = Tab(pages, "/pools/gpu/flavors/small/", "cpu")
    assert Tab(pages, "/pools/gpu/flavors/small/", "cpu").save(memory="2Gi")
    assert Flavor.objects.get().is_default
    api.post(f"{POOL}flavors/", {"name": "large", "cpu": 8, "is_default": True})
    assert tab.save(cpu="2")
    assert list(Flavor.objects.values_list("cpu", "memory", "is_default")) == [
        (2000, 2 * GIB, False),
        (8000, 0, True),
    ]


def test_storage(pages, api, pool, workspace):
    rivals, friends = make_workspace("rivals"), make_workspace("friends")
    pool.workspaces.add(rivals, friends)
    storage = Storage.objects.create(pool=pool, name="disk", type="host", path="/srv")
    storage.workspaces.add(workspace, rivals)
    tab = Tab(pages, "/pools/gpu/storage/disk/", "path")
    api.patch(f"{POOL}storage/disk/", {"workspaces": ["default"], "read_only": True})
    assert tab.save(path="/data", workspaces=[workspace.pk, rivals.pk, friends.pk])
    storage.refresh_from_db()
    assert (storage.path, storage.read_only, list(storage.workspaces.all())) == (
        "/data",
        True,
        [workspace, friends],
    )


def test_a_buckets_form_remembers_no_key(pages, pool):
    keys = {"access_key": "hidden-one", "secret_key": "hidden-two"}
    Storage.objects.create(
        pool=pool, name="bucket", type="bucket", bucket="data", endpoint="http://127.0.0.1", **keys
    )
    tab = Tab(pages, "/pools/gpu/storage/bucket/", "path")
    assert "hidden-" not in str(signing.loads(tab.values["shown"], salt="shown"))
    assert tab.save(read_only="on")
    assert Storage.objects.get().secret_key == "hidden-two"


def test_a_grant_whose_form_has_gained_a_field(pages, api, pool):
    Grant.objects.update(card_quota=8)
    tab = Tab(pages, "/pools/gpu/access/default/", "card_quota")
    Grant.objects.update(card_quota=2, queue="team")
    assert tab.save()
    assert list(Grant.objects.values_list("card_quota", "queue")) == [(2, "team")]


def test_a_federation(pages, api, pool):
    east, west = make_pool("east"), make_pool("west")
    api.post("/api/v1/federations/", {"name": "all", "pools": ["gpu", "east"]})
    tab = Tab(pages, "/federations/all/edit/", "network")
    api.patch("/api/v1/federations/all/", {"pools": ["gpu"], "network": "host"})
    assert tab.save(pools=[pool.pk, east.pk, west.pk])
    federation = Federation.objects.get()
    assert (federation.network, list(federation.pools.all())) == ("host", [pool, west])


def test_a_profile(pages, api, workspace):
    api.post("/api/v1/profiles/", {"name": "own", "settings": {"vendor": "cpu", "privileged": True}})
    tab = Tab(pages, "/pools/-/profiles/own/", "data")
    api.patch("/api/v1/profiles/own/", {"settings": {"vendor": "cpu", "env": {"A": "theirs"}}})
    assert tab.save(data=tab.values["data"] + "labels:\r\n  team: mine\r\n")
    settings = Profile.objects.get(name="own").settings
    assert (settings.privileged, settings.env, settings.labels) == (False, {"A": "theirs"}, {"team": "mine"})


@pytest.mark.parametrize("way", ["page", "api"])
def test_a_change_made_while_the_cluster_is_being_asked_is_kept(
    pages, api, pool, empty_cluster, monkeypatch, way
):
    def verify_slowly(edited, verify=connection.verify):
        Pool.objects.update(closed=True, allows_root=False)
        verify(edited)

    monkeypatch.setattr(connection, "verify", verify_slowly)
    text = kubeconfig(empty_cluster.url)
    if way == "page":
        assert Tab(pages, "/pools/gpu/settings/", "namespace").save(kubeconfig=text)
    else:
        assert api.patch(POOL, {"kubeconfig": text}).status_code == 200
    pool.refresh_from_db()
    assert (pool.server, pool.closed, pool.allows_root) == (empty_cluster.url, True, False)


def test_storage_that_is_deleted_while_its_bucket_is_being_asked_does_not_come_back(api, pool, monkeypatch):
    keys = {"access_key": "one", "secret_key": "two"}
    Storage.objects.create(
        pool=pool, name="bucket", type="bucket", bucket="data", endpoint="http://127.0.0.1", **keys
    )
    monkeypatch.setattr(buckets.Bucket, "check_keys", lambda _bucket: Storage.objects.all().delete())
    assert api.patch(f"{POOL}storage/bucket/", {"region": "east"}).status_code == 400
    assert not Storage.objects.exists()


def test_adding_a_pull_secret_writes_nothing_else(admin, serve):
    cluster = serve(lambda _request: (200, {"type": pull_secrets.TYPES[0], "metadata": {}}))
    pool = make_pool(kubeconfig=kubeconfig(cluster.url))
    Pool.objects.update(allows_root=False, pull_secrets=["theirs"])
    pull_secrets.add(admin, pool, "mine")
    assert list(Pool.objects.values_list("allows_root", "pull_secrets")) == [(False, ["theirs", "mine"])]
