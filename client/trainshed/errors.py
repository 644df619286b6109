from collections.abc import Sequence


class TrainshedError(Exception):
    """`errors` has the API's shape: a `field`, which may be empty, and a `message` for each."""

    def __init__(self, message: str = "", errors: Sequence[dict[str, str]] = ()) -> None:
        self.errors = list(errors) or [{"field": "", "message": message}]
        super().__init__("\n".join(map(describe, self.errors)))


class NotFound(TrainshedError):
    """It does not exist, or is not the user's to see."""


class Ambiguous(TrainshedError):
    """A name or the start of an ID fits several. The message lists them."""


class ConsoleUnreachable(TrainshedError):
    """The request may or may not have arrived, and may work later."""


def describe(finding: dict[str, str]) -> str:
    return f"{finding['field']}: {finding['message']}" if finding.get("field") else finding["message"]
