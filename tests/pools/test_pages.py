import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from pools.bootstrap import ensure_local_pool
from pools.models import Pool, Storage
from pools.sizes import Size
from tests.factories import make_workspace
from tests.pools.factories import GIB, NVIDIA, allocate, kubeconfig, make_node, make_pool

NEW = {"name": "new", "credentials": "upload", "profile": "ascend", "namespace": ""}
SETTINGS = {
    "credentials": "upload",
    "namespace": "default",
    "profile": "nvidia",
    "queue": "default",
    "cluster_domain": "cluster.local",
    "retention_hours": "0.5",
}


def test_a_pool_is_added_from_an_uploaded_file(pages, empty_cluster, workspace):
    upload = SimpleUploadedFile("config", kubeconfig(empty_cluster.url, namespace="team").encode("utf-8-sig"))
    typed = {
        "upload": upload,
        "node_selector": 'host-arch: "huawei-arm"\r\n\r\na=b, c=d',
        "workspaces": workspace.pk,
    }
    assert pages.post("/pools/-/new/", NEW | typed).url == "/pools/new/checkup/"
    pool = workspace.pools.get()
    assert (pool.namespace, pool.node_selector) == ("team", {"host-arch": "huawei-arm", "a": "b", "c": "d"})
    assert "The nodes cannot be seen" in pages.get("/pools/new/").text


def test_a_refused_cloud_kubeconfig_leads_to_the_manifest_and_is_not_sent_back(pages):
    text = kubeconfig(user={"token": "very-secret-token", "exec": {"command": "gke-gcloud-auth-plugin"}})
    page = pages.post("/pools/-/new/", NEW | {"kubeconfig": text}).text
    assert "Open the RBAC manifest" in page
    assert "very-secret-token" not in page
    assert "name: trainshed-team-a" in pages.get("/pools/-/rbac/?namespace=Team-A&download").text
    assert "kubectl apply" not in pages.get("/pools/-/rbac/", {"namespace": "a; rm"}).text


def test_a_file_that_is_not_utf_8_is_named_as_that(pages):
    upload = SimpleUploadedFile("config", kubeconfig().encode("utf-16"))
    assert "Save it as UTF-8" in pages.post("/pools/-/new/", NEW | {"upload": upload}).text


def test_the_settings_form_keeps_the_credentials_and_declares_a_capacity(pages):
    stored = make_pool(secret_env={"HF_TOKEN": "hf_hidden"}).kubeconfig
    declared = {
        "declared_nodes": 4,
        "declared_cpu": "64",
        "declared_accelerators": 8,
        "secret_env": "HF_TOKEN=••••••••",
    }
    form = pages.post("/pools/gpu/settings/", SETTINGS | declared).context["form"]
    assert list(form.errors) == ["declared_nodes"]
    assert (
        pages.post("/pools/gpu/settings/", SETTINGS | declared | {"declared_memory": "1Gi"}).status_code
        == 302
    )
    pool = Pool.objects.get()
    assert (pool.kubeconfig, pool.secret_env, pool.max_retention_seconds) == (
        stored,
        {"HF_TOKEN": "hf_hidden"},
        1800,
    )
    assert Size(**pool.declared_size) == Size(64_000, GIB, 8)
    assert "4 × 8" in pages.get("/pools/gpu/").text


def test_the_form_offers_only_the_operators_that_were_found(pages):
    make_pool(add_ons=["pytorchjob", "volcano"])
    choices = pages.get("/pools/gpu/settings/").context["form"].fields["operator"].choices
    assert [value for value, _label in choices] == ["", "pytorchjob"]


def test_every_tab_of_a_dead_pool_and_of_this_machine_opens_without_a_call_to_a_cluster(pages, serve):
    server = serve(lambda _: (503, ""))
    make_pool(nodes=[make_node()], kubeconfig=kubeconfig(server.url), reachable=False, problem="It is down.")
    ensure_local_pool()
    for pool in ("gpu", "local"):
        for tab in (
            "",
            "flavors/",
            "storage/",
            "storage/-/new/",
            "images/",
            "access/",
            "checkup/",
            "settings/",
        ):
            assert pages.get(f"/pools/{pool}/{tab}").status_code == 200
    assert "It is down." in pages.get("/pools/gpu/").text
    assert server.requests == []
    assert "not ready to answer" in pages.get("/pools/gpu/checkup/", headers={"HX-Request": "true"}).text
    assert pages.post("/pools/local/settings/", {"retention_hours": 2, "env": "A=b"}).status_code == 302


def test_a_member_sees_which_cards_are_taken_but_not_by_which_other_team(client, member, workspace):
    rivals = make_workspace("rivals")
    holders = [[job, 1, "gpu", {NVIDIA: cards}] for job, cards in (("a" * 10, 1), ("b" * 10, 2))]
    pool = make_pool("gpu", [workspace, rivals], [make_node(ours=holders, foreign=Size(accelerators=3))])
    for holder, team in zip(holders, (workspace, rivals), strict=True):
        allocate(pool, team, holder[0])
    client.force_login(member, "django.contrib.auth.backends.ModelBackend")
    page = client.get("/pools/gpu/")
    tones = [tone.split("-")[0] for tone in page.context["rows"][0].cells]
    assert tones == ["hidden"] * 2 + ["job"] + ["foreign"] * 3 + ["free"] * 2
    assert "a" * 10 in page.text
    assert not any(text in page.text for text in ("b" * 10, "rivals", "Keep jobs off"))


def test_an_admin_keeps_jobs_off_a_node_and_lets_them_back(pages, workspace):
    make_pool(nodes=[make_node("n1"), make_node("n2")])
    assert "1 × 8" in pages.post("/pools/gpu/nodes/", {"exclude": "n2"}, follow=True).text
    assert Pool.objects.get().snapshot(workspace).excluded_nodes == ["n2"]
    assert "2 × 8" in pages.post("/pools/gpu/nodes/", {"allow": "n2"}, follow=True).text


@pytest.mark.parametrize("way", ["page", "api"])
def test_a_withdrawn_grant_takes_the_pools_storage_with_it(pages, api, workspace, way):
    pool = make_pool("gpu", [workspace])
    Storage.objects.create(pool=pool, name="disk", type="host", path="/srv").workspaces.add(workspace)
    if way == "page":
        pages.post("/pools/gpu/access/default/delete/")
    else:
        api.patch("/api/v1/pools/gpu/", {"workspaces": []})
    assert not (workspace.pools.exists() or workspace.storage.exists())


@pytest.mark.parametrize(
    ("typed", "error"),
    [
        ("\ufeff high = 50\r\n\r\nlow=-100 ", ""),
        ("high", "CLASS=PRIORITY|KEY=VALUE"),
        ("high=much", "CLASS=PRIORITY"),
        ("high=101", "from -100 to 100"),
        ("high=1\nhigher=1", "same priority"),
    ],
)
def test_priority_classes_are_read_as_people_type_them(pages, typed, error):
    pool = make_pool()
    reply = pages.post("/pools/gpu/settings/", SETTINGS | {"priority_classes": typed})
    pool.refresh_from_db()
    assert pool.priority_classes == ({} if error else {"high": 50, "low": -100})
    assert not error or re.search(error, reply.context["form"].errors["priority_classes"][0])
