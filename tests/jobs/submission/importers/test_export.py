import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jobs.models import Job
from jobs.planning.spec import parse
from jobs.submission.importers import export_manifests, export_spec
from jobs.submission.resolve import resolve
from tests.jobs.submission.importers.files import task, unmentioned

SPEC = {
    "name": "图像分类: v2",
    "kind": "pytorch",
    "workspace": "default",
    "env": {"LR": "1e-4", "ANSWER": "n", "EMPTY": "", "NOTE": "a$$b"},
    "secret_env": {"HF_TOKEN": None},
    "retries": {"limit": 2},
    "retention": {"when": "always"},
    "tasks": [
        {
            "pool": "nvidia",
            "instances": 2,
            "image": "train:1",
            "command": "#!/bin/bash\n#SBATCH -N 2\n\n  torchrun a.py",
            "resources": {"accelerators": 8},
            "roles": {"master": {"resources": {}}},
            "mounts": [{"storage": "disk", "path": "/data"}],
            "run_as_user": 0,
        }
    ],
}


@pytest.fixture
def job(member):
    workspace, spec = member.workspaces.get(), parse(SPEC)
    fields = {
        "workspace": workspace,
        "owner": member,
        "spec": spec.stored(),
        "secrets": {"HF_TOKEN": "hunter2"},
    }
    job = Job.objects.create(id="abcdefghij", **fields)
    job.attempts.create(number=1, resolved=resolve(spec, workspace, job.id).model_dump(mode="json"))
    return job


@pytest.mark.parametrize("export", [export_spec, export_manifests])
def test_export_then_import_gives_the_same_job_and_no_secret(imported, job, export):
    text = export(job)
    result = imported(text.replace("\n", "\r\n"))
    assert (result.spec, result.notes) == (SPEC, [])
    assert "hunter2" not in text


def test_edits_to_exported_manifests_are_not_lost_silently(imported, job):
    text = export_manifests(job)
    assert imported(text.replace("(hidden)", "filled-in")).notes == []
    assert not unmentioned(
        imported(text.replace("restartPolicy: Never", "restartPolicy: Always")), "edited after"
    )


def test_exported_objects_do_not_collide_with_the_job_and_keep_text_as_text(job):
    text = export_manifests(job)
    assert [each["kind"] for each in yaml.safe_load_all(text)].count("Pod") == 2
    assert job.id not in text
    assert "value: '1e-4'" in text and "value: 'n'" in text


def test_a_spec_moves_to_the_chosen_pool_and_keeps_its_secret_values(imported):
    result = imported(SPEC | {"secret_env": {"HF_TOKEN": "typed"}}, pool="ascend")
    assert (task(result)["pool"], result.spec["secret_env"]) == ("ascend", {"HF_TOKEN": "typed"})
    assert result.notes == ["pool was changed from nvidia to ascend."]


PIECES = [*" \t\n'\"#:-|\\\xa0\u2028\x85\x1b图", "```", "{{x}}", "null", "0x1", "---", "#SBATCH ", "\ufeff"]


@settings(derandomize=True, max_examples=100, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_survives_the_round_trip(imported, text):
    spec = parse(SPEC | {"env": {"VALUE": f"{text}".lstrip("\ufeff")}, "description": f"a{text}z"}).stored()
    assert imported(export_spec(Job(spec=spec))).spec == spec
