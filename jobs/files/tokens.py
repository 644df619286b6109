"""Stored git tokens: whose they are, and which server they go to."""

import re
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils.translation import gettext as _

from accounts import audit
from accounts.access import Role
from accounts.models import User, Workspace
from jobs.files.models import GitToken

DEFAULT_PORTS = {"http": ":80", "https": ":443"}
# GitLab's name for a token's user. GitHub takes any.
DEFAULT_USERNAME = "oauth2"


def server_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(DEFAULT_PORTS.get(parts.scheme, ''))}"


def clean_server(text: str) -> str:
    """From a host name, or from any address on that server."""
    url = text if "://" in text else f"https://{text}"
    if not re.fullmatch(r"https?://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/.*)?", url, re.IGNORECASE):
        raise ValidationError(_("Enter the git server's name, such as github.com."))
    try:
        return server_of(url)
    except ValueError:
        raise ValidationError(_("Enter the git server's name, such as github.com.")) from None


def usable_tokens(user: User, workspace: Workspace) -> dict[str, GitToken]:
    """The user's own, and those that present members share with the workspace. An own one wins a name."""
    member = Q(owner__memberships__workspace=workspace, owner__memberships__role__gte=Role.MEMBER)
    shared = Q(workspace=workspace, owner__is_active=True) & (member | Q(owner__is_superuser=True))
    found = GitToken.objects.filter(Q(owner=user) | shared).order_by("-pk")
    return {token.name: token for token in sorted(found, key=lambda token: token.owner_id == user.pk)}


def token_names(user: User, workspace: Workspace) -> list[str]:
    return sorted(usable_tokens(user, workspace))


def store(user: User, name: str, **fields: object) -> GitToken:
    """A token of the same name is replaced, so that jobs and templates that name it go on working."""
    token, _new = GitToken.objects.update_or_create(owner=user, name=name.lower(), defaults=fields)
    audit.record(user, "git_token.store", token, token.workspace, detail=token.server)
    return token


def remove(user: User, token: GitToken) -> None:
    audit.record(user, "git_token.delete", token, token.workspace)
    token.delete()
