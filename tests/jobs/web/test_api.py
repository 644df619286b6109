import pytest
import yaml
from django.db import connection
from django.test.utils import CaptureQueriesContext
from drf_spectacular.generators import SchemaGenerator

from jobs.models import Job, JobTemplate
from tests.factories import api_client
from tests.jobs.web.conftest import gpu_spec, submit

JOBS = "/api/v1/jobs/"
TEMPLATES = "/api/v1/templates/"


def test_a_submitted_job_can_be_read_listed_stopped_and_deleted(team):
    api = api_client(team.member)
    created = api.post(JOBS, gpu_spec({"instances": 2, "flavor": "whole"}, name="图像分类 v2"))
    job = created.json()
    assert created.status_code == 201
    assert (job["name"], job["state"], job["pools"], job["cards"]) == ("图像分类 v2", "queued", ["gpu"], 16)
    assert job["reason"].endswith(".")
    assert job["spec"]["tasks"][0]["run_as_user"] == 1000
    assert api.get(f"{JOBS}{job['id']}/").json() | {"warnings": job["warnings"]} == job
    assert [each["id"] for each in api.get(JOBS).json()["results"]] == [job["id"]]
    assert [each["number"] for each in api.get(f"{JOBS}{job['id']}/attempts/").json()["results"]] == [1]
    assert api.get(f"{JOBS}{job['id']}/instances/?attempt=2").status_code == 404

    assert api.post(f"{JOBS}{job['id']}/stop/").status_code == 200
    messages = [each["message"] for each in api.get(f"{JOBS}{job['id']}/events/").json()["results"]]
    assert messages == ["Submitted by member.", "member asked to stop the job."]
    assert api.delete(f"{JOBS}{job['id']}/").status_code == 204
    assert api.get(f"{JOBS}{job['id']}/").status_code == 404


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (gpu_spec({"image": ""}), "tasks.0.image"),
        (gpu_spec({"instances": "two"}), "tasks.0.instances"),
        (gpu_spec(kind="caffe"), "kind"),
        (["not a mapping"], ""),
    ],
)
def test_submitting_and_checking_give_the_same_errors_by_field(team, body, field):
    api = api_client(team.member)
    refused, checked = api.post(JOBS, body), api.post(f"{JOBS}check/", body)
    assert (refused.status_code, checked.status_code) == (400, 200)
    assert refused.json()["errors"] == checked.json()["errors"]
    assert [each["field"] for each in refused.json()["errors"]] == [field]
    assert not Job.objects.exists()


def test_a_check_previews_manifests_and_creates_nothing(team):
    spec = gpu_spec({"instances": 2, "command": "torchrun --nnodes 4 train.py"})
    report = api_client(team.member).post(f"{JOBS}check/", spec).json()
    assert report["errors"] == []
    assert "tasks.0.command" in [each["field"] for each in report["warnings"]]
    assert [each["kind"] for each in report["manifests"]].count("Pod") == 2
    assert not Job.objects.exists()


def test_a_submission_carries_the_warnings_of_its_check(team):
    api, spec = api_client(team.member), gpu_spec({"instances": 2, "command": "torchrun --nnodes 4 train.py"})
    warnings = api.post(JOBS, spec).json()["warnings"]
    assert warnings == api.post(f"{JOBS}check/", spec).json()["warnings"]
    assert "tasks.0.command" in [each["field"] for each in warnings]


def test_an_idempotency_key_makes_one_job_for_each_user(team):
    def post(user):
        return api_client(user).post(JOBS, gpu_spec(), headers={"Idempotency-Key": "night-7"}).json()["id"]

    assert post(team.member) == post(team.member) != post(team.teammate)
    assert Job.objects.count() == 2


def test_no_reply_holds_a_secret(team):
    api, spec = api_client(team.member), gpu_spec(secret_env={"HF_TOKEN": "hf_swordfish"})
    created = api.post(JOBS, spec)
    job = f"{JOBS}{created.json()['id']}/"
    replies = [
        created,
        api.post(f"{JOBS}check/", spec),
        api.post(TEMPLATES, {"job": created.json()["id"], "name": "t"}),
        *(api.get(url) for url in (JOBS, job, f"{job}spec/", f"{job}manifests/", TEMPLATES)),
    ]
    for reply in replies:
        assert "HF_TOKEN" in reply.text
        assert "swordfish" not in reply.text
    assert Job.objects.get().secrets == {"HF_TOKEN": "hf_swordfish"}


def test_the_list_filters_and_pages_with_a_constant_number_of_queries(team):
    def names(query):
        return [each["name"] for each in api.get(JOBS + query).json()["results"]]

    def queries():
        with CaptureQueriesContext(connection) as captured:
            api.get(JOBS)
        return len(captured)

    api = api_client(team.admin)
    first = submit(team.member, name="Llama 100%")
    assert names("") == ["Llama 100%"]
    with_one = queries()
    submit(team.teammate, name="bert", kind="single")
    submit(team.admin, {"pool": "local", "command": "true"}, name="tiny")
    Job.objects.filter(pk=first.pk).update(state="failed")
    assert queries() == with_one

    assert names("?state=%20Failed") == names("?name=0%25") == names(f"?name={first.id}") == ["Llama 100%"]
    assert names("?state=active") == ["tiny", "bert"]
    assert names("?kind=single") == names("?owner=TEAMMATE") == ["bert"]
    assert names("?pool=local&workspace=default") == ["tiny"]
    assert api.get(f"{JOBS}?state=done").json()["errors"][0]["field"] == "state"
    page = api.get(f"{JOBS}?limit=2").json()
    assert [each["name"] for each in api.get(page["next"]).json()["results"]] == ["Llama 100%"]


def test_only_an_admin_changes_a_priority(team):
    url = f"{JOBS}{submit(team.member).id}/priority/"
    assert api_client(team.member).post(url, {"priority": 5}).status_code == 403
    assert api_client(team.admin).post(url, {"priority": "high"}).json()["errors"][0]["field"] == "priority"
    assert api_client(team.admin).post(url, {"priority": 5}).json()["priority"] == 5


def test_an_exported_spec_submits_as_the_same_job(team):
    api = api_client(team.member)
    env = {"A": "no", "B": "1e3", "C": "y", "D": " two\nlines ", "E": "007"}
    job = submit(team.member, {"command": "echo 你好 \\\n  'a: b'"}, name='a "b"/c', env=env)
    download = api.get(f"{JOBS}{job.id}/spec/")
    assert download["Content-Disposition"] == 'attachment; filename="a-bc.spec.yaml"'
    assert ": '1e3'" in download.text
    assert api.post(JOBS, yaml.safe_load(download.text)).json()["spec"] == job.spec


def test_a_local_job_has_no_manifests_to_export(team):
    job = submit(team.admin, {"pool": "local", "command": "true"})
    reply = api_client(team.admin).get(f"{JOBS}{job.id}/manifests/")
    assert (reply.status_code, "local pool" in reply.text) == (400, True)


def test_a_template_is_replaced_or_deleted_only_by_its_owner_or_an_admin(team):
    body = {"job": submit(team.member).id, "name": "Base"}
    member, teammate = api_client(team.member), api_client(team.teammate)
    url = f"{TEMPLATES}{member.post(TEMPLATES, body).json()['id']}/"
    assert member.post(TEMPLATES, body | {"name": "base"}).status_code == 400
    assert member.post(TEMPLATES, body | {"replace": True, "description": "New"}).status_code == 201
    assert teammate.post(TEMPLATES, body | {"replace": True}).status_code == 400
    assert api_client(team.viewer).post(TEMPLATES, body | {"name": "Mine"}).status_code == 403
    assert api_client(team.outsider).post(TEMPLATES, body | {"name": "Mine"}).status_code == 400
    assert teammate.get(url).json()["description"] == "New"
    assert (api_client(team.outsider).delete(url).status_code, teammate.delete(url).status_code) == (404, 403)
    assert api_client(team.admin).delete(url).status_code == 204
    assert not JobTemplate.objects.exists()


def test_the_schema_describes_the_spec_and_the_filters(db):
    schema = SchemaGenerator().get_schema(public=True)
    jobs = schema["paths"][JOBS]
    name = jobs["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
    assert set(schema["components"]["schemas"][name]["required"]) == {"name", "kind", "tasks"}
    assert {"state", "kind", "pool", "owner", "name"} <= {each["name"] for each in jobs["get"]["parameters"]}
    assert [each["name"] for each in jobs["post"]["parameters"]] == ["Idempotency-Key", "secrets_from"]
