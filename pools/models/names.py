from django.db import models
from django.db.models.functions import Lower
from django.utils.translation import gettext_lazy as _

from pools import validators


def name_field() -> models.CharField:
    """A name that fits in a URL, a job's spec and a Kubernetes label."""
    return models.CharField(_("name"), max_length=63, validators=[validators.short_name])


def unique_name(model: str, *within: str) -> models.UniqueConstraint:
    return models.UniqueConstraint(
        Lower("name"), *within, name=f"unique_{model}_name", violation_error_message=_("This name is taken.")
    )
