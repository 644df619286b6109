from django.db import models

from jobs.models.reasons import Reason
from jobs.models.why import Why


class Explained(models.Model):
    """Keeps a reason as a code and its arguments, so that each reader gets it in their own language."""

    reason_code = models.CharField(max_length=40, blank=True)
    reason_args = models.JSONField(default=dict, blank=True)

    class Meta:
        abstract = True

    @property
    def why(self) -> Reason:
        return Reason(Why(self.reason_code), self.reason_args)

    @why.setter
    def why(self, reason: Reason) -> None:
        self.reason_code, self.reason_args = reason.code, reason.args

    @property
    def reason(self) -> str:
        return self.why.sentence
