"""From untrusted data to a JobSpec, or to findings in the reader's language."""

import math
from collections.abc import Iterator
from typing import TypeVar

from django.utils.translation import gettext_lazy as _
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from core.variables import MAX_SET_BYTES, TOO_MANY_BYTES, size_of
from jobs.planning.findings import Finding, Invalid, error, invalid, require
from jobs.planning.spec.schema import MAX_ASSIGNMENTS, JobSpec

Model = TypeVar("Model", bound=BaseModel)
MAX_FINDINGS = 100
REQUIRED = _("This field is required.")
NOT_VALID = _("This value is not valid.")
WHOLE_NUMBER = _("Enter a whole number.")
NUMBER = _("Enter a number.")
YES_OR_NO = _("Enter true or false.")
MAPPING = _("This must be a mapping of names to values.")
MESSAGES = {
    "missing": REQUIRED,
    "too_short": REQUIRED,
    "string_too_short": REQUIRED,
    "extra_forbidden": _("There is no such field. Check its spelling."),
    "int_type": WHOLE_NUMBER,
    "int_parsing": WHOLE_NUMBER,
    "int_from_float": WHOLE_NUMBER,
    "float_type": NUMBER,
    "float_parsing": NUMBER,
    "finite_number": NUMBER,
    "greater_than": _("Enter more than %(gt)s."),
    "bool_type": YES_OR_NO,
    "bool_parsing": YES_OR_NO,
    "dict_type": MAPPING,
    "model_type": MAPPING,
    "list_type": _("This must be a list."),
    "string_type": _("This must be text."),
    "literal_error": _("Choose one of %(expected)s."),
    "greater_than_equal": _("Enter %(ge)s or more."),
    "less_than_equal": _("Enter %(le)s or less."),
    "less_than": _("Enter less than %(lt)s."),
    "too_long": _("There can be at most %(max_length)s entries."),
    "string_too_long": _("This is too long: the limit is %(max_length)s characters."),
    "value_error": "%(error)s",
}


def validate(model: type[Model], data: object) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        raise Invalid(map(to_finding, failure.errors()[:MAX_FINDINGS])) from None


def parse(data: object) -> JobSpec:
    spec = validate(JobSpec, data)
    require(check_pools_named(spec))
    shared = spec.env | spec.secret_env | spec.parameters
    if any(size_of(shared | task.env) > MAX_SET_BYTES for task in spec.tasks):
        raise invalid("env", str(TOO_MANY_BYTES), limit=MAX_SET_BYTES // 1024)
    return spec


def check_pools_named(spec: JobSpec) -> Iterator[Finding]:
    leaves_it_open = spec.federation and len(spec.tasks) == 1 and not spec.has_choice
    for position, task in enumerate(spec.tasks):
        if not (task.pool or leaves_it_open):
            yield error(f"tasks.{position}.pool", str(REQUIRED))
    if math.prod(len(task.pools) for task in spec.tasks) > MAX_ASSIGNMENTS:
        message = _("The tasks' pools make more than %(limit)d combinations. Name fewer.")
        yield error("tasks.0.other_pools", str(message), limit=MAX_ASSIGNMENTS)


def to_finding(details: ErrorDetails) -> Finding:
    path = ".".join(str(step) for step in details["loc"] if step != "[key]")
    values = details.get("ctx", {})
    if "expected" in values:  # pydantic joins the last with an English "or".
        values = {"expected": values["expected"].replace(" or ", ", ")}
    return error(path, str(MESSAGES.get(details["type"], NOT_VALID)), **values)
