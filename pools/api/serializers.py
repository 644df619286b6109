from functools import cached_property
from typing import Any

from rest_framework import serializers

from accounts.api.variables import SecretVariablesField, VariablesField
from accounts.bootstrap import DEFAULT_WORKSPACE
from accounts.models import Workspace
from pools.api.base import ChangeSerializer
from pools.api.fields import ByName, Sentence, SizeSerializer, Toleration, words
from pools.capacity.usage import Usage, usage, usages
from pools.kubeconfig import Kubeconfig, read_kubeconfig
from pools.models import Federation, Flavor, Grant, Pool, Profile, Storage
from pools.models.pool import DEFAULT_PROFILE, CredentialSource, Driver


class FlavorSerializer(SizeSerializer, ChangeSerializer):
    class Meta:
        model = Flavor
        fields = ["name", "cpu", "memory", "accelerators", "storage", "is_default"]


class PoolsSerializer(serializers.ListSerializer):
    def to_representation(self, data: Any) -> list[Any]:
        assert isinstance(self.child, PoolSerializer)
        self.child.usages.update({each.pool.pk: each for each in usages(data)})
        return super().to_representation(data)


class PoolSerializer(ChangeSerializer):
    kubeconfig = serializers.CharField(
        write_only=True, required=False, trim_whitespace=False, help_text="With inline credentials only."
    )
    profile = ByName(queryset=Profile.objects.all(), required=False, help_text="Default: nvidia.")
    workspaces = ByName(queryset=Workspace.objects.all(), many=True, required=False)
    node_selector = serializers.DictField(child=serializers.CharField(allow_blank=True), required=False)
    tolerations = serializers.ListField(child=Toleration(), required=False, help_text="KEY[=VALUE][:EFFECT]")
    excluded_nodes = words()
    images = words()
    pull_secrets = words()
    tools_tags = words()
    declared_size = SizeSerializer(required=False, help_text="One declared node.")
    env = VariablesField()
    secret_env = SecretVariablesField()
    problem = Sentence(read_only=True)
    add_ons = words(read_only=True)
    flavors = FlavorSerializer(many=True, read_only=True)
    cards_total = serializers.SerializerMethodField()
    cards_free = serializers.SerializerMethodField()

    class Meta:
        model = Pool
        list_serializer_class = PoolsSerializer
        public = [
            *("name", "description", "driver", "profile", "state", "closed", "reachable"),
            *("cards_total", "cards_free", "flavors", "images", "allows_root", "max_retention_seconds"),
        ]
        fields = [
            *public,
            *("problem", "workspaces", "credentials", "kubeconfig", "kubeconfig_file", "server", "namespace"),
            *("node_selector", "tolerations", "excluded_nodes", "declared_nodes", "declared_size"),
            *("pull_secrets", "pull_policy", "tools_image", "tools_tags", "env", "secret_env"),
            *("add_ons", "operator", "gang", "scheduler_name", "queue"),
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


class ProfileSerializer(ChangeSerializer):
    settings = serializers.DictField(source="data", help_text="The manual lists the settings.")

    class Meta:
        model = Profile
        fields = ["name", "description", "built_in", "settings"]


class GrantSerializer(ChangeSerializer):
    workspace = ByName(queryset=Workspace.objects.all())

    class Meta:
        model = Grant
        fields = ["workspace", "card_quota", "queue"]


class StorageSerializer(ChangeSerializer):
    workspaces = ByName(queryset=Workspace.objects.all(), many=True, required=False)

    class Meta:
        model = Storage
        public = ["name", "type", "read_only", "bucket", "scheme"]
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
            ),
            *("access_key", "secret_key"),
        ]
        extra_kwargs = {"access_key": {"write_only": True}, "secret_key": {"write_only": True}}

    def create(self, validated_data: dict[str, Any]) -> Any:
        default = Workspace.objects.filter(name=DEFAULT_WORKSPACE, pools=validated_data["pool"])
        return super().create({"workspaces": list(default)} | validated_data)


class FederationSerializer(ChangeSerializer):
    pools = ByName(queryset=Pool.objects.exclude(driver=Driver.LOCAL), many=True)

    class Meta:
        model = Federation
        fields = ["name", "description", "pools", "network", "state"]

    def to_representation(self, instance: Federation) -> dict[str, Any]:
        shown = super().to_representation(instance)
        visible = self.context["visible_pools"]
        return shown | {"pools": [name for name in shown["pools"] if name in visible]}
