"""Lines as the API and the socket send them."""

from typing import Any

from rest_framework import serializers

from jobs.logs.store import Line, LogPage, Source

SOURCE_NAMES = {source.value: source.name.lower() for source in Source}


def line_data(line: Line) -> dict[str, Any]:
    return {
        "number": line.number,
        "time": line.time // 10**6,
        "rank": line.rank,
        "source": SOURCE_NAMES[line.source],
        "text": line.text.decode(errors="replace"),
    }


def page_data(page: LogPage, end: int) -> dict[str, Any]:
    return {
        "lines": [line_data(line) for line in page.lines],
        "start": page.start,
        "stop": page.stop,
        "end": end,
    }


# The serializers only describe the replies, for the OpenAPI schema.


class LogLineSerializer(serializers.Serializer):
    number = serializers.IntegerField(help_text="From 0, over all instances of the attempt.")
    time = serializers.IntegerField(help_text="Milliseconds since 1970.")
    rank = serializers.IntegerField()
    source = serializers.ChoiceField(list(SOURCE_NAMES.values()))  # type: ignore[assignment]
    text = serializers.CharField(help_text="With its newline. A piece of a longer line has none.")


class LogPageSerializer(serializers.Serializer):
    lines = LogLineSerializer(many=True)
    start = serializers.IntegerField(help_text="Give it as `before` for the page before.")
    stop = serializers.IntegerField(help_text="Give it as `after` for the next page.")
    end = serializers.IntegerField(help_text="The number that the log's next line will get.")


class LogMatchesSerializer(serializers.Serializer):
    lines = LogLineSerializer(many=True)
    next = serializers.IntegerField(allow_null=True, help_text="Give it as `after` for more.")
    end = serializers.IntegerField(help_text="With no `next`, give it as `after` for lines printed later.")


class LogSummarySerializer(serializers.Serializer):
    attempts = serializers.IntegerField()
    instances = serializers.IntegerField()
    roles = serializers.ListField(child=serializers.CharField())
    pools = serializers.ListField(child=serializers.CharField())
    finished = serializers.BooleanField()
    expired = serializers.BooleanField(help_text="The retention period is over.")
    copy_problem = serializers.CharField(help_text="Why the copy to the log path is delayed, or empty.")
