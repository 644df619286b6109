"""A pool's image pull secrets. Registry passwords go to the cluster and are not kept here."""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from accounts import audit
from accounts.models import User
from pools import changes, connection, validators
from pools.kube import ClusterError
from pools.models import Pool
from pools.namespaces import secret_copies
from pools.namespaces.secret_copies import TYPES

MADE_HERE = {"trainshed/pull-secret": "true"}


def add(
    user: User, pool: Pool, name: str, registry: str = "", username: str = "", password: str = ""
) -> None:
    """Add a pull secret.

    With a registry, create the Secret or replace one made here; without, name one that exists.
    """
    login = {"registry": registry, "username": username, "password": password}
    if any(login.values()) and (missing := [field for field, value in login.items() if not value]):
        raise ValidationError(dict.fromkeys(missing, _("A new secret needs this too.")))
    if pool.local:
        raise ValidationError(_("This machine pulls no images."))
    with _on_field("name"):
        validators.object_name(name)
        cluster = connection.for_page(pool)
        existing = cluster.get("v1", "Secret", name)
        if not registry:
            if problem := problem_with(existing, name, pool.namespace):
                raise ValidationError(problem)
        elif existing is None:
            secret = {"apiVersion": "v1", "kind": "Secret", "type": TYPES[0]}
            cluster.create(secret | {"metadata": {"name": name, "labels": MADE_HERE}} | _content(**login))
        elif _made_here(existing):
            cluster.patch("v1", "Secret", name, _content(**login))
        else:
            raise ValidationError(_("A Secret of this name exists, and Trainshed did not create it."))
    pool.refresh_from_db()  # The cluster may have taken seconds.
    if registry and name in pool.pull_secrets:
        audit.record(user, "pull_secret.update", f"{pool}/{name}")
    pool.pull_secrets = [*pool.pull_secrets, name]
    changes.save(user, pool)
    secret_copies.update_all(pool)


def remove(user: User, pool: Pool, name: str) -> None:
    """Stop using a Secret, and delete it if it was made here and no other pool has it."""
    if name not in pool.pull_secrets:
        return
    neighbours = Pool.objects.filter(server=pool.server, namespace=pool.namespace).exclude(pk=pool.pk)
    if not any(name in neighbour.pull_secrets for neighbour in neighbours):
        with _on_field("name"):
            cluster = connection.for_page(pool)
            if (secret := cluster.get("v1", "Secret", name)) and _made_here(secret):
                cluster.delete("v1", "Secret", name)
    pool.refresh_from_db()
    pool.pull_secrets = [other for other in pool.pull_secrets if other != name]
    changes.save(user, pool)
    secret_copies.update_all(pool)


def problem_with(secret: dict | None, name: str, namespace: str) -> str:
    names = {"name": name, "namespace": namespace}
    if secret is None:
        return _("There is no Secret “%(name)s” in the namespace %(namespace)s.") % names
    if secret.get("type") not in TYPES:
        return _("The Secret “%(name)s” is not of the docker-registry type.") % names
    return ""


def _content(registry: str, username: str, password: str) -> dict:
    host = registry.split("://")[-1].split("/")[0].lower()
    login = {
        "username": username,
        "password": password,
        "auth": base64.b64encode(f"{username}:{password}".encode()).decode(),
    }
    # The kubelet knows Docker Hub by its old address.
    server = "https://index.docker.io/v1/" if host in ("docker.io", "index.docker.io") else host
    return {"stringData": {".dockerconfigjson": json.dumps({"auths": {server: login}})}}


def _made_here(secret: dict) -> bool:
    return MADE_HERE.items() <= secret["metadata"].get("labels", {}).items()


@contextmanager
def _on_field(field: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise ValidationError({field: error.messages}) from error
    except ClusterError as error:
        raise ValidationError(error.message) from error
