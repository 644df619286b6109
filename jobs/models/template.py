from django.conf import settings
from django.db import models


class JobTemplate(models.Model):
    """A spec that a workspace keeps to start jobs from. It holds no secret values."""

    workspace = models.ForeignKey("accounts.Workspace", models.CASCADE, related_name="job_templates")
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    spec = models.JSONField()
    spec_version = models.PositiveSmallIntegerField(default=1)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="one_template_per_name")]

    def __str__(self) -> str:
        return self.name
