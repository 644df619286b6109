"""One of everything, all of it one team's, and every route with the arguments that lead to it.

Every object is named NAME or numbered NUMBER, so a new route needs a line here only for a new kind of object.
"""

import re
from dataclasses import dataclass

from django.urls import URLResolver
from django.utils import timezone

from accounts import audit
from accounts.models import Role, Token
from jobs.lifecycle.nodes.faults import record_fault
from jobs.models import Channel, Job, JobTemplate, NodeFault, Sweep, Why, because
from jobs.models.files import GitToken, Upload
from jobs.planning.spec import parse
from jobs.planning.spec.sweep import SweepSettings
from jobs.stacks.report import save_report
from jobs.submission.resolve import resolve
from pools.models import Federation, Profile
from tests.factories import make_user, make_workspace
from tests.jobs.logs.helpers import put, writer_of
from tests.jobs.stacks.captures import capture, process
from tests.pools.factories import kubeconfig, make_node, make_pool

NAME, NUMBER, JOB_ID = "canary", 7001, "canaryjob1"
SWEEP_ID = "canaryswp1"
PRIVATE = "confidential"  # In everything that only the team may read.
SECRET = "hunter2"  # In everything that nobody may read.
ARGUMENTS = {"job_id": JOB_ID, "sweep_id": SWEEP_ID, "rank": 0, "attempt": 1, "port": 8080}
SPEC = {
    "name": PRIVATE,
    "kind": "single",
    "workspace": NAME,
    "secret_env": {"OWN": SECRET},
    "ports": {NAME: 8080},
    "tasks": [
        {"pool": NAME, "image": f"{PRIVATE}:1", "command": f"echo {PRIVATE}", "output": {"storage": "disk"}}
    ],
}


def build(server):
    """Returns the team's workspace. `server` is a host and port that refuse connections."""
    defaults = {"description": PRIVATE, "env": {"PROXY": PRIVATE}, "secret_env": {"SHARED": SECRET}}
    workspace = make_workspace(NAME, **defaults)
    owner = make_user(NAME, workspace, pk=NUMBER, full_name=PRIVATE)
    Token.objects.create(pk=NUMBER, user=owner, name=PRIVATE, digest=SECRET)
    audit.record(owner, "job.submit", PRIVATE, workspace)
    GitToken.objects.create(pk=NUMBER, owner=owner, name=PRIVATE, server=f"https://{server}", secret=SECRET)
    Upload.objects.create(
        pk=NUMBER, workspace=workspace, name=PRIVATE, size=1, file_count=1, wanted_at=timezone.now()
    )
    Channel.objects.create(pk=NUMBER, name="room", url=f"json://{server}/{SECRET}")

    Profile.objects.create(name=NAME, description=PRIVATE, data=Profile.objects.get(name="nvidia").data)
    credentials = kubeconfig(f"https://{server}", {"token": SECRET})
    pool = make_pool(
        NAME, [workspace], [make_node(PRIVATE)], NAME, kubeconfig=credentials, pull_secrets=[NAME], **defaults
    )
    pool.flavors.create(name=NAME, cpu=1000)
    bucket = {"bucket": PRIVATE, "endpoint": f"http://{server}", "access_key": SECRET, "secret_key": SECRET}
    pool.storage.create(name=NAME, type="bucket", **bucket).workspaces.add(workspace)
    pool.storage.create(name="disk", type="host", path=f"/{PRIVATE}").workspaces.add(workspace)
    probe = {
        "id": "1",
        "started_at": "2030-01-01T00:00Z",
        "finished_at": "2030-01-01T00:01Z",
        "network": "pod",
        "pools": [NAME],
    }
    Federation.objects.create(name=NAME, description=PRIVATE, probe=probe).pools.add(pool)

    spec = parse(SPEC)
    owned = {"name": PRIVATE, "workspace": workspace, "owner": owner, "spec": spec.stored()}
    JobTemplate.objects.create(pk=NUMBER, **owned)
    job = Job.objects.create(id=JOB_ID, kind="single", state="running", secrets=spec.secret_env, **owned)
    job.pools.add(pool)
    settings = SweepSettings(parameters={"LR": [PRIVATE]}, goal="minimize", seed=0).stored()
    sweep = Sweep.objects.create(
        id=SWEEP_ID, secrets=spec.secret_env, stored_settings=settings, trial_count=1, **owned
    )
    sweep.trials.create(job=job, number=1, parameters={"LR": PRIVATE}, released=True, score=0.5)
    job.labels.create(name=PRIVATE)
    job.parameters.create(name=PRIVATE, text=PRIVATE)
    Job.objects.filter(pk=JOB_ID).update(started_at=timezone.now())
    attempt = job.attempts.create(
        state="failed", retry=True, resolved=resolve(spec, workspace, JOB_ID).model_dump(mode="json")
    )
    attempt.instances.create(
        pool=NAME,
        name=PRIVATE,
        role="main",
        rank=0,
        node=PRIVATE,
        state="running",
        alive=True,
        started_at=timezone.now(),
    )
    attempt.allocations.create(
        pool=pool, workspace=workspace, owner=owner, cards=1, used_since=timezone.now()
    )
    put(writer_of(job), f"{PRIVATE} loss=0.5\n")
    save_report(
        JOB_ID,
        1,
        capture(process([f"{PRIVATE} ({NAME}:1)"]) + process([f"{NAME} ({NAME}:2)"], pid=21, parent=20)),
        "hang",
    )
    record_fault(NAME, PRIVATE, NodeFault.Source.TEST, because(Why.NODE_TEST_FAILED, node=PRIVATE), job)
    pool.node_tests.create(nodes=[PRIVATE], results={PRIVATE: ["slow", PRIVATE]}, finished_at=timezone.now())
    return workspace


def make_outsider(server):
    """As much as one can be without being a site admin, but elsewhere."""
    workspace = make_workspace("elsewhere")
    make_pool("elsewhere", [workspace], kubeconfig=kubeconfig(f"https://{server}"))
    return make_user("outsider", workspace, Role.ADMIN)


@dataclass(frozen=True)
class Route:
    url: str
    view: object
    names_an_object: bool

    @property
    def methods(self):
        """A function takes whatever comes, and tells only POST from the rest."""
        view_class = getattr(self.view, "cls", None) or getattr(self.view, "view_class", None)
        if view_class is None:
            return ["get", "post"]
        offered = getattr(self.view, "actions", None) or dir(view_class)
        return [
            name
            for name in ("get", "post", "put", "patch", "delete")
            if name in offered and name in view_class.http_method_names
        ]


def routes(patterns, prefix="/"):
    for entry in patterns:
        pattern = prefix + str(entry.pattern).strip("^$")
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, pattern)
        elif hasattr(entry.callback, "routes"):  # A router of sockets.
            yield from routes(entry.callback.routes, pattern)
        else:
            url, count = re.subn(r"\(\?P<(\w+)>[^)]*\)|<(?:\w+:)?(\w+)>", argument, pattern)
            yield Route(url, entry.callback, bool(count))


def argument(match):
    name = match[1] or match[2]
    return str(ARGUMENTS.get(name, NUMBER if name == "pk" or name.endswith("_id") else NAME))
