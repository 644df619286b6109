import hashlib
import secrets
from datetime import timedelta
from typing import Any, ClassVar, Self

from django.conf import settings
from django.contrib.auth import models as auth
from django.core.validators import MaxValueValidator, RegexValidator
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _

from accounts.encryption import EncryptedJSONField, EncryptedTextField

TOKEN_PREFIX = "tsh_"


class UserManager(auth.UserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username__iexact=(username or "").strip())


class User(auth.AbstractUser):
    """A person. `is_superuser` makes a site admin."""

    full_name = models.CharField(_("full name"), max_length=150, blank=True)
    language = models.CharField(max_length=16, blank=True, editable=False)  # Of their notifications.
    # Sessions are signed with it, so raising it ends them all.
    session_generation = models.PositiveIntegerField(default=0, editable=False)
    # From single sign-on: the provider's address and its name for the user, and the groups it last gave.
    sso_subject = models.CharField(max_length=1000, blank=True, editable=False)
    sso_groups = models.JSONField(default=list, blank=True, editable=False)
    # When the provider last confirmed the user. Empty once it has refused, or has been silent for too long.
    sso_confirmed_at = models.DateTimeField(null=True, editable=False)
    first_name = last_name = None  # type: ignore[assignment]

    objects: ClassVar[UserManager] = UserManager()

    class Meta:
        ordering = ["username"]
        constraints = [
            models.UniqueConstraint(
                Lower("username"), name="unique_username", violation_error_message=_("This name is taken.")
            ),
            models.UniqueConstraint(
                fields=["sso_subject"], condition=~models.Q(sso_subject=""), name="unique_sso_subject"
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("accounts:user", args=[self.pk])

    def get_full_name(self) -> str:
        return self.full_name or self.username

    get_short_name = get_full_name

    @property
    def depends_on_sso(self) -> bool:
        """A password from a site admin lets the user in whatever the provider says."""
        return bool(self.sso_subject) and not self.has_usable_password()

    @property
    def unconfirmed(self) -> bool:
        """Whether the user must sign in through the provider before their tokens work again."""
        oldest = timezone.now() - timedelta(days=settings.OIDC_TRUST_DAYS)
        return self.depends_on_sso and (self.sso_confirmed_at is None or self.sso_confirmed_at < oldest)

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        signed = f"{self.password}:{self.session_generation}"
        return salted_hmac("accounts.User.session", signed, secret=secret, algorithm="sha256").hexdigest()


class RefreshToken(models.Model):
    """Lets Trainshed ask the single sign-on provider about a user who is not at their browser."""

    user = models.OneToOneField(User, models.CASCADE, primary_key=True)
    secret = EncryptedTextField()
    used_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"refresh token of {self.user}"


class Role(models.IntegerChoices):
    VIEWER = 1, _("Viewer")
    MEMBER = 2, _("Member")
    ADMIN = 3, _("Workspace admin")


class Workspace(models.Model):
    """A team: its members, their jobs and the pools granted to them. Specs name it, so its name stays."""

    name = models.CharField(
        _("name"),
        max_length=63,
        unique=True,
        validators=[
            RegexValidator(
                r"\A\w[\w-]*\Z", _("Use letters, digits, hyphens and underscores, without spaces.")
            )
        ],
    )
    description = models.CharField(_("description"), max_length=300, blank=True)
    env = models.JSONField(_("default variables"), default=dict, blank=True)
    secret_env: Any = EncryptedJSONField(_("secret variables"), default=dict, blank=True)
    max_priority = models.PositiveSmallIntegerField(
        _("highest priority"), default=0, validators=[MaxValueValidator(100)]
    )
    members = models.ManyToManyField(User, through="Membership", related_name="workspaces")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                Lower("name"), name="unique_workspace_name", violation_error_message=_("This name is taken.")
            )
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("accounts:workspace", args=[self.name])


class Membership(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.PositiveSmallIntegerField(_("role"), choices=Role, default=Role.MEMBER)
    from_group = models.BooleanField(default=False)  # It follows a GroupRole.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "user"], name="one_role_per_workspace")]

    def __str__(self) -> str:
        return f"{self.user} in {self.workspace}"


class GroupRole(models.Model):
    """Everyone in a group of the single sign-on provider has this role in a workspace."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="group_roles")
    group = models.CharField(max_length=255)  # Case-folded.
    role = models.PositiveSmallIntegerField(choices=Role)

    class Meta:
        ordering = ["group"]
        constraints = [models.UniqueConstraint(fields=["workspace", "group"], name="one_role_per_group")]

    def __str__(self) -> str:
        return f"{self.group} in {self.workspace}"


class Token(models.Model):
    """An API token. Only its digest is kept; deleting the row revokes it."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(_("name"), max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    last_characters = models.CharField(max_length=4, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def digest_of(secret: str) -> str:
        # A fast hash is enough: the secret is 256 random bits, not a password.
        return hashlib.sha256(secret.encode()).hexdigest()

    @classmethod
    def issue(cls, user: User, name: str, days: int | None = None) -> tuple[Self, str]:
        """Create a token and return it with its secret, which cannot be had again."""
        secret = TOKEN_PREFIX + secrets.token_urlsafe(32)
        token = cls.objects.create(
            user=user,
            name=name,
            digest=cls.digest_of(secret),
            last_characters=secret[-4:],
            expires_at=timezone.now() + timedelta(days=days) if days else None,
        )
        return token, secret

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class AuditEntry(models.Model):
    """Who did what. Names are copied in, so that an entry outlives what it speaks of."""

    created_at = models.DateTimeField(auto_now_add=True)
    username = models.CharField(max_length=150, blank=True, db_index=True)
    action = models.CharField(max_length=64, db_index=True)
    target = models.CharField(max_length=300)
    workspace = models.ForeignKey(Workspace, models.SET_NULL, null=True, related_name="audit_entries")
    workspace_name = models.CharField(max_length=63, blank=True)
    detail = models.TextField(blank=True)
    changes = models.JSONField(default=list, blank=True)  # See `audit.Change`.
    # These follow a user who is renamed. The affected one is the target, or else its owner.
    actor = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    affected = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.username} {self.action} {self.target}"
