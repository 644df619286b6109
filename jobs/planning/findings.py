"""What a check found, by field path such as `tasks.0.image`. An empty path means the job as a whole."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    field: str
    message: str
    blocks: bool = True

    def as_dict(self) -> dict[str, str]:
        return {"field": self.field, "message": self.message}


def error(field: str, message: str, **values: object) -> Finding:
    return Finding(field, message % values if values else str(message))


def warning(field: str, message: str, **values: object) -> Finding:
    return Finding(field, error(field, message, **values).message, blocks=False)


class Invalid(Exception):
    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)
        super().__init__(" ".join(f"{found.field}: {found.message}" for found in self.findings))


def invalid(field: str, message: str, **values: object) -> Invalid:
    return Invalid([error(field, message, **values)])


def require(findings: Iterable[Finding]) -> None:
    """Raise `Invalid` if there are any."""
    if found := list(findings):
        raise Invalid(found)
