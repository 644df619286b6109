from pathlib import Path

from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _

from accounts.encryption import EncryptedTextField

# A Kubernetes Secret holds 1 MiB.
SMALL_UPLOAD_BYTES = 900 * 1024


class Upload(models.Model):
    """Uploaded code, kept as one checked .tar.gz. The same content in a workspace has the same ID."""

    id = models.CharField(primary_key=True, max_length=32)
    workspace = models.ForeignKey("accounts.Workspace", models.CASCADE, related_name="uploads")
    name = models.CharField(max_length=200)
    digest = models.CharField(max_length=64)
    sent_as = models.CharField(max_length=64, blank=True)  # A digest of the request that last brought it.
    size = models.PositiveBigIntegerField(help_text="Bytes, packed.")
    file_count = models.PositiveIntegerField()
    top_names = models.JSONField(default=list, help_text="The first few names in the code directory.")
    copies = models.ManyToManyField("pools.Storage", related_name="+")  # The buckets that it was put in.
    wanted_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def folder() -> Path:
        return settings.DATA_DIR / "uploads"

    @property
    def path(self) -> Path:
        return self.folder() / f"{self.id}.tar.gz"

    @property
    def small(self) -> bool:
        """Whether it fits in a Secret."""
        return self.size <= SMALL_UPLOAD_BYTES

    @property
    def bucket_key(self) -> str:
        return f".trainshed/uploads/{self.path.name}"


class GitToken(models.Model):
    """It is only ever sent to `server`, so those who may use it cannot have it sent to themselves."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="git_tokens")
    name = models.SlugField(_("name"), max_length=63, db_index=False)
    server = models.CharField(_("server"), max_length=300)
    username = models.CharField(_("user name"), max_length=200, blank=True)
    secret = EncryptedTextField(_("token"))
    workspace = models.ForeignKey(
        "accounts.Workspace", models.SET_NULL, null=True, blank=True, related_name="git_tokens"
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["owner", "name"], name="one_git_token_per_name")]

    def __str__(self) -> str:
        return self.name
