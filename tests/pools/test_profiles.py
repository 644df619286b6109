import pytest

from jobs.submission.preflight import draft
from pools.models import Profile
from pools.profiles import built_in
from pools.profiles.cleaning import clean_settings
from tests.pools.factories import make_pool

pytestmark = pytest.mark.django_db


def settings_of(name):
    return Profile.objects.get(name=name).settings


def test_every_vendor_comes_with_every_network_and_passes_the_checks_of_a_copy():
    found = {
        (clean_settings(row.data).get("vendor", "cpu"), row.settings.network) for row in Profile.objects.all()
    }
    assert found == {(v, n) for v in ("cpu", "nvidia", "ascend", "ppu") for n in ("none", "roce", "ib")}


def test_infiniband_leaves_out_the_variables_that_only_roce_needs():
    assert settings_of("nvidia-roce").env.keys() - settings_of("nvidia-ib").env == {"NCCL_IB_TC"}


@pytest.mark.parametrize(
    ("profile", "alone", "distributed"),
    [
        ("ascend", [1, 2, 4, 8], [1, 2, 4, 8]),
        ("ascend-half", [1, 2, 4], [1, 2, 4]),
        ("ascend-card", [1, 2], [2]),
        ("ascend-vnpu", [1], [1]),
    ],
)
def test_an_ascend_pool_takes_only_the_card_counts_of_its_servers(
    api, admin, workspace, profile, alone, distributed
):
    make_pool("npu", [workspace], profile=profile)

    def legal(instances, cards):
        task = {"pool": "npu", "image": "i", "command": "c", "instances": instances}
        spec = {"name": "n", "kind": "pytorch", "tasks": [task | {"resources": {"accelerators": cards}}]}
        return not draft(admin, spec, "abcdefghij").errors

    assert [cards for cards in range(1, 10) if legal(1, cards)] == alone
    assert [cards for cards in range(1, 10) if legal(2, cards)] == distributed
    assert api.post("/api/v1/pools/npu/flavors/", {"name": "three", "accelerators": 3}).status_code == 400


def test_a_new_release_updates_built_in_profiles_and_leaves_the_rest():
    Profile.objects.filter(name="ppu").update(data={})
    Profile.objects.filter(name="cpu").update(data={"privileged": True}, built_in=False)
    built_in.install()
    assert settings_of("ppu").accelerator == "alibabacloud.com/ppu"
    assert settings_of("cpu").privileged


def test_a_copy_is_edited_and_reaches_its_pools(pages, api, workspace):
    assert "alibabacloud.com/ppu" in pages.get("/pools/-/profiles/ppu/copy/").text
    text = "\ufeffvendor: ppu\r\naccelerator: example.com/x\r\nshm_size: 64 GiB\r\nenv: {A: 1}\r\nlabels:\r\n"
    assert pages.post("/pools/-/profiles/ppu/copy/", {"name": "mine", "data": text}).status_code == 302
    pool = make_pool(profile="mine")
    assert (pool.snapshot(workspace).profile.shm_size, pool.snapshot(workspace).profile.env) == (
        "64Gi",
        {"A": "1"},
    )
    before = pool.updated_at
    assert api.patch("/api/v1/profiles/mine/", {"settings": {"host_ipc": True}}).status_code == 200
    pool.refresh_from_db()
    assert pool.snapshot(workspace).profile.host_ipc
    assert pool.updated_at > before
    assert "use the profile: gpu" in api.delete("/api/v1/profiles/mine/").text


def test_a_built_in_profile_cannot_be_changed(api):
    assert "Make a copy" in api.patch("/api/v1/profiles/cpu/", {"description": "x"}).text
    assert api.delete("/api/v1/profiles/cpu/").status_code == 400


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("hostNetwork: true", "hostNetwork: Extra inputs"),
        ("vendor: nvidia", "accelerator: name the resource"),
        ("shm_size: 64", "shm_size: That is only 64 bytes"),
        ("labels: {trainshed/job: x}", "belongs to Trainshed"),
        ("labels: {a: b c}", "not a valid label value"),
        ("host_mounts: [{host_path: usr}]", "starts with /"),
        ("env: {1A: x}", "env: A variable"),
        ("pod_patch: {hostPID: true}", "only “metadata” and “spec”"),
        ("pod_patch: {spec: {a: .nan}}", "Only text, numbers"),
        ("pod_patch: &loop {spec: *loop}", "Only text, numbers"),
        ('env: {A: "\\0"}', "one line"),
        ('annotations: {a: "\\0"}', "NUL"),
        ("- a list", "name: value"),
        ("a: [", "not valid YAML"),
    ],
)
def test_a_slip_in_a_profile_is_named_and_the_text_is_kept(pages, text, cause):
    form = pages.post("/pools/-/profiles/cpu/copy/", {"name": "mine", "data": text}).context["form"]
    assert cause in form.errors["data"][0]
    assert form["data"].value() == text
    assert not Profile.objects.filter(name="mine").exists()


@pytest.mark.parametrize(("found", "gang"), [(["ascendjob", "volcano"], "volcano"), (["ascendjob"], "")])
def test_an_ascendjob_pool_queues_with_volcano_where_there_is_one(workspace, found, gang):
    assert make_pool(operator="ascendjob", add_ons=found).snapshot(workspace).gang == gang
