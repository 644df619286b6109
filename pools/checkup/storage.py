from collections.abc import Iterator
from pathlib import Path

from django.utils.translation import gettext as _

from pools.buckets import Bucket, BucketError
from pools.checkup.check import Check
from pools.kube import Cluster
from pools.models import Storage
from pools.models.storage import StorageType


def topic(storage: Storage) -> str:
    return _("Storage %s") % storage.name


def check(storage: Storage, cluster: Cluster) -> Iterator[Check]:
    if storage.type == StorageType.BUCKET:
        yield _bucket(storage)
    if storage.pool.local:
        if storage.type == StorageType.HOST:
            yield _folder(storage)
    elif storage.claim:
        yield _claim(storage, cluster.get("v1", "PersistentVolumeClaim", storage.claim))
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


def _claim(storage: Storage, claim: dict | None) -> Check:
    names = {"claim": storage.claim, "namespace": storage.pool.namespace}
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
