import secrets

from django.db import transaction

from accounts.models import Membership, Role, User, Workspace

ADMIN_NAME = "admin"
DEFAULT_WORKSPACE = "default"


@transaction.atomic
def ensure_admin() -> str | None:
    """Create the admin and the default workspace on the first start, and return the password."""
    if User.objects.exists():
        return None
    password = secrets.token_urlsafe(12)
    admin = User.objects.create_superuser(ADMIN_NAME, password=password)
    workspace, _ = Workspace.objects.get_or_create(name=DEFAULT_WORKSPACE)
    Membership.objects.create(workspace=workspace, user=admin, role=Role.ADMIN)
    return password
