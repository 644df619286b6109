import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.planning.findings import Invalid
from jobs.planning.spec import parse
from pools.sizes import SMALLEST_AMOUNT, format_bytes, format_cpu, parse_bytes, parse_cpu
from tests.jobs.planning.plans import task


def spec(only_task=None, **fields):
    return {"name": "run", "kind": "pytorch", "tasks": [task(**only_task or {})]} | fields


def findings(data):
    with pytest.raises(Invalid) as raised:
        parse(data)
    return {each.field: each.message for each in raised.value.findings}


def test_input_as_people_type_it_equals_clean_input():
    clean = spec(
        {"command": "a \\\n b", "instances": 2, "resources": {"cpu": "500m", "memory": "16Gi"}},
        env={"N": "1", "ON": "true"},
    )
    typed = spec(
        {
            "pool": " GPU ",
            "image": " train:1\n",
            "command": "\ufeffa \\\r\n b\r\n",
            "instances": "2",
            "resources": {"cpu": 0.5, "memory": "16 gib"},
            "code": None,
        },
        name=" run ",
        kind="PyTorch",
        env={" N ": 1, "ON": True},
    )
    assert parse(typed) == parse(clean)


@pytest.mark.parametrize(
    ("data", "field", "words"),
    [
        (spec(name=" "), "name", "required"),
        (spec(name="a\nb"), "name", "one line"),
        (spec(name="x" * 201), "name", "200"),
        (spec(description="a\0"), "description", "NUL"),
        (spec(env={"A": "\ud800"}), "env.A", "broken"),
        (spec(env={"1A": "x"}), "env.1A", "digit"),
        (spec(env={"TRAINSHED_GATED": ""}), "env.TRAINSHED_GATED", "reserved"),
        (spec(tasks=[]), "tasks", "required"),
        (spec(replicas=2), "replicas", "no such field"),
        (spec({"instances": 0}), "tasks.0.instances", "1 or more"),
        (spec({"instances": 10**9}), "tasks.0.instances", "4096"),
        (spec({"run_as_user": True}), "tasks.0.run_as_user", "whole number"),
        (spec({"command": "图" * 30_000}), "tasks.0.command", "64 KiB"),
        (spec({"image": "https://host/a"}), "tasks.0.image", "https://"),
        (spec({"resources": {"memory": 16}}), "tasks.0.resources.memory", "Add a unit"),
        (spec({"resources": {"cpu": "1e999"}}), "tasks.0.resources.cpu", "millicores"),
        (spec({"resources": {"cpu": 1}, "flavor": "big"}), "tasks.0", "not both"),
        (
            spec({"mounts": [{"storage": "s", "path": "/a", "sub_path": "a/../.."}]}),
            "tasks.0.mounts.0.sub_path",
            "..",
        ),
        (spec({"mounts": [{"storage": "s", "path": "data"}]}), "tasks.0.mounts.0.path", "absolute"),
        ([], "", "mapping"),
    ],
)
def test_bad_input_is_named_by_field(data, field, words):
    assert words in findings(data)[field]


def test_the_stored_spec_parses_back_and_holds_no_secret():
    given_spec = parse(
        spec({"roles": {"worker": {"instances": 0}}}, secret_env={"HF_TOKEN": "hf_123"}, retention={})
    )
    stored = given_spec.stored()
    assert stored["secret_env"] == {"HF_TOKEN": None}
    assert parse(stored) == given_spec.without_secrets()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 10**9), st.integers(SMALLEST_AMOUNT, 10**15))
def test_quantities_survive_writing_and_reading(millicores, amount):
    assert parse_cpu(format_cpu(millicores)) == millicores
    assert parse_bytes(format_bytes(amount)) == amount


@pytest.mark.parametrize("text", ["500G", "1000Gi", "512Mi"])
def test_an_amount_keeps_its_unit(text):
    assert format_bytes(parse_bytes(text)) == text
