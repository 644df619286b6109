"""Stored git tokens: whose they are, and which server they go to."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.db.models import Q

from accounts import audit
from accounts.access import Role
from accounts.models import User, Workspace
from core.languages import gettext as _
from jobs.models import GitToken

DEFAULT_PORTS = {"http": ":80", "https": ":443"}
# GitLab's name for a token's user. GitHub takes any.
DEFAULT_USERNAME = "oauth2"


def server_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(DEFAULT_PORTS.get(parts.scheme, ''))}"


def clean_server(text: str) -> str:
    """Return the git server that a host name, or any address on it, stands for."""
    url = text if "://" in text else f"https://{text}"
    if re.fullmatch(r"https?://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/.*)?", url, re.IGNORECASE):
        with suppress(ValueError):
            return server_of(url)
    raise ValidationError(_("Enter the git server's name, such as github.com."))


def usable_tokens(user: User, workspace: Workspace) -> dict[str, GitToken]:
    """Return the user's own tokens, and those that present members share with the workspace.

    Where two have one name, the user's own wins.
    """
    member = Q(owner__memberships__workspace=workspace, owner__memberships__role__gte=Role.MEMBER)
    shared = Q(workspace=workspace, owner__is_active=True) & (member | Q(owner__is_superuser=True))
    found = GitToken.objects.filter(Q(owner=user) | shared).order_by("-pk")
    return {token.name: token for token in sorted(found, key=lambda token: token.owner_id == user.pk)}


def store(user: User, name: str, **fields: object) -> GitToken:
    """Store a token. It replaces one of its name, so that jobs and templates that name it go on working."""
    token, _new = GitToken.objects.update_or_create(owner=user, name=name.lower(), defaults=fields)
    audit.record(user, "git_token.store", token, token.workspace, detail=token.server)
    return token


def remove(user: User, token: GitToken) -> None:
    audit.record(user, "git_token.delete", token, token.workspace)
    token.delete()
