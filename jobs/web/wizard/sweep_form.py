"""The wizard's fields that make a sweep of the job."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core.variables import NAME
from jobs.planning.spec.sweep import Domain, EarlyStopping, spelt_out
from jobs.planning.spec.values import tidy
from jobs.web.wizard.fields import CODE, Area, Choice, Flag, Number, Text
from jobs.web.wizard.section import Part, Section

SWEEP = "sweep"
SEARCHES = {
    "grid": _("Every combination"),
    "random": _("At random"),
    "optuna": _("Optuna, from the results so far"),
}


class Domains(Area):
    """A line `NAME = VALUES` for each parameter."""

    def to_python(self, value: Any) -> dict[str, str] | None:
        found: dict[str, str] = {}
        for number, line in enumerate(map(str.strip, tidy(value or "").split("\n")), 1):
            if not line or line.startswith("#"):
                continue
            name, equals, domain = map(str.strip, line.partition("="))
            if not (equals and NAME.fullmatch(name)):
                raise forms.ValidationError(
                    gettext("Line %(number)d is not NAME = VALUES.") % {"number": number}
                )
            if name in found:
                raise forms.ValidationError(gettext("%(name)s is in the list twice.") % {"name": name})
            found[name] = domain
        return found or None

    def to_input(self, value: Any) -> str:
        return "\n".join(
            f"{name} = {Domain.model_validate(spelt_out(each)).text}" for name, each in value.items()
        )


class SweepForm(Section):
    main_field = "parameters"

    parameters = Domains(
        _("Values to try"),
        _("A line for each variable: a list, or a range such as 1..8, 0.0..0.5 step 0.1 or 1e-5..0.01 log."),
        rows=3,
        placeholder="LR = 0.1, 0.01, 0.001\nBATCH_SIZE = 32, 64",
        **CODE,
    )
    search = Choice(_("Search"), initial="grid", choices=SEARCHES.items())
    max_trials = Number(_("Trials"), placeholder=_("The whole grid"))
    max_running = Number(_("At once"), _("How many may be queued or run."), placeholder=_("Automatic"))
    metric = Text(_("Metric"), _("The curve whose last value scores a trial."), placeholder="loss", **CODE)
    goal = Choice(
        _("Better is"), choices=[("", _("Automatic")), ("minimize", _("Lower")), ("maximize", _("Higher"))]
    )
    seed = Number(_("Seed of the search"), placeholder=_("Automatic"))
    stops_early = Flag(_("Stop poor trials early"), _("They are judged from their curves."))
    early_stopping__after = Number(_("First compare at step"), placeholder=_("A tenth of a trial"))
    early_stopping__factor = Number(_("Keep one trial in"), placeholder=EarlyStopping().factor)

    folds = {"sweep": ("parameters",)}

    @classmethod
    def fill(cls, values: QueryDict, prefix: str, part: Mapping[str, Any]) -> None:
        super().fill(values, prefix, {**part, "stops_early": part.get("early_stopping") is not None})

    @property
    def is_used(self) -> bool:
        return bool(self.text("parameters"))

    def part(self) -> Part:
        part = super().part()
        early_stopping = part.pop("early_stopping", {})
        return part | {"early_stopping": early_stopping} if part.pop("stops_early", False) else part
