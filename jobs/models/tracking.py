"""What the job list filters and sorts by: a job's labels, its parameters and its final metrics."""

import math
from contextlib import suppress
from typing import Self

from django.db import models

from jobs.models.job import Job
from jobs.planning.spec.values import as_text

LONGEST_NAME = 200


class NamedValue(models.Model):
    name = models.CharField(max_length=LONGEST_NAME)
    text = models.TextField(blank=True)
    number = models.FloatField(null=True, blank=True)  # If the text is a finite one.

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=["job", "name"], name="one_%(class)s_per_name")]
        indexes = [models.Index(fields=["name", "number"], name="%(class)s_numbers")]

    def __str__(self) -> str:
        return f"{self.name}={self.text}" if self.text else self.name

    @property
    def shown(self) -> str:
        return self.text

    @classmethod
    def rows(cls, job_id: str, values: dict) -> list[Self]:
        texts = {name: as_text(value) for name, value in values.items() if len(name) <= LONGEST_NAME}
        return [cls(job_id=job_id, name=name, text=text, number=finite(text)) for name, text in texts.items()]


class Label(NamedValue):
    job = models.ForeignKey(Job, models.CASCADE, related_name="labels", db_index=False)


class Parameter(NamedValue):
    job = models.ForeignKey(Job, models.CASCADE, related_name="parameters", db_index=False)


class Metric(NamedValue):
    job = models.ForeignKey(Job, models.CASCADE, related_name="metrics", db_index=False)

    @property
    def value(self) -> float | str:
        return self.text if self.number is None else self.number

    @property
    def shown(self) -> str:
        return self.text if self.number is None else f"{self.number:.5g}"


def finite(text: str) -> float | None:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    return None
