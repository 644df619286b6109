"""The shapes of the API's actions and reports, which are not models."""

from rest_framework import serializers

from core.api.fields import Sentence
from pools import validators
from pools.connectivity.report import ConnectivityReport
from pools.web.api.fields import SizeSerializer


class PullSecretSerializer(serializers.Serializer):
    name = serializers.CharField()
    registry = serializers.CharField(required=False, help_text="Leave out to name a Secret that exists.")
    username = serializers.CharField(required=False)
    password = serializers.CharField(required=False, write_only=True, trim_whitespace=False)


class CheckSerializer(serializers.Serializer):
    topic = serializers.CharField()
    result = serializers.CharField(help_text="ok, note, warning or error.")
    message = serializers.CharField()
    mend = serializers.CharField()
    pending = serializers.BooleanField(help_text="A test is under way. Ask again for its result.")


class NodeSerializer(serializers.Serializer):
    name = serializers.CharField()
    arch = serializers.CharField()
    usable = serializers.BooleanField()
    obstacle = serializers.CharField(
        help_text="not_ready, cordoned, tainted, excluded, quarantined or empty."
    )
    total = SizeSerializer()
    foreign = SizeSerializer(help_text="Taken by pods that Trainshed did not start.")
    free = SizeSerializer()


class ShapeSerializer(serializers.Serializer):
    instances = serializers.IntegerField()
    cards_each = serializers.IntegerField()


class CapacitySerializer(serializers.Serializer):
    known = serializers.BooleanField()
    nodes = NodeSerializer(many=True)
    largest_job = ShapeSerializer(allow_null=True)


class LinkSerializer(serializers.Serializer):
    source = serializers.CharField()  # type: ignore[assignment]
    target = serializers.CharField()
    result = serializers.CharField(help_text="ok, failed or untested.")
    detail = Sentence()


class ConnectivitySerializer(serializers.Serializer):
    image = serializers.CharField(
        default="", allow_blank=True, validators=[validators.image], help_text="With python3 or BusyBox."
    )
    state = serializers.CharField(read_only=True, help_text="running, passed, failed or interrupted.")
    outdated = serializers.SerializerMethodField(
        help_text="The federation has changed since, or the test passed and a pool is down now."
    )
    started_at = serializers.DateTimeField(read_only=True)
    addresses = serializers.DictField(child=serializers.CharField(), read_only=True)
    problems = serializers.DictField(child=Sentence(), read_only=True)
    links = LinkSerializer(many=True, read_only=True)

    def get_outdated(self, report: ConnectivityReport) -> bool:
        return report.outdated(self.context["view"].get_object())
