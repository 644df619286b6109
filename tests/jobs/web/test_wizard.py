import html

import pytest
import yaml

from jobs.models import Job, JobTemplate
from jobs.planning import examples
from jobs.submission import preflight
from jobs.submission.job_templates import save_template
from pools.models import Federation, Pool
from tests.factories import make_workspace
from tests.jobs.web.conftest import client_of, submit
from tests.jobs.web.form import Form
from tests.pools.factories import make_node, make_pool

FILLED = {"name": "run", "tasks.0.image": "train:1", "tasks.0.command": "torchrun train.py"}


@pytest.fixture
def form(team):
    return Form.open(client_of(team.member))


def variables(*rows):
    typed = {"env": [f"k{number}" for number in range(len(rows))]}
    for number, (name, value, *secret) in enumerate(rows):
        typed |= {f"env.k{number}.name": name, f"env.k{number}.value": value}
        typed |= {f"env.k{number}.secret": "on"} if secret else {}
    return typed


def test_a_name_an_image_and_a_command_make_a_job_with_the_defaults(form):
    review = form.press("review", FILLED)
    assert review.reviewing
    assert not Job.objects.exists()
    assert review.post("submit").url == f"/jobs/{form.values['job_id']}/"
    task = {
        "pool": "gpu",
        "image": "train:1",
        "command": "torchrun train.py",
        "instances": 1,
        "run_as_user": 1000,
    }
    assert Job.objects.get().spec == {
        "name": "run",
        "kind": "pytorch",
        "workspace": "default",
        "tasks": [task],
    }


def test_a_double_click_makes_one_job_and_an_edit_afterwards_another(form):
    review = form.press("review", FILLED)
    assert review.post("submit").url == review.post("submit").url
    assert Job.objects.count() == 1
    review.press("review", {"name": "second"}).post("submit")
    assert [job.name for job in Job.objects.all()] == ["second", "run"]


def test_the_preview_is_what_the_job_renders(team, form):
    review = form.press("review", FILLED | {"tasks.0.instances": "2"})
    previewed = list(yaml.safe_load_all(review.post("download").text))
    review.post("submit")
    job = Job.objects.get()
    assert previewed == preflight.check(team.member, job.spec, job.id).manifests
    assert f"run-{job.id}-1-worker-0" in review.text


def test_errors_stand_beside_their_fields_and_nothing_typed_is_lost(form):
    typed = variables(("", ""), ("1ST", "x"), ("TWICE", "a"), ("TWICE", "b"), ("", "orphan")) | {
        "name": "",
        "tasks.0.instances": "two",
        "tasks.0.command": "echo '</textarea>' \\\r\n  done",
        "tasks.0.flavor": "*",
        "tasks.0.resources__memory": "16",
        "tasks.0.groups": "2000 staff",
        "tasks.0.mounts": ["blank", "m"],
        "tasks.0.mounts.m.storage": "data",
        "tasks.0.mounts.m.path": "relative",
        "time_limit_seconds": "90",
        "env_paste.lines": "A=1\r\nnot a variable",
    }
    again = form.press("review", typed)
    assert not again.reviewing
    assert set(again.errors) == {
        "name",
        "tasks.0.instances",
        "tasks.0.image",
        "tasks.0.resources__memory",
        "tasks.0.groups",
        "tasks.0.mounts.m.path",
        "time_limit_seconds",
        "env.k1.name",
        "env.k3.name",
        "env.k4.name",
        "env_paste.lines",
    }
    for name, value in typed.items():
        assert again.values.getlist(name) == (value if isinstance(value, list) else [value])
    assert again.post("submit").status_code == 200
    assert not Job.objects.exists()


def test_a_slip_that_only_the_form_sees_blocks_the_job(form):
    assert set(form.press("submit", FILLED | {"time_limit_seconds": "soon"}).errors) == {"time_limit_seconds"}
    assert not Job.objects.exists()


def test_line_ends_stray_spaces_and_pasted_variables_come_out_clean(form):
    typed = variables(("KEPT", "1"), (" REPLACED ", "old")) | {
        "name": " 7b-run ",
        "tasks.0.image": " train:1 ",
        "tasks.0.instances": " 2 ",
        "tasks.0.command": "torchrun \\\r\n  train.py\r\n",
        "time_limit_seconds": "1.5 Hours",
        "env_paste.lines": "\ufeff# mine\r\nexport REPLACED='a b'\r\n\r\n URL = http://x/?a=b \r\n",
    }
    form.press("review", typed).post("submit")
    spec = Job.objects.get().spec
    assert (spec["name"], spec["time_limit_seconds"]) == ("7b-run", 5400)
    assert spec["env"] == {"KEPT": "1", "REPLACED": "a b", "URL": "http://x/?a=b"}
    assert spec["tasks"][0]["command"] == "torchrun \\\n  train.py"


def test_too_many_variables_or_rows_are_refused(form):
    lines = "\n".join(f"V{number}=x" for number in range(500))
    again = form.press("reshape", variables(("ONE_MORE", "x")) | {"env_paste.lines": lines})
    assert "at most 500" in again.errors["env_paste.lines"]
    assert form.post("review", {"tasks": [str(key) for key in range(5000)]}).status_code == 400


def test_a_warning_stands_beside_its_field_and_offers_to_submit_anyway(form):
    review = form.press("review", FILLED | {"tasks.0.command": "echo “hello”"})
    assert 'href="#id_tasks.0.command"' in review.text
    assert 'class="field-warning">Line 1 has curly quotes' in review.text
    assert "Submit anyway" in review.text
    assert review.post("submit").status_code == 302


def test_a_secret_lasts_through_every_step_and_is_in_no_page(form):
    wrong = form.press("review", variables(("HF_TOKEN", " hf_swordfish\r\n", "secret")))
    review = wrong.change("kind", "single").press("review", FILLED)
    download = review.post("download")
    page = form.client.get(review.post("submit").url)
    assert Job.objects.get().secrets == {"HF_TOKEN": " hf_swordfish\n"}
    assert "HF_TOKEN starts or ends with a space or a line break" in review.text
    for each in (wrong, review, download, page):
        assert "HF_TOKEN" in each.text
        assert "swordfish" not in each.text


def test_a_kept_secret_cannot_be_made_plain_or_used_by_someone_else(team, form):
    review = form.press("review", FILLED | variables(("HF_TOKEN", "hf_swordfish", "secret")))
    plain = review.press("submit", {"env.k0.secret": ""})
    assert set(plain.errors) == {"env.k0.value"}
    assert "swordfish" not in plain.text
    assert set(Form(client_of(team.teammate), review.response).press("submit").errors) == {"env.k0.value"}


def test_a_clone_keeps_its_owners_secrets_and_asks_anyone_else_again(team):
    job = submit(team.member, secret_env={"HF_TOKEN": "hf_swordfish"})
    Form.open(client_of(team.member), f"?clone={job.id}").post("submit")
    assert Job.objects.first().secrets == job.secrets

    asked = Form.open(client_of(team.teammate), f"?clone={job.id}").press("review")
    assert asked.errors == {"env.0.value": "Enter the value of HF_TOKEN."}
    asked.post("submit", {"env.0.value": "hf_mine"})
    assert Job.objects.first().secrets == {"HF_TOKEN": "hf_mine"}


KEY = "-----BEGIN KEY-----\nswordfish==\n-----END KEY-----\n"


def test_a_key_keeps_its_last_line_break_whether_typed_or_pasted(form):
    typed = variables(("TYPED", KEY.replace("\n", "\r\n"), "secret"))
    pasted = {"env_paste.lines": f'SSH_KEY="{KEY}"\nexport HF_TOKEN=swordfish EOS_TOKEN=end # mine'}
    review = form.press("review", FILLED | typed | pasted)
    assert "swordfish" not in review.text
    review.post("submit")
    job = Job.objects.get()
    assert job.secrets == {"TYPED": KEY, "SSH_KEY": KEY, "HF_TOKEN": "swordfish"}
    assert job.spec["env"] == {"EOS_TOKEN": "end"}


def test_a_plain_variable_that_is_named_like_a_secret_is_pointed_out(form):
    review = form.press("review", FILLED | variables(("WANDB_API_KEY", "x")))
    assert "Everyone in the workspace can read WANDB_API_KEY" in review.text


@pytest.mark.parametrize(
    "typed", [{"env.0.secret": ""}, {"env.0.secret": "", "env.0.name": "B"}, {"env.0.sealed": "dropped"}]
)
def test_a_clones_secret_is_never_emptied_or_taken_for_one_that_was_lost(team, typed):
    job = submit(team.member, secret_env={"HF_TOKEN": "hf_swordfish"})
    asked = Form.open(client_of(team.member), f"?clone={job.id}").press("submit", typed)
    assert set(asked.errors) == {"env.0.value"}
    asked.post("submit", {"env.0.value": "typed"})
    assert "typed" in (Job.objects.first().secrets | Job.objects.first().spec.get("env", {})).values()


def test_a_visit_to_other_kinds_keeps_the_count_and_the_roles(form):
    roles = {"tasks.0.roles.master.command": "echo a\r\necho b", "tasks.0.roles.worker.flavor": "small"}
    single = form.press("reshape", FILLED | roles | {"tasks.0.instances": "4"}).change("kind", "single")
    assert single.values["tasks.0.instances"] == "1"
    assert single.press("review").reviewing
    single.change("kind", "mpi").change("kind", "single").change("kind", "pytorch").post("submit")
    (task,) = Job.objects.get().spec["tasks"]
    assert task["instances"] == 4
    assert task["roles"] == {"master": {"command": "echo a\necho b"}, "worker": {"flavor": "small"}}


def test_a_command_with_stray_backslashes_is_offered_mended(form):
    page = form.post("advise", {"tasks.0.command": "torchrun \\ # why\r\n  train.py"})
    assert 'data-use-command="torchrun \\\n  train.py"' in page.text


def test_continuing_names_the_first_job_and_a_clone_or_a_template_does_not(team):
    client, first = client_of(team.admin), submit(team.admin, {"pool": "local", "command": "true"})
    Form.open(client, f"?continue={first.id}").post("submit")
    second = Job.objects.first()
    assert second.spec == first.spec | {"continues": first.id}
    template = save_template(team.admin, second, "Base")
    assert Form.open(client, f"?continue={second.id}").values["continues"] == first.id
    assert Form.open(client, f"?clone={second.id}").values["continues"] == ""
    assert Form.open(client, f"?template={template.pk}").values["continues"] == ""


@pytest.mark.parametrize(
    "query", ["clone=nothing123", "continue=%01", "template=x", "template=99", "example=.."]
)
def test_a_start_that_does_not_exist_is_not_found(team, query):
    assert client_of(team.member).get(f"/jobs/new/?{query}").status_code == 404


def test_every_example_fills_the_form_with_a_job_that_passes_review(team):
    team.pool.tools_image = "tools:1"
    team.pool.save()
    for name in examples.catalogue():
        form = Form.open(client_of(team.admin), f"?example={name}")
        assert form.values["tasks.0.command"]
        assert form.press("review").errors == {}, name
    local = Form.open(client_of(team.admin), "?example=spirals").values
    assert (local["tasks.0.pool"], local["tasks.0.image"]) == ("local", "")
    assert Form.open(client_of(team.member), "?example=spirals").values["tasks.0.pool"] == "gpu"


def test_flavors_say_what_an_instance_gets_and_how_many_are_free(form):
    assert form.options["tasks.0.flavor"]["whole"] == "whole: 8 GPUs · 32 CPU · 256\xa0GiB (2 free)"
    fits = form.post("advise", {"tasks.0.flavor": "whole", "tasks.0.instances": "2"}).text
    assert "1 × Worker" in fits
    assert "2 instances · 16 GPUs" in fits
    assert "It would wait. Pool gpu cannot be reached." in fits
    Pool.objects.update(reachable=True)
    assert "room for it to start now" in form.post("advise", {"tasks.0.flavor": "whole"}).text
    assert "text-danger" in form.post("advise", {"tasks.0.flavor": "whole", "tasks.0.instances": "3"}).text


def test_the_image_field_offers_recent_images_and_the_catalogue(team):
    team.pool.images = ["base:2", "mine:1"]
    team.pool.save()
    submit(team.member, {"image": "mine:1"})
    assert (
        '<option value="mine:1"><option value="base:2"></datalist>' in Form.open(client_of(team.member)).text
    )


def test_only_granted_pools_are_offered_and_another_workspace_brings_its_own(team):
    other = make_workspace("research")
    other.memberships.create(user=team.member)
    make_pool("npu", [other], profile="ascend")
    form = Form.open(client_of(team.member)).press("reshape", {"tasks.0.flavor": "small"})
    assert list(form.options["tasks.0.pool"]) == ["gpu"]
    moved = form.change("workspace", "research")
    assert list(moved.options["tasks.0.pool"]) == ["npu"]
    assert moved.values["tasks.0.flavor"] == ""


def test_an_ascend_pool_offers_only_legal_card_counts(team):
    pool = make_pool(
        "npu",
        [team.workspace],
        [make_node(cards=2, accelerator="huawei.com/Ascend910")],
        profile="ascend-card",
    )
    pool.flavors.create(name="one", accelerators=1)
    alone = Form.open(client_of(team.member), "?pool=npu")
    several = alone.change("tasks.0.instances", "2")
    assert list(alone.options["tasks.0.resources__accelerators"].values()) == ["0", "1", "2"]
    assert list(several.options["tasks.0.resources__accelerators"].values()) == ["0", "2"]
    assert "one" in alone.options["tasks.0.flavor"]
    assert "one" not in several.options["tasks.0.flavor"]


def test_a_cross_pool_job_gets_a_task_for_each_pool_and_keeps_it_while_switched_off(team):
    west = make_pool("west", [team.workspace], [make_node("w1")])
    west.flavors.create(name="pair", accelerators=2)
    Federation.objects.create(name="east-west").pools.set([team.pool, west])
    form = Form.open(client_of(team.member), "?pool=gpu").press("reshape", FILLED).change("cross_pool", "on")
    form = form.press("add_task")
    assert form.values["federation"] == "east-west"
    assert list(form.options["tasks.1.pool"]) == ["west"]
    assert 'value="add_task"' not in form.text

    form = form.press("reshape", {"tasks.1.flavor": "pair", "tasks.1.env_paste.lines": "SIDE=west"})
    off = form.change("cross_pool", "")
    assert "west" not in off.post("download").text
    off.change("cross_pool", "on").post("submit")
    first, second = Job.objects.get().spec["tasks"]
    assert second == first | {"pool": "west", "flavor": "pair", "env": {"SIDE": "west"}}


def test_an_elastic_job_is_told_how_many_instances_it_would_get(team):
    size = {"tasks.0.instances": "50", "tasks.0.flavor": "*", "tasks.0.resources__accelerators": "8"}
    form = Form.open(client_of(team.member), "?pool=gpu")
    form = form.press("reshape", FILLED | size | {"min_instances": "1"})
    Pool.objects.update(reachable=True)
    assert "start now, with 2 of its 50 instances" in form.post("advise").text
    Pool.objects.update(reachable=False)
    review = form.press("review")
    assert "From 1 to 50 instances" in review.text
    review.post("submit")
    assert Job.objects.get().spec["min_instances"] == 1


def test_text_stays_text(team):
    job = submit(team.member, name="<b>bold</b>", description="<i>x</i>", env={"A": "<u>y</u>"})
    client = client_of(team.member)
    review = Form.open(client, f"?clone={job.id}").press("review")
    for page in (review, client.get("/jobs/"), client.get(job.get_absolute_url())):
        assert html.escape("<b>bold</b>") in page.text
        assert not any(tag in page.text for tag in ("<b>", "<i>", "<u>"))


def test_a_viewer_is_told_why_there_is_no_form(team):
    page = client_of(team.viewer).get("/jobs/new/")
    assert (page.status_code, "You cannot start jobs yet" in page.text) == (403, True)


def test_a_job_may_name_other_pools_and_a_split(team):
    west, north = (make_pool(name, [team.workspace], [make_node(name)]) for name in ("west", "north"))
    Federation.objects.create(name="all").pools.set([Pool.objects.get(name="gpu"), west, north])
    form = Form.open(client_of(team.member), "?pool=gpu")
    assert "Or in one of these pools" in form.text and "Split it" not in form.text
    size = {"tasks.0.instances": "4", "tasks.0.flavor": "*", "tasks.0.resources__accelerators": "8"}
    form = form.press("reshape", FILLED | size | {"tasks.0.other_pools": ["north", "west"]})
    form = form.change("split", "on")
    Pool.objects.update(reachable=True)
    assert "start now, split over gpu, north, west" in form.post("advise").text
    moved = form.change("tasks.0.pool", "west")
    assert moved.values.getlist("tasks.0.other_pools") == ["north"]
    review = form.press("review")
    assert review.errors == {} and "gpu / north / west" in review.text
    form.post("submit")
    job = Job.objects.get()
    assert (job.named_pools, job.spec["split"], job.spec["federation"]) == (
        ["gpu", "north", "west"],
        True,
        "all",
    )


def test_a_template_that_names_only_a_federation_gets_its_pools(team):
    west = make_pool("west", [team.workspace], [make_node("w1")])
    Federation.objects.create(name="all").pools.set([Pool.objects.get(name="gpu"), west])
    spec = {"name": "j", "kind": "single", "federation": "all", "tasks": [{"image": "a", "command": "true"}]}
    template = JobTemplate.objects.create(name="t", workspace=team.workspace, owner=team.member, spec=spec)
    Form.open(client_of(team.member), f"?template={template.pk}").post("submit")
    assert Job.objects.get().named_pools == ["gpu", "west"]
