"""From a task's `code` to what the database knows of it: its origin for the plan, and its keys."""

import base64
from contextlib import suppress

from django.conf import settings

from accounts.models import User, Workspace
from core import certificates
from core.languages import gettext as _
from jobs.files import tokens, uploads
from jobs.models import GitToken, Job, Upload
from jobs.planning import Finding, Invalid, JobSpec, Task, error
from jobs.planning.plan import Origin
from jobs.planning.render import fetching
from jobs.planning.spec import Code
from pools import buckets
from pools.models import Pool, Storage
from pools.models.storage import StorageType

BUCKET_TIMEOUT_SECONDS = 60


class Missing(Exception):
    """What a field of `code` names is not there, or not the workspace's to use."""

    def __init__(self, field: str, message: str, **values: object) -> None:
        self.field, self.message = field, error(field, message, **values).message

    def finding(self, spec: JobSpec, task: Task) -> Finding:
        return error(spec.field_of(task, f"code.{self.field}"), self.message)


def find_folder(code: Code, pool: Pool, workspace: Workspace) -> buckets.Folder:
    try:
        return buckets.locate(code.address, pool, workspace)
    except buckets.BucketError as failure:
        raise Missing("address", failure.message) from failure


def find_upload(code: Code, workspace: Workspace) -> Upload:
    upload = workspace.uploads.filter(pk=code.upload).first()
    if upload is None or not upload.path.exists():
        raise Missing("upload", _("This workspace has no such upload. Upload the code again."))
    return upload


def find_relay(upload: Upload, pool: Pool, workspace: Workspace) -> Storage | None:
    """Return a bucket through which a large upload can reach the pool's pods, and spare the API server."""
    if pool.local or upload.small or not pool.tools_image:
        return None
    writable = pool.storage.filter(type=StorageType.BUCKET, read_only=False, workspaces=workspace)
    return writable.order_by("pk").first()


def find_token(code: Code, user: User, workspace: Workspace) -> GitToken:
    token = tokens.usable_tokens(user, workspace).get(code.token.lower())
    if token is None:
        raise Missing("token", _("You have no git token “%(name)s”. Store one first."), name=code.token)
    if token.server != tokens.server_of(code.address):
        message = _("The git token “%(name)s” is for %(server)s, and is sent to no other server.")
        raise Missing("token", message, name=token.name, server=token.server)
    return token


def origin(code: Code, pool: Pool, workspace: Workspace) -> Origin:
    if code.source == "bucket":
        folder = find_folder(code, pool, workspace)
        return _in_bucket(folder.storage, folder.prefix, pool)
    if code.source == "git":
        return Origin(ca_certificates=certificates.as_anchors(settings.CA_CERTIFICATES))
    if code.source != "upload":
        return Origin()
    upload = find_upload(code, workspace)
    if relay := find_relay(upload, pool, workspace):
        return _in_bucket(relay, upload.bucket_key, pool).model_copy(update={"digest": upload.digest})
    return Origin(file=str(upload.path)) if pool.local else Origin(streamed=not upload.small)


def origins(spec: JobSpec, pools: dict[str, Pool], workspace: Workspace) -> dict[str, Origin]:
    """Return where each task's code lies.

    What is missing is left out: pre-flight reports it, and so does `code_secrets`.
    """
    found = {}
    for task in spec.tasks:
        if task.code and task.pool in pools:
            with suppress(Missing):
                found[task.pool] = origin(task.code, pools[task.pool], workspace)
    return found


def code_secrets(job: Job, pool: Pool) -> dict[str, str]:
    """Return the secrets that only the fetch may see, and put a large upload in its bucket.

    Raises `Invalid`, or `BucketUnreachable` if a later try may work.
    """
    spec = JobSpec.model_validate(job.spec)
    task = spec.task_in(pool.name)
    try:
        values = _secrets(task.code, job, pool) if task.code else {}
    except Missing as missing:
        raise Invalid([missing.finding(spec, task)]) from missing
    return {fetching.secret_name(name): value for name, value in values.items()}


def _secrets(code: Code, job: Job, pool: Pool) -> dict[str, str]:
    defaults = pool.secret_env | (job.workspace.secret_env if code.source == "git" else {})
    proxies = {name: value for name, value in defaults.items() if name in fetching.PROXY_VARIABLES}
    if code.source == "bucket":
        return proxies | _keys(find_folder(code, pool, job.workspace).storage)
    if code.source == "git" and code.token:
        token = find_token(code, job.owner, job.workspace)
        username = token.username or tokens.DEFAULT_USERNAME
        return proxies | {"CODE_USERNAME": username, "CODE_TOKEN": token.secret}
    granted = pool.storage.filter(workspaces=job.workspace)
    if code.source == "volume" and not granted.filter(name=code.storage).exists():
        message = _("This workspace has no storage “%(name)s” in pool %(pool)s.")
        raise Missing("storage", message, name=code.storage, pool=pool.name)
    if code.source != "upload":
        return proxies
    upload = find_upload(code, job.workspace)
    if relay := find_relay(upload, pool, job.workspace):
        try:
            uploads.copy_to(upload, buckets.Bucket(relay, BUCKET_TIMEOUT_SECONDS))
        except buckets.BucketUnreachable:
            raise
        except buckets.BucketError as failure:
            raise Missing("upload", failure.message) from failure
        return proxies | _keys(relay)
    if pool.local or not upload.small:
        return {}
    return {fetching.ARCHIVE: base64.b64encode(upload.path.read_bytes()).decode()}


def _keys(storage: Storage) -> dict[str, str]:
    return {
        "CODE_ACCESS_KEY": storage.access_key,
        "CODE_SECRET_KEY": storage.secret_key,
        "CODE_SESSION_TOKEN": storage.session_token,
    }


def _in_bucket(storage: Storage, key: str, pool: Pool) -> Origin:
    endpoint = storage.endpoint if pool.local else storage.pod_endpoint
    return Origin(
        storage=storage.name,
        address=storage.location + key,
        endpoint=endpoint,
        region=storage.region,
        addressing=storage.addressing_at(endpoint),
        bucket=storage.bucket,
        key=key,
        temporary_keys=bool(storage.session_token),
        ca_certificates=certificates.as_anchors(storage.ca_certificate + settings.CA_CERTIFICATES),
    )
