"""The outcome of a part of the check-up that starts pods, and so runs in the worker."""

from datetime import datetime, timedelta
from typing import ClassVar, Self

from celery import Task
from django.utils import timezone
from kombu.exceptions import OperationalError
from pydantic import BaseModel

from core.languages import gettext as _
from core.languages import in_every_language
from pools.models import Pool

UNSETTLED_FOR = timedelta(minutes=5)


class BackgroundTest(BaseModel):
    """`result` is "running", "untested" if the test could not tell, or one of the subclass's own."""

    column: ClassVar[str]  # Of the pool.
    good_for: ClassVar[dict[str, timedelta]]  # By result.

    result: str
    at: datetime
    detail: str = ""

    @classmethod
    def latest_or_started(cls, pool: Pool, task: Task) -> Self:
        """Return the last outcome, or start the test if there is none or it is too old to trust."""
        if stored := getattr(pool, cls.column):
            last = cls.model_validate(stored)
            if max(pool.updated_at, timezone.now() - cls.good_for.get(last.result, UNSETTLED_FOR)) < last.at:
                return last
        running = cls.store(pool, "running")
        try:
            task.delay(pool.pk)
        except OperationalError:
            return cls.store(pool, "untested", _("The worker cannot be reached. Try again in a moment."))
        return running

    @classmethod
    def store(cls, pool: Pool, result: str, detail: str = "") -> Self:
        """Keep an outcome, unless the settings have changed since the test read them."""
        outcome = cls(result=result, at=timezone.now(), detail=in_every_language(detail))
        unchanged = Pool.objects.filter(pk=pool.pk, updated_at=pool.updated_at)
        unchanged.update(**{cls.column: outcome.model_dump(mode="json")})
        return outcome
