"""The query parameters of the log routes and the log socket."""

import re
import unicodedata
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _
from rest_framework import serializers

from jobs.logs.store import Selection, Source, attempt_dir
from jobs.models import Instance, Job

SOURCES = {source.name.lower(): source for source in (Source.PROGRAM, Source.TRAINSHED, Source.FETCH)}
MAX_PAGE_LINES = 2000
MAX_CURSOR = 10**12


def _items(text: str) -> list[str]:
    """Return the items of a list as people type it, full-width digits and commas included."""
    text = re.sub(r"\s*[-–]\s*", "-", unicodedata.normalize("NFKC", text))
    return re.findall(r"[^\s,;、]+", text.lower())


def _optional_text(help_text: str, max_length: int = 200, **options: Any) -> serializers.CharField:
    return serializers.CharField(
        required=False, allow_blank=True, max_length=max_length, help_text=help_text, **options
    )


def _cursor(help_text: str) -> serializers.IntegerField:
    return serializers.IntegerField(required=False, min_value=0, max_value=MAX_CURSOR, help_text=help_text)


class LogQuery(serializers.Serializer):
    attempt = serializers.IntegerField(required=False, min_value=1, help_text="By default, the latest.")
    rank = _optional_text("One rank, or a list such as 0-3,7.", max_length=1000)
    role = _optional_text("Only the instances with this role.")
    pool = _optional_text("Only the instances in this pool.")
    sources = _optional_text("Any of program, trainshed and fetch, with commas.")

    default_sources: frozenset[Source] | None = None

    @classmethod
    def read(cls, job: Job, parameters: Any) -> Any:
        query = cls(data=parameters, context={"job": job})
        query.is_valid(raise_exception=True)
        return query

    @property
    def job(self) -> Job:
        return self.context["job"]

    @property
    def attempt_number(self) -> int:
        return self.validated_data.get("attempt") or self.job.attempt_number

    @property
    def directory(self) -> Path:
        return attempt_dir(self.job.id, self.attempt_number)

    def selection(self) -> Selection:
        given = self.validated_data
        ranks = given.get("rank")
        if wanted := {f"{name}__iexact": given[name] for name in ("role", "pool") if given.get(name)}:
            instances = Instance.objects.filter(attempt__job=self.job, **wanted).order_by()
            matching = frozenset(instances.values_list("rank", flat=True).distinct())
            ranks = matching & ranks if ranks else matching
        return Selection(ranks, given.get("sources") or self.default_sources)

    def validate_attempt(self, number: int) -> int:
        if number > self.job.attempt_number:
            message = _("There is no attempt %(number)d: the latest is %(latest)d.")
            raise serializers.ValidationError(message % {"number": number, "latest": self.job.attempt_number})
        return number

    def validate_rank(self, text: str) -> frozenset[int] | None:
        ranks: set[int] = set()
        for item in _items(text):
            if not (match := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", item)):
                raise serializers.ValidationError(_("Give ranks as numbers or ranges, such as 0-3,7."))
            low, high = sorted((int(match[1]), int(match[2] or match[1])))
            if high >= self.job.most_instances:
                message = _("There is no rank %(rank)d: this job's last is %(last)d.")
                raise serializers.ValidationError(
                    message % {"rank": high, "last": self.job.most_instances - 1}
                )
            ranks.update(range(low, high + 1))
        return frozenset(ranks) or None

    def validate_sources(self, text: str) -> frozenset[Source]:
        if set(_items(text)) - SOURCES.keys():
            raise serializers.ValidationError(_("The sources are program, trainshed and fetch."))
        return frozenset(SOURCES[name] for name in _items(text))


class TextQuery(LogQuery):
    prefix = serializers.BooleanField(default=False, help_text="Start each line with its rank.")
    timestamps = serializers.BooleanField(default=False, help_text="Start each line with its time.")
    download = serializers.BooleanField(default=False, help_text="Have a browser save it as a file.")
    tail = _cursor("Only so many of the last lines.")
    cursor = _optional_text("The Log-Cursor header of an earlier reply: go on from there.")
    wait = serializers.IntegerField(
        default=0, min_value=0, max_value=60, help_text="Seconds to wait if there is no line yet."
    )

    default_sources = frozenset({Source.PROGRAM})

    def validate_cursor(self, text: str) -> tuple[int, int] | None:
        if not text:
            return None
        if not (match := re.fullmatch(r"([1-9][0-9]{0,5})\.([0-9]{1,12})", text)):
            raise serializers.ValidationError(_("Give the Log-Cursor header of an earlier reply."))
        return self.validate_attempt(int(match[1])), int(match[2])


class LinesQuery(LogQuery):
    after = _cursor("The lines from this number on.")
    before = _cursor("The lines below this number. With neither, the last lines.")
    limit = serializers.IntegerField(default=500, min_value=1, max_value=MAX_PAGE_LINES)


class SearchQuery(LogQuery):
    q = serializers.CharField(max_length=500, trim_whitespace=False, help_text="A phrase, taken literally.")
    match_case = serializers.BooleanField(default=False)
    after = _cursor("Search from this line number on.")
    limit = serializers.IntegerField(default=100, min_value=1, max_value=MAX_PAGE_LINES)
    seconds = serializers.FloatField(
        required=False,
        min_value=0,
        max_value=60,
        help_text="Reply after about so long with what is found by then, even nothing, and with `next`.",
    )
