"""Clones, imports, templates and examples all pass through the form, which may lose nothing."""

import pytest
from django.core.exceptions import ValidationError
from django.test import RequestFactory
from django.utils import translation
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.planning.spec import JobSpec, Mount, RoleSettings, Task, parse
from jobs.web.pages.wording import describe_duration
from jobs.web.wizard.draft import Draft
from jobs.web.wizard.fields import Duration
from jobs.web.wizard.starts import Start
from jobs.web.wizard.views import open_wizard
from tests.jobs.web.form import Form

ROLE = {"instances": 0, "resources": {"cpu": "500m"}, "command": "sleep 1\necho done"}
MOUNT = {"storage": "data", "sub_path": "图 片", "path": "/mnt/data", "read_only": True}
TASK = {
    "pool": "gpu",
    "other_pools": ["second", "a-third"],
    "instances": 3,
    "resources": {"cpu": "2", "memory": "1Gi", "accelerators": 2, "ephemeral_storage": "10Gi"},
    "image": "train:1",
    "pull_policy": "Always",
    "command": "torchrun \\\n  train.py '<&>'",
    "run_as_user": 0,
    "run_as_group": 0,
    "groups": [2000, 2001],
    "env": {"OWN": "1"},
    "roles": {"worker": ROLE, "master": {"flavor": "small"}},
    "code": {"source": "git", "address": "https://git.example/a.git", "ref": "v1", "token": "mine"},
    "mounts": [MOUNT, {"storage": "data", "path": "/again"}],
    "output": {"storage": "data", "path": "runs"},
    "log_path": "obs://logs/run/",
}
OTHER_CODE = [
    {"source": "bucket", "address": "s3://code/a b/"},
    {"source": "volume", "storage": "data", "path": "src"},
    {"source": "upload", "upload": "abc123"},
    {"source": "example", "example": "ddp"},
]
EVERYTHING = {
    "name": "图像分类 v2",
    "description": "Two\nlines",
    "kind": "pytorch",
    "workspace": "default",
    "federation": "east-west",
    "env": {"EMPTY": "", "SPACED": " a ", "LINES": "\n{\n}\n"},
    "secret_env": {"TYPED": "swordfish", "ASKED": None},
    "tasks": [
        TASK,
        {"pool": "unsized", "command": "true", "resources": {}},
        *({"pool": code["source"], "command": "true", "flavor": "f", "code": code} for code in OTHER_CODE),
    ],
    "priority": -5,
    "preemptible": True,
    "port": 2222,
    "ports": {"dashboard": 8265, "my-demo": 7860},
    "idle_seconds": 7200,
    "success_policy": "any",
    "one_per_node": True,
    "min_instances": 2,
    "replacements": 0,
    "slots": 4,
    "launcher_slots": 0,
    "stop_grace_seconds": 61,
    "start_deadline_seconds": 90_061,
    "time_limit_seconds": 86_400,
    "retention": {"when": "always", "seconds": 90},
    "retries": {"limit": 3, "on_user_error": True, "backoff_seconds": 0},
    "silence": {"seconds": 600, "restart": True},
    "node_test": True,
    "continues": "abcdefghij",
    "curves": ["reward", "grad norm"],
    "labels": {"baseline": "", "数据": "v2; a=b"},
    "parameters": {"LR": 1e-05, "EPOCHS": 3, "VERSION": "1.10", "NOTE": "a # b", "EMPTY_ONE": ""},
    "after": ["abcdefghij", "bcdefghijk:failed"],
}
SPLIT = EVERYTHING | {"split": True, "tasks": [TASK]}


def test_the_sample_has_every_field_so_that_a_new_one_needs_an_input():
    assert {*SPLIT, "min_available"} == set(JobSpec.model_fields)  # That one has no effect.
    assert {*TASK, "flavor"} == set(Task.model_fields)
    assert {*ROLE, "flavor"} == set(RoleSettings.model_fields)
    assert set(MOUNT) == set(Mount.model_fields)


@pytest.mark.parametrize(
    "spec",
    [EVERYTHING, SPLIT, EVERYTHING | {"federation": "", "tasks": [TASK], "retention": {}, "retries": {}}],
)
def test_a_spec_comes_back_from_the_page_as_it_went_in(team, spec):
    request = RequestFactory().get("/")
    request.user = team.member
    form = Form(None, open_wizard(request, Start(spec)))
    posted = RequestFactory().post("/", dict(form.values.lists())).POST.copy()
    draft = Draft(team.member, posted)
    assert parse(draft.spec()) == parse(spec)
    assert draft.errors == []


@settings(derandomize=True, max_examples=50)
@given(st.integers(0, 10**8))
def test_a_duration_reads_back_as_it_was_written(seconds):
    assert Duration().clean(Duration().to_input(seconds)) == seconds
    with translation.override("zh-hans"):
        assert Duration().clean(describe_duration(seconds)) == seconds


@pytest.mark.parametrize("text", ["90", "1h 30", "-5m", "1,5h", "5ms", "h"])
def test_a_doubtful_duration_is_refused(text):
    with pytest.raises(ValidationError, match="unit"):
        Duration().clean(text)
