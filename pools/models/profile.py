from django.db import models
from django.utils.translation import gettext_lazy as _

from pools.models.names import name_field, unique_name
from pools.profiles import schema


class Profile(models.Model):
    """A named `schema.Profile`. Built-in ones follow the release, so they are copied, not edited."""

    name = name_field()
    description = models.CharField(_("description"), max_length=300, blank=True)
    data = models.JSONField(_("settings"), default=dict, blank=True)
    built_in = models.BooleanField(default=False, editable=False)

    class Meta:
        ordering = ["name"]
        constraints = [unique_name("profile")]

    def __str__(self) -> str:
        return self.name

    @property
    def settings(self) -> schema.Profile:
        return schema.Profile.model_validate(self.data)
