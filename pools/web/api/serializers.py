from functools import cached_property
from typing import Any

from rest_framework import serializers

from accounts.bootstrap import DEFAULT_WORKSPACE
from accounts.models import Workspace
from core.api.fields import SecretVariablesDictField, Sentence, VariablesDictField
from pools.capacity.usage import Usage, usage, usages
from pools.kubeconfig import Kubeconfig, read_kubeconfig
from pools.models import Federation, Flavor, Grant, Pool, Profile, Storage
from pools.models.pool import DEFAULT_PROFILE, CredentialSource, DriverName
from pools.web.api.base import AuditedSerializer
from pools.web.api.fields import ByName, Bytes, Cpu, SizeSerializer, Toleration, words


class FlavorSerializer(SizeSerializer, AuditedSerializer):
    class Meta:
        model = Flavor
        fields = ["name", "cpu", "memory", "accelerators", "storage", "price", "is_default"]


class PoolsSerializer(serializers.ListSerializer):
    def to_representation(self, data: Any) -> list[Any]:
        assert isinstance(self.child, PoolSerializer)
        self.child.usages.update({each.pool.pk: each for each in usages(data)})
        return super().to_representation(data)


class PoolSerializer(AuditedSerializer):
    kubeconfig = serializers.CharField(
        write_only=True, required=False, trim_whitespace=False, help_text="With inline credentials only."
    )
    profile = ByName(queryset=Profile.objects.all(), required=False, help_text="Default: nvidia.")
    workspaces = ByName(queryset=Workspace.objects.all(), many=True, required=False)
    node_selector = serializers.DictField(child=serializers.CharField(allow_blank=True), required=False)
    tolerations = serializers.ListField(child=Toleration(), required=False, help_text="KEY[=VALUE][:EFFECT]")
    priority_classes = serializers.DictField(
        child=serializers.IntegerField(),
        required=False,
        help_text="The lowest priority that gets each class.",
    )
    excluded_nodes = words()
    images = words()
    pull_secrets = words()
    tools_tags = words()
    declared_size = SizeSerializer(required=False, help_text="One declared node.")
    env = VariablesDictField()
    secret_env = SecretVariablesDictField()
    problem = Sentence(read_only=True)
    add_ons = words(read_only=True)
    flavors = FlavorSerializer(many=True, read_only=True)
    cards_total = serializers.SerializerMethodField()
    cards_free = serializers.SerializerMethodField()

    class Meta:
        model = Pool
        list_serializer_class = PoolsSerializer
        public = [
            *("name", "description", "driver", "profile", "state", "closed", "reachable", "superseded"),
            *("cards_total", "cards_free", "flavors", "images", "allows_root", "max_retention_seconds"),
            *("idle_minutes", "max_run_seconds", "min_run_seconds", "preempts_by_priority"),
        ]
        fields = [
            *public,
            *("problem", "workspaces", "credentials", "kubeconfig", "kubeconfig_file", "server", "namespace"),
            *("node_selector", "tolerations", "excluded_nodes", "declared_nodes", "declared_size"),
            *(
                "pull_secrets",
                "pull_policy",
                "tools_image",
                "tools_tags",
                "node_test_image",
                "env",
                "secret_env",
            ),
            *("add_ons", "operator", "gang", "scheduler_name", "queue", "priority_classes", "cluster_domain"),
        ]

    @cached_property
    def usages(self) -> dict[int, Usage]:
        """By pool. A list fills it in one go."""
        return {}

    def get_cards_total(self, pool: Pool) -> int | None:
        return now.cards if (now := self._usage(pool)).known else None

    def get_cards_free(self, pool: Pool) -> int | None:
        return now.free_cards if (now := self._usage(pool)).known else None

    def _usage(self, pool: Pool) -> Usage:
        if pool.pk not in self.usages:
            self.usages[pool.pk] = usage(pool)
        return self.usages[pool.pk]

    def validate_kubeconfig(self, text: str) -> Kubeconfig:
        return read_kubeconfig(text)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        implied: dict[str, Any] = {}
        if attrs.get("kubeconfig_file"):
            implied["credentials"] = CredentialSource.FILE
        if upload := attrs.pop("kubeconfig", None):
            implied |= {"credentials": CredentialSource.UPLOAD, "kubeconfig": upload.text}
        if self.instance is None:
            implied["namespace"] = (upload and upload.namespace) or "default"
            implied["profile"] = Profile.objects.get(name=DEFAULT_PROFILE)
            implied["workspaces"] = list(Workspace.objects.filter(name=DEFAULT_WORKSPACE))
        return implied | attrs


class ProfileSerializer(AuditedSerializer):
    settings = serializers.DictField(source="data", help_text="The manual lists the settings.")

    class Meta:
        model = Profile
        fields = ["name", "description", "built_in", "settings"]


class GrantSerializer(AuditedSerializer):
    workspace = ByName(queryset=Workspace.objects.all())
    cpu_quota = Cpu(required=False, help_text="Cores or millicores. 0: no limit.")
    memory_quota = Bytes(required=False, help_text="With a unit. 0: no limit.")
    member_cpu_limit = Cpu(required=False, help_text="Cores or millicores. 0: no limit.")
    member_memory_limit = Bytes(required=False, help_text="With a unit. 0: no limit.")
    # The model tidies these before it checks them.
    namespace = serializers.CharField(
        required=False, allow_blank=True, help_text="Where its jobs run. Empty: the pool's."
    )
    folder = serializers.CharField(
        required=False, allow_blank=True, help_text="All that it may reach of each storage. Empty: no limit."
    )

    class Meta:
        model = Grant
        fields = [
            *(
                "workspace",
                "card_quota",
                "cpu_quota",
                "memory_quota",
                "weight",
                "queue",
                "namespace",
                "folder",
            ),
            *("member_card_limit", "member_cpu_limit", "member_memory_limit"),
        ]


class StorageSerializer(AuditedSerializer):
    workspaces = ByName(queryset=Workspace.objects.all(), many=True, required=False)

    class Meta:
        model = Storage
        public = ["name", "type", "read_only", "common", "bucket", "scheme"]
        fields = [
            *public,
            *(
                "workspaces",
                "claim",
                "server",
                "path",
                "endpoint",
                "cluster_endpoint",
                "region",
                "addressing",
                "ca_certificate",
            ),
            *("access_key", "secret_key", "session_token"),
        ]
        extra_kwargs = {key: {"write_only": True} for key in ("access_key", "secret_key", "session_token")}

    def create(self, validated_data: dict[str, Any]) -> Any:
        default = Workspace.objects.filter(name=DEFAULT_WORKSPACE, pools=validated_data["pool"])
        return super().create({"workspaces": list(default)} | validated_data)

    def update(self, instance: Storage, validated_data: dict[str, Any]) -> Any:
        if validated_data.get("access_key", instance.access_key) != instance.access_key:
            validated_data.setdefault("session_token", "")  # A token belongs to its keys.
        return super().update(instance, validated_data)


class FederationSerializer(AuditedSerializer):
    pools = ByName(queryset=Pool.objects.exclude(driver=DriverName.LOCAL), many=True)

    class Meta:
        model = Federation
        fields = ["name", "description", "pools", "network", "state", "degraded"]

    def to_representation(self, instance: Federation) -> dict[str, Any]:
        shown = super().to_representation(instance)
        visible = self.context["visible_pools"]
        return shown | {"pools": [name for name in shown["pools"] if name in visible]}
