from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from django.utils.translation import gettext as _

from pools import connection
from pools.buckets import Bucket, BucketError
from pools.checkup.check import Check
from pools.kube import KubeClient
from pools.models import Storage
from pools.models.storage import StorageType


def topic(storage: Storage) -> str:
    return _("Storage %s") % storage.name


def namespaces_of(storage: Storage) -> list[str]:
    """Return those in which jobs would look for its claim."""
    pool = storage.pool
    grants = pool.grants.filter(workspace__storage=storage) if storage.claim else ()
    return sorted({grant.namespace or pool.namespace for grant in grants}) or [pool.namespace]


def check(storage: Storage, namespaces: list[str]) -> Iterator[Check]:
    if storage.type == StorageType.BUCKET:
        yield _bucket(storage)
        if storage.session_token:
            message = _("Its keys are temporary. Once they expire, code cannot be fetched nor logs copied.")
            mend = _("Renew them in time with “trainshed bucket”, or give it permanent keys.")
            yield Check(topic(storage), "warning", message, mend)
    if storage.pool.local:
        if storage.type == StorageType.HOST:
            yield _folder(storage)
    elif storage.claim:
        for namespace in namespaces:
            found = _claim(storage, connection.for_page(storage.pool, namespace))
            own = namespace == storage.pool.namespace
            yield found if own else replace(found, topic=f"{found.topic} ({namespace})")
    elif storage.type != StorageType.BUCKET:
        message = _("Only the nodes can tell whether %s mounts.") % storage.location
        yield Check(topic(storage), "note", message, _("The test job mounts what its workspace is granted."))


def _bucket(storage: Storage) -> Check:
    bucket = Bucket(storage)
    try:
        bucket.check_keys()
        if storage.read_only:
            return Check(topic(storage), "ok", _("%s can be read.") % storage.location)
        bucket.probe("")
    except BucketError as error:
        mend = _("Correct the storage's settings. If its keys may only read, mark it read-only.")
        return Check(topic(storage), "error", error.message, mend)
    return Check(topic(storage), "ok", _("%s can be read and written.") % storage.location)


def _folder(storage: Storage) -> Check:
    if Path(storage.path).is_dir():
        return Check(topic(storage), "ok", _("The folder %s exists.") % storage.path)
    message = _("%s is not a folder on this machine.") % storage.path
    return Check(topic(storage), "error", message, _("Create it, or correct the path."))


def _claim(storage: Storage, cluster: KubeClient) -> Check:
    names = {"claim": storage.claim, "namespace": cluster.namespace}
    claim = cluster.get("v1", "PersistentVolumeClaim", storage.claim)
    if claim is None:
        message = _("There is no claim “%(claim)s” in the namespace %(namespace)s.") % names
        return Check(topic(storage), "error", message, _("Create it, or correct its name."))
    if claim["status"].get("phase") != "Bound":
        mend = _("Unless its class binds on first use, see “kubectl describe pvc %(claim)s”.") % names
        return Check(topic(storage), "warning", _("The claim “%(claim)s” has no volume yet.") % names, mend)
    if not {"ReadWriteMany", "ReadOnlyMany"} & set(claim["spec"]["accessModes"]):
        message = _("The claim “%(claim)s” mounts on one node at a time.") % names
        return Check(topic(storage), "warning", message, _("Jobs on several nodes need ReadWriteMany."))
    return Check(topic(storage), "ok", _("The claim “%(claim)s” is bound.") % names)
