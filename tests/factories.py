"""The people that tests need. Every user's password is `PASSWORD`."""

from rest_framework.test import APIClient

from accounts.models import Membership, Role, Token, User, Workspace

PASSWORD = "correct horse battery"


def make_workspace(name="default", **fields):
    return Workspace.objects.update_or_create(name=name, defaults=fields)[0]


def make_user(name="member", workspace=None, role=Role.MEMBER, **fields):
    user = User.objects.create_user(name, password=PASSWORD, **fields)
    if workspace:
        Membership.objects.create(workspace=workspace, user=user, role=role)
    return user


def make_admin(name="admin", workspace=None):
    return make_user(name, workspace, Role.ADMIN, is_superuser=True)


def api_client(user):
    """A client that sends JSON with a real token of `user`."""
    client = APIClient(headers={"Authorization": f"Bearer {Token.issue(user, 'test')[1]}"})
    client.default_format = "json"
    return client
