"""What the console answers with. Each keeps the API's whole object as `data`."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

State = Literal["queued", "starting", "running", "stopping", "succeeded", "failed", "stopped"]
Scalar = bool | int | float | str
ENDED = ("succeeded", "failed", "stopped")


@dataclass(frozen=True)
class Record:
    data: dict[str, Any] = field(repr=False)

    @classmethod
    def of(cls, data: dict[str, Any]) -> Self:
        return cls(data, **{each.name: data[each.name] for each in fields(cls)[1:]})


@dataclass(frozen=True)
class Job(Record):
    id: str
    name: str
    state: State
    reason: str = field(repr=False)
    url: str = field(repr=False)
    spec: dict[str, Any] = field(repr=False)
    labels: dict[str, str] = field(repr=False)
    parameters: dict[str, Scalar] = field(repr=False)
    metrics: dict[str, float | str] = field(repr=False)  # A value that is not finite is "nan" or "inf".

    @property
    def ended(self) -> bool:
        return self.state in ENDED


@dataclass(frozen=True)
class Trial(Record):
    number: int
    job: str | None  # Its job's ID, until that is deleted.
    state: State
    parameters: dict[str, Scalar]
    score: float | None


@dataclass(frozen=True)
class Sweep(Record):
    id: str
    name: str
    state: State
    reason: str = field(repr=False)
    url: str = field(repr=False)
    counts: dict[State, int]

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def best(self) -> Trial | None:
        return Trial.of(self.data["best"]) if self.data["best"] else None
