"""A container's volumes, matched to the storage that the workspace has in the pool."""

import posixpath
from pathlib import PurePosixPath
from typing import Any

from django.utils.translation import gettext as _

from jobs.submission.importers.context import Context
from jobs.submission.importers.notes import PLACEHOLDER
from jobs.submission.importers.tree import YamlNode
from pools.snapshot import StorageSnapshot


def container_to_mounts(container: YamlNode, pod: YamlNode, context: Context) -> list[dict[str, Any]]:
    named = [each for each in pod.at("volumes").entries() if isinstance(each.at("name").value, str)]
    volumes = {each.at("name").plain(): each for each in named}
    mounts = []
    for mount in container.at("volumeMounts").entries():
        path, volume = mount.at("mountPath").word(), volumes.get(mount.at("name").word(), YamlNode())
        sub_path, read_only = mount.at("subPath").word(), mount.at("readOnly").flag()
        volume.take()
        fixed_folder = not mount.at("subPathExpr") and ".." not in sub_path.split("/")
        if not (fixed_folder and (match := find_storage(volume, context))):
            mount.take()
            message = why_not(path, volume, context)
            context.notes.add(message, mount, path=path, source=describe(volume, sub_path))
            continue
        storage, folder = match
        inside = PurePosixPath(folder, sub_path.lstrip("/"))
        if storage.folder and inside.is_relative_to(storage.folder):  # A job's paths start there.
            folder, sub_path = "", "/".join(inside.relative_to(storage.folder).parts)
        read_only |= any(volume.at(kind, "readOnly").flag() for kind in ("persistentVolumeClaim", "nfs"))
        message = _("%(path)s is mounted from the storage “%(name)s”, in place of %(source)s.")
        context.notes.add(message, mount, path=path, name=storage.name, source=describe(volume, ""))
        mounts.append(
            {"storage": storage.name, "path": path}
            | ({"sub_path": f"{folder}/{sub_path}"} if folder or sub_path else {})
            | ({"read_only": True} if read_only or storage.read_only else {})
        )
    return mounts


def find_storage(volume: YamlNode, context: Context) -> tuple[StorageSnapshot, str] | None:
    """Return the storage that holds the volume, and the volume's folder in it."""
    offered = list(context.pool.storage.values())
    if claim := volume.at("persistentVolumeClaim", "claimName").word():
        claims = [each for each in offered if each.claim]
        if PLACEHOLDER.search(claim) and len(claims) == 1:
            return claims[0], ""
        return next(((each, "") for each in claims if each.claim == claim), None)
    kind, server = ("nfs", volume.at("nfs", "server").word().lower()) if volume.at("nfs") else ("host", "")
    path = volume.at("nfs" if kind == "nfs" else "hostPath", "path").word()
    folder = PurePosixPath(posixpath.normpath(path))
    for each in sorted(offered, key=lambda each: -len(each.path)):
        same_place = each.type == kind and (kind == "host" or each.server.lower() == server)
        if same_place and folder.is_relative_to(each.path):
            return each, "/".join(folder.relative_to(each.path).parts)
    return None


def why_not(path: str, volume: YamlNode, context: Context) -> str:
    given = {"/dev/shm", *(each.path or each.host_path for each in context.pool.profile.host_mounts)}
    if path.rstrip("/") in given:
        return _("%(path)s is provided by the pool.")
    if "emptyDir" in volume.fields():
        return _("The empty folder %(path)s is not mounted. Use a writable folder, such as /tmp.")
    return _("%(path)s is not mounted: you have no storage in the pool that matches %(source)s.")


def describe(volume: YamlNode, sub_path: str) -> str:
    kind = next((key for key in volume.fields() if key != "name"), _("its volume"))
    fields = volume.at(kind).fields()
    place = [
        fields[key].word() for key in ("claimName", "server", "path", "name", "secretName") if key in fields
    ]
    return " ".join(filter(None, [kind, ":".join(place), sub_path and f"({sub_path})"]))
