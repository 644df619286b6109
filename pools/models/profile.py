from django.db import models
from django.utils.translation import gettext_lazy as _

from pools.models.names import Named, unique_name
from pools.profiles import schema
from pools.profiles.cleaning import clean_settings


class Profile(Named):
    """A named `schema.ProfileSettings`. Built-in ones follow the release, so they are copied, not edited."""

    description = models.CharField(_("description"), max_length=300, blank=True)
    data = models.JSONField(_("settings"), default=dict, blank=True)
    built_in = models.BooleanField(default=False, editable=False)

    class Meta:
        ordering = ["name"]
        constraints = [unique_name("profile")]

    def clean(self) -> None:
        self.clean_each(data=clean_settings)

    @property
    def settings(self) -> schema.ProfileSettings:
        return schema.ProfileSettings.model_validate(self.data)
