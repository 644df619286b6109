from collections.abc import Callable, Collection
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Lower
from django.utils.translation import gettext_lazy as _

from pools import validators


class Named(models.Model):
    """Its name fits in a URL, a job's spec and a Kubernetes label."""

    name = models.CharField(_("name"), max_length=63, validators=[validators.short_name])

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        self.name = self.name.lower()  # As a job's spec reads it.
        super().clean_fields(exclude)

    def validate_constraints(self, exclude: Collection[str] | None = None) -> None:
        """Report a taken name beside its field, even from a form that leaves the pool out."""
        try:
            if "name" not in (exclude or ()):
                super().validate_constraints()
        except ValidationError as error:
            raise ValidationError({"name": error.messages}) from error

    def clean_each(self, **cleaners: Callable[[Any], Any]) -> None:
        """Pass each named field to its cleaner, and keep the value that it returns, if any."""
        errors = {}
        for field, cleaner in cleaners.items():
            try:
                if (cleaned := cleaner(getattr(self, field))) is not None:
                    setattr(self, field, cleaned)
            except ValidationError as error:
                errors[field] = error
        if errors:
            raise ValidationError(errors)


def unique_name(model: str, *within: str) -> models.UniqueConstraint:
    return models.UniqueConstraint(
        Lower("name"), *within, name=f"unique_{model}_name", violation_error_message=_("This name is taken.")
    )
