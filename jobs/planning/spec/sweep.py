"""A sweep's settings: the values that its parameters may take, and how trials are chosen and judged."""

import csv
import re
from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from django.utils.translation import gettext as _
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from jobs.planning.spec import values as v
from jobs.planning.spec.schema import Part, ShortForms

MAX_TRIALS = 1000
NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d{1,3})?"
RANGE = re.compile(rf"({NUMBER}) *\.\. *({NUMBER})(?: +(log)| +step +({NUMBER}))?", re.IGNORECASE | re.ASCII)
Scalar = bool | int | float | str


def number(value: Any) -> Any:
    """Read a number that came as text, as 1e-4 does from YAML. It is whole only if it is written so."""
    if isinstance(value, str) and re.fullmatch(NUMBER, text := value.strip().lower(), re.ASCII):
        value = int(text) if re.fullmatch(r"[-+]?\d{1,18}", text) else float(text)
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < v.LARGEST_NUMBER:
        raise ValueError(_("Enter a number."))
    return value


Number = Annotated[int | float, BeforeValidator(number)]


class Domain(Part):
    """Values, or a range. A list, and text such as `0.1, 0.01` or `1e-5..0.01 log`, are short for it."""

    values: list[v.Scalar] = Field([], max_length=MAX_TRIALS)
    min: Number | None = None
    max: Number | None = None
    log: bool = Field(False, description="Draw each power of ten equally often.")
    step: Annotated[Number, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def list_or_range(self) -> Self:
        if self.values and self.model_fields_set == {"values"}:
            if len(set(map(v.as_text, self.values))) < len(self.values):
                raise ValueError(_("A value is in the list twice."))
        elif self.values or self.min is None or self.max is None:
            raise ValueError(_("Give either a list of values, or a range with min and max."))
        elif self.min >= self.max:
            raise ValueError(_("A range's max must be above its min."))
        elif self.log and (self.min <= 0 or self.step):
            raise ValueError(_("A log range starts above 0, and has no step."))
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        assert self.min is not None and self.max is not None
        return self.min, self.max

    @property
    def whole(self) -> bool:
        """Whether it is a range of whole numbers, which it is if it is written with them."""
        return all(isinstance(each, int) for each in (self.min, self.max, self.step or 1))

    @property
    def size(self) -> int | None:
        """How many values there are, unless it is continuous."""
        if self.values:
            return len(self.values)
        if self.log or not (self.step or self.whole):
            return None
        low, high, step = (Decimal(str(each)) for each in (*self.bounds, self.step or 1))
        return int((high - low) / step) + 1

    def value_at(self, index: int) -> Scalar:
        if self.values:
            return self.values[index]
        value = Decimal(str(self.min)) + index * Decimal(str(self.step or 1))
        return int(value) if self.whole else float(value)

    @property
    def text(self) -> str:
        """The short form."""
        if self.values:
            return ", ".join(map(_quoted, map(v.as_text, self.values)))
        return f"{self.min}..{self.max}{' log' if self.log else f' step {self.step}' if self.step else ''}"


def spelt_out(domain: Any) -> Any:
    if not isinstance(domain, str):
        return (
            domain
            if isinstance(domain, dict)
            else {"values": domain if isinstance(domain, list) else [domain]}
        )
    text = v.tidy(domain).strip()
    if found := RANGE.fullmatch(text):
        return {"min": found[1], "max": found[2], "log": bool(found[3]), "step": found[4]}
    if re.match(rf"{NUMBER} *\.\.", text, re.IGNORECASE) or "\n" in text:
        raise ValueError(
            _("Write a list as 0.1, 0.01 and a range as 1..8, 0.0..0.5 step 0.1 or 1e-5..0.01 log.")
        )
    if text[:1] + text[-1:] == "[]":
        text = text[1:-1].strip()
    listed = next(csv.reader([text if '"' in text else text.replace("，", ",")], skipinitialspace=True), [])
    return {"values": [each.strip() for each in listed if each.strip()]}


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""')) if re.search(r'[,，"\[]|\.\.', text) else text


class EarlyStopping(Part):
    after: Annotated[Number, Field(gt=0)] | None = Field(
        None, description="The step at which trials are first compared. By default, a tenth of a whole trial."
    )
    factor: Annotated[int, Field(ge=2, le=10), v.Whole] = Field(
        2, description="One trial in so many goes on, to be compared again after so many times the steps."
    )


def switched(setting: Any) -> Any:
    if isinstance(setting, bool | str):  # A file's `true` comes as text.
        with suppress(ValidationError):
            return {} if TypeAdapter(bool).validate_python(setting) else None
    return setting


Count = Annotated[int, Field(ge=1, le=MAX_TRIALS), v.Whole]
Given = Annotated[Domain, BeforeValidator(spelt_out), ShortForms(list[Scalar], str)]


class SweepSettings(Part):
    parameters: dict[v.VariableName, Given] = Field(min_length=1, max_length=v.MAX_PARAMETERS)
    search: Annotated[Literal["grid", "random", "optuna"], v.Lower] = "grid"
    max_trials: Count | None = Field(None, description="Needed unless the search is a grid.")
    max_running: Count | None = Field(None, description="How many trials may be queued or run at once.")
    metric: v.Word = Field("loss", min_length=1, max_length=200, description="The curve that scores a trial.")
    goal: Annotated[Literal["minimize", "maximize"], v.Lower] | None = Field(
        None, description="Needed unless the metric is a loss, an accuracy or a throughput."
    )
    early_stopping: Annotated[EarlyStopping | None, BeforeValidator(switched), ShortForms(bool)] = None
    seed: Annotated[int, Field(ge=0, lt=2**31), v.Whole] | None = Field(None, description="Of the search.")

    def stored(self) -> dict[str, Any]:
        """Return the settings as saved and shown, with each list of values as a plain list."""
        ranges = {
            name: each.values or each.model_dump(exclude_defaults=True)
            for name, each in self.parameters.items()
        }
        return self.model_dump(mode="json") | {"parameters": ranges}

    def badness(self, score: float) -> float:
        """Return a number that is lower for a better score."""
        return -score if self.goal == "maximize" else score
