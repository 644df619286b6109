"""Grants that name a namespace, on the API server in memory."""

import pytest
import yaml
from django.core.exceptions import ValidationError
from django.core.management import CommandError, call_command

from accounts.models import AuditEntry
from jobs.admission.waiting import explain
from jobs.lifecycle import orphans
from jobs.lifecycle.drivers.target import find_target
from jobs.models.work_queue import enqueue
from jobs.submission import actions, preflight
from jobs.watcher.collector.queries import namespaces_of
from jobs.watcher.main import _keys_to_follow
from jobs.watcher.sampler.queries import load
from pools import changes, checkup, fencing
from pools.kube import KubeClient
from pools.models import Pool
from pools.monitor import record_health
from pools.namespaces import records
from tests.factories import api_client, make_admin
from tests.harness.simulation import task
from tests.jobs.lifecycle.test_copies import then_restored
from tests.pools.factories import kubeconfig, make_pool

CARDS = "nvidia.com/gpu"


def namespaces(sim, job):
    return {namespace for _plural, namespace, _name in sim.leftovers(job)}


def watched():
    return {key.namespace for key in _keys_to_follow()} - {""}


def running(sim, *tasks, **fields):
    job = sim.submit(*tasks, **fields)
    sim.run()
    assert sim.state(job) == "running"
    return job


def test_each_team_runs_in_its_namespace_and_leaves_nothing(sim, gpu, grant, speech):
    assert grant(namespace=" Vision ").json()["namespace"] == "vision"
    Pool.objects.update(tools_image="tools:1")
    ours = running(sim, task(instances=2), kind="mpi", secret_env={"KEY": "a-secret-value"})
    theirs = running(sim, user=speech.user)
    assert (namespaces(sim, ours), namespaces(sim, theirs)) == ({"vision"}, {"default"})
    kinds = {plural for plural, _namespace, _name in sim.leftovers(ours)}
    assert kinds >= {"pods", "services", "secrets", "networkpolicies", "roles", "rolebindings"}
    assert sim.server.all("rolebindings")[0]["subjects"][0]["namespace"] == "vision"
    actions.stop(sim.user, ours)
    sim.run(10)
    assert (sim.state(ours), sim.leftovers(ours), sim.state(theirs)) == ("stopped", [], "running")


def test_the_audit_log_has_the_change(sim, grant):
    grant(namespace="vision", folder="teams/vision")
    recorded = str(AuditEntry.objects.get(action="grant.update").changes)
    assert "'namespace'" in recorded and "teams/vision" in recorded


@pytest.mark.parametrize("withdrawn", [False, True], ids=["changed", "withdrawn"])
def test_a_running_job_stays_in_its_namespace_and_is_cleaned_up_there(sim, gpu, grant, withdrawn):
    grant(namespace="old")
    job = running(sim, task(instances=2))
    gpu.grants.get().delete() if withdrawn else grant(namespace="new")
    orphans.remove(gpu)
    sim.run(10)
    assert (sim.state(job), namespaces(sim, job)) == ("running", {"old"})
    assert "old" in watched()
    [sampled] = load([job.latest_attempt.pk]).values()
    assert find_target(job, 0).namespace == sampled.sources[0].namespace == "old"
    assert namespaces_of(job.pk, 1) == {"gpu": "old"}

    for pod in sim.pods(job):
        sim.server.exit(pod, 0)
    sim.run(10)
    orphans.remove(gpu)
    assert sim.state(job) == "succeeded" and "old" not in watched()
    assert [key for key in sim.server.objects if key[1] == "old"] == []


def test_a_waiting_job_takes_the_new_namespace(sim, grant):
    grant(namespace="old")
    holder, waiting = running(sim, task(instances=2, cards=8)), sim.submit(task(cards=8))
    sim.run()
    grant(namespace="new")
    actions.stop(sim.user, holder)
    sim.run(10)
    assert (sim.state(waiting), namespaces(sim, waiting)) == ("running", {"new"})


@pytest.mark.parametrize(
    ("break_it", "said"),
    [
        (lambda server: server.locked.add("vision"), "has no rights in the namespace vision"),
        (lambda server: server.delete_namespace("vision"), "The namespace vision does not exist."),
        (lambda server: server.forbidden.add(("create", "services")), "vision: services (create)"),
    ],
    ids=["no role", "missing", "one right"],
)
def test_an_unusable_namespace_is_refused_with_the_way_to_mend_it(sim, gpu, grant, break_it, said):
    break_it(sim.server)
    reply = grant(namespace="vision")
    assert reply.status_code == 400
    assert said in reply.text and "/pools/-/rbac/?pool=gpu&namespace=vision" in reply.text
    assert gpu.grants.get().namespace == "" and watched() == set()


def test_other_settings_can_change_while_the_cluster_is_down(sim, grant):
    grant(namespace="vision")
    sim.server.down = True
    assert "cannot be checked now" in grant(namespace="other").text
    assert [grant(**fields).status_code for fields in ({"weight": 2}, {"namespace": ""})] == [200, 200]


def test_the_manifest_gives_its_rights_to_the_account_that_the_pool_uses(sim, gpu, client):
    client.force_login(make_admin())
    text = client.get("/pools/-/rbac/", {"pool": "gpu", "namespace": " Vision", "download": ""}).text
    objects = {each["kind"]: each for each in yaml.safe_load_all(text)}
    assert objects["Role"]["metadata"] == {"name": "trainshed:gpu", "namespace": "vision"}
    account = {"kind": "ServiceAccount", "name": "runner", "namespace": "console"}
    assert objects["RoleBinding"]["subjects"] == objects["ClusterRoleBinding"]["subjects"] == [account]
    assert [rule["resourceNames"] for rule in objects["ClusterRole"]["rules"]] == [["vision"]]
    sim.server.down = True
    assert "did not say which account" in client.get("/pools/-/rbac/", {"pool": "gpu"}).text


@pytest.mark.parametrize("instances", [1, 9], ids=["read by name", "listed"])
def test_lost_rights_hold_up_only_that_team_and_its_jobs_say_why(sim, gpu, grant, speech, instances):
    grant(namespace="vision")
    job = running(sim, task(instances=instances))
    sim.server.locked.add("vision")
    assert records.refresh(gpu, "vision") and not records.refresh(gpu, "vision")
    report = preflight.check(sim.user, {"name": "job", "kind": "pytorch", "tasks": [task()]})
    assert not report.errors and any("no rights in the namespace" in each.message for each in report.warnings)
    waiting, theirs = sim.submit(), sim.submit(user=speech.user)
    enqueue(job.pk)  # As the watcher does when the namespace's health changes.
    sim.run(900, every=300)
    assert [sim.state(each) for each in (job, waiting, theirs)] == ["running", "queued", "running"]
    for sentence in (sim.reason(job), explain(waiting).sentence):
        assert "has no rights in the namespace vision" in sentence

    sim.server.locked.clear()
    assert records.refresh(gpu, "vision")
    sim.run(20)
    assert sim.reason(job) == sim.reason(waiting) == "Every instance is running."


def test_a_job_whose_namespace_is_deleted_ends_and_its_retry_waits(sim, gpu, grant):
    grant(namespace="vision")
    job = running(sim, task(cards=8), retries={"limit": 1, "backoff_seconds": 0})
    sim.server.delete_namespace("vision")
    records.refresh(gpu, "vision")
    sim.run(30)
    assert (sim.state(job), job.attempt_number) == ("queued", 2)
    assert "The namespace vision does not exist." in explain(job).sentence
    assert not gpu.allocations.filter(released_at=None).exists()


def test_a_running_job_is_not_given_up_for_lost_rights_until_it_is_stopped(sim, gpu, grant):
    grant(namespace="old")
    job = running(sim, retries={"limit": 1, "backoff_seconds": 0})
    grant(namespace="new")
    sim.server.locked.add("old")
    sim.run(900, every=300)
    assert (sim.state(job), job.attempt_number) == ("running", 1)
    actions.stop(sim.user, job)
    sim.run(180, every=30)
    orphans.remove(gpu)
    assert (job.attempts.get().phase, watched()) == ("released", {"new"})


def test_a_full_quota_is_asked_in_the_teams_namespace(sim, grant, speech):
    grant(namespace="vision")
    sim.server.quota = {CARDS: 4}
    holder, waiting = running(sim, task(cards=4)), sim.submit(task(cards=4))
    sim.run(120, every=10)
    assert (sim.state(waiting), waiting.attempt_number) == ("queued", 2)
    sim.server.exit(sim.pods(holder)[0], 0)
    sim.run(20)
    assert sim.state(waiting) == "running"


def test_default_limits_are_those_of_the_teams_namespace(sim, gpu, grant, speech):
    def limit_range(pod):
        pod["spec"]["containers"][0].setdefault("resources", {"limits": {"memory": "3Gi"}})

    sim.server.admit_pod = limit_range
    grant(namespace="vision")
    pods = [sim.pods(running(sim, user=user))[0] for user in (sim.user, speech.user)]
    assert [pod["spec"]["containers"][0]["resources"]["limits"]["memory"] for pod in pods] == ["3Gi", "16Gi"]


def test_pull_secrets_follow_the_pools_but_a_teams_own_is_left_alone(sim, gpu, grant, admin):
    def add(name, namespace, login, kind="kubernetes.io/dockerconfigjson"):
        secret = {"metadata": {"name": name}, "type": kind, "data": {".dockerconfigjson": login}}
        sim.server.add("secrets", secret, namespace)

    def logins():
        found = sim.server.all("secrets", namespace="vision")
        return {each["metadata"]["name"]: each["data"][".dockerconfigjson"] for each in found}

    add("hub", "default", "first")
    add("own", "default", "pool's")
    add("own", "vision", "team's")
    add("token", "default", "the account's", "kubernetes.io/service-account-token")
    Pool.objects.update(pull_secrets=["hub", "own", "token"])
    grant(namespace="vision")
    assert logins() == {"hub": "first", "own": "team's"}
    add("hub", "default", "second")
    records.refresh(Pool.objects.get(name="gpu"), "vision")
    assert logins() == {"hub": "second", "own": "team's"}
    for name in ("hub", "own"):
        admin.delete(f"/api/v1/pools/gpu/pull-secrets/{name}/")
    assert logins() == {"own": "team's"}


def test_claims_are_looked_for_in_the_teams_namespace(sim, gpu, grant, monkeypatch):
    monkeypatch.setattr("jobs.checkup.run_trial.delay", lambda *_arguments: None)
    gpu.storage.create(name="data", type="pvc", claim="nas").workspaces.add(sim.workspace)
    sim.server.add("persistentvolumeclaims", {"metadata": {"name": "nas"}}, "default")
    grant(namespace="vision")
    spec = {"name": "job", "kind": "pytorch", "tasks": [task(output={"storage": "data"})]}
    assert "is not in namespace vision" in preflight.check(sim.user, spec).errors[0].message
    found = {each.topic: each for each in checkup.run(Pool.objects.get(name="gpu"))}
    assert found["Storage data (vision)"].message == "There is no claim “nas” in the namespace vision."
    assert found["Namespace vision"].result == found["Pods (vision)"].result == "ok"


def test_orphans_and_finalizers_go_in_every_namespace_that_answers(sim, gpu, grant, speech):
    grant(namespace="vision")
    grant("speech", namespace="speech")
    crashed, live, theirs = running(sim), running(sim), running(sim, user=speech.user)
    crashed.attempts.update(phase="released")
    sim.server.locked.add("speech")
    orphans.remove(gpu)
    sim.server.run_kubelets()
    assert sim.leftovers(crashed) == []
    with pytest.raises(CommandError, match="forbidden"):
        call_command("remove_finalizers")
    assert [bool(sim.pods(job)[0]["metadata"]["finalizers"]) for job in (live, theirs)] == [False, True]


def test_a_restored_console_spares_a_teams_newer_jobs_until_it_takes_over(sim, gpu, grant, admin):
    grant(namespace="vision")
    with then_restored():
        newer = running(sim)
    orphans.remove(gpu)
    with pytest.raises(fencing.Superseded) as raised:
        fencing.verify(KubeClient(gpu))
    record_health(Pool.objects.get(name="gpu"), raised.value)
    url = "/api/v1/pools/gpu/take-over/"
    assert admin.get(url).json() == {"instances": [sim.pods(newer)[0]["metadata"]["name"]]}
    admin.post(url)
    running(sim)
    assert sim.leftovers(newer) == []


def test_a_restored_console_that_knows_the_namespace_as_another_pools_spares_them_too(sim, gpu, grant):
    former = sim.add_pool("former", namespace="vision")
    running(sim, task("former"))
    with then_restored():
        grant(namespace="vision")
        newer = running(sim)
    orphans.remove(former)
    assert "deletionTimestamp" not in sim.pods(newer)[0]["metadata"]


def test_a_newer_token_in_a_teams_namespace_calls_for_taking_over(sim, gpu, grant):
    fencing.yield_to_unknown(KubeClient(gpu, namespace="vision"))
    grant(namespace="vision")
    with pytest.raises(fencing.Superseded):
        records.verify_fences(gpu)
    orphans.take_over(None, gpu)
    records.verify_fences(gpu)
    running(sim)


def test_new_credentials_need_rights_only_where_jobs_run(sim, gpu, grant, speech):
    def renew(spaces):
        pool = Pool.objects.get(name="gpu")
        pool.kubeconfig = kubeconfig("https://a.invalid") + " " * spaces
        changes.save(make_admin(f"admin-{spaces}"), pool)

    grant(namespace="vision")
    grant("speech", namespace="speech")
    running(sim)
    sim.server.locked = {"speech"}
    renew(1)
    sim.server.locked = {"vision"}
    with pytest.raises(ValidationError, match="Jobs run in namespace vision"):
        renew(2)


def test_a_deleted_pool_leaves_nothing_in_a_teams_namespace(
    sim, gpu, grant, admin, django_capture_on_commit_callbacks
):
    grant(namespace="vision")
    actions.stop(sim.user, running(sim))
    sim.run(10)
    with django_capture_on_commit_callbacks(execute=True):
        assert admin.delete("/api/v1/pools/gpu/").status_code == 204
    assert [key for key in sim.server.objects if key[0] != "nodes"] == []


def test_only_a_site_admin_sets_these_and_not_for_this_machine(sim, gpu, admin):
    fields = {"namespace": "vision", "folder": "vision"}
    assert api_client(sim.user).patch("/api/v1/pools/gpu/grants/default/", fields).status_code == 403
    make_pool("local", [sim.workspace], driver="local")
    reply = admin.patch("/api/v1/pools/local/grants/default/", fields, format="json")
    assert reply.status_code == 400 and reply.text.count("does not apply to the pool of this machine") >= 2
