from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from accounts.encryption import EncryptedJSONField, EncryptedTextField
from accounts.models import Workspace
from pools import validators
from pools.models.cluster import Cluster
from pools.models.names import Named, unique_name
from pools.models.profile import Profile
from pools.sizes import Size
from pools.snapshot import PoolSnapshot

DEFAULT_PROFILE = "nvidia"
DEFAULT_MIN_RUN_SECONDS = 300
MAX_DECLARED_NODES = 5000
MAX_IDLE_MINUTES = 30 * 24 * 60
MAX_RUN_SECONDS = 365 * 24 * 3600


class DriverName(models.TextChoices):
    LOCAL = "local", _("This machine")
    KUBERNETES = "kubernetes", _("Kubernetes")


class CredentialSource(models.TextChoices):
    UPLOAD = "upload", _("A kubeconfig, uploaded or pasted")
    IN_CLUSTER = "in_cluster", _("The service account that Trainshed runs as")
    FILE = "file", _("A kubeconfig file on the server")


class PullPolicy(models.TextChoices):
    CLUSTER = "", _("The cluster's default")
    IF_NOT_PRESENT = "IfNotPresent", _("If not present")
    ALWAYS = "Always", _("Always")
    NEVER = "Never", _("Never")


class Operator(models.TextChoices):
    NONE = "", _("Plain pods")
    PYTORCHJOB = "pytorchjob", _("Kubeflow PyTorchJob")
    ASCENDJOB = "ascendjob", _("AscendJob")


class Gang(models.TextChoices):
    NONE = "", _("Trainshed's own queue")
    VOLCANO = "volcano", _("Volcano")
    KUEUE = "kueue", _("Kueue")


class Pool(Named):
    """Where jobs run. Jobs refer to it by name, so the name never changes."""

    description = models.CharField(_("description"), max_length=300, blank=True)
    driver = models.CharField(
        max_length=16, choices=DriverName, default=DriverName.KUBERNETES, editable=False
    )
    closed = models.BooleanField(_("closed to new jobs"), default=False)
    workspaces = models.ManyToManyField(Workspace, through="Grant", related_name="pools")

    credentials = models.CharField(
        _("credentials"), max_length=16, choices=CredentialSource, default=CredentialSource.UPLOAD
    )
    kubeconfig = EncryptedTextField(blank=True, editable=False)
    kubeconfig_file = models.CharField(_("file on the server"), max_length=255, blank=True)
    server = models.TextField(blank=True, editable=False)
    namespace = models.CharField(
        _("namespace"), max_length=63, default="default", validators=[validators.namespace]
    )

    profile = models.ForeignKey(Profile, models.PROTECT, related_name="pools", verbose_name=_("profile"))
    node_selector = models.JSONField(_("node selector"), default=dict, blank=True)
    tolerations = models.JSONField(_("tolerations"), default=list, blank=True)
    excluded_nodes = models.JSONField(default=list, blank=True)
    # With a number of nodes, the declared capacity takes the place of the node view.
    declared_nodes = models.PositiveIntegerField(_("declared nodes"), null=True, blank=True)
    declared_size = models.JSONField(default=dict, blank=True)

    images = models.JSONField(_("image catalogue"), default=list, blank=True)
    pull_secrets = models.JSONField(_("pull secrets"), default=list, blank=True)
    pull_policy = models.CharField(_("pull policy"), max_length=16, choices=PullPolicy, blank=True)
    tools_image = models.CharField(
        _("tools image"), max_length=500, blank=True, validators=[validators.image]
    )
    node_test_image = models.CharField(
        _("node test image"), max_length=500, blank=True, validators=[validators.image]
    )
    tools_tags = models.JSONField(_("other tags of the tools image"), default=list, blank=True)

    env = models.JSONField(_("default variables"), default=dict, blank=True)
    secret_env: Any = EncryptedJSONField(_("secret variables"), default=dict, blank=True)

    operator = models.CharField(_("submit jobs as"), max_length=16, choices=Operator, blank=True)
    gang = models.CharField(_("queueing"), max_length=16, choices=Gang, blank=True)
    scheduler_name = models.CharField(
        _("scheduler name"), max_length=253, blank=True, validators=[validators.object_name]
    )
    queue = models.CharField(
        _("queue"), max_length=63, default="default", validators=[validators.object_name]
    )
    priority_classes = models.JSONField(_("priority classes"), default=dict, blank=True)
    cluster_domain = models.CharField(
        _("cluster domain"), max_length=253, default="cluster.local", validators=[validators.object_name]
    )
    allows_root = models.BooleanField(_("jobs may run as root"), default=True)
    max_retention_seconds = models.PositiveIntegerField(_("longest retention"), default=24 * 3600)
    idle_minutes = models.PositiveIntegerField(
        _("idle limit, in minutes"),
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_IDLE_MINUTES)],
    )
    max_run_seconds = models.PositiveIntegerField(
        _("longest run time"),
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_RUN_SECONDS)],
    )
    min_run_seconds = models.PositiveIntegerField(
        _("minimum run before preemption"),
        default=DEFAULT_MIN_RUN_SECONDS,
        validators=[MaxValueValidator(MAX_RUN_SECONDS)],
    )
    preempts_by_priority = models.BooleanField(_("a higher priority may preempt any job"), default=False)

    # What was observed. Write these with `update()`: `updated_at` must move only when a setting does.
    cluster = models.ForeignKey(Cluster, models.SET_NULL, null=True, editable=False, related_name="pools")
    superseded = models.BooleanField(default=False, editable=False)  # See pools.fencing.
    isolation = models.JSONField(default=dict, editable=False)  # See pools.connectivity.isolation.
    trial = models.JSONField(default=dict, editable=False)  # See jobs.lifecycle.trial.
    namespace_defaults = models.JSONField(default=dict, editable=False)  # See pools.limit_range.
    reachable = models.BooleanField(default=True, editable=False)
    problem = models.TextField(blank=True, editable=False)
    unreachable_since = models.DateTimeField(null=True, editable=False)
    add_ons = models.JSONField(default=list, editable=False)

    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["name"]
        constraints = [unique_name("pool")]

    def get_absolute_url(self) -> str:
        return reverse("pools:detail", args=[self.name])

    def clean(self) -> None:
        self.clean_each(
            node_selector=validators.labels,
            images=validators.each(validators.image),
            pull_secrets=validators.each(validators.object_name),
            excluded_nodes=validators.each(validators.object_name),
            tools_tags=validators.each(validators.image_tag),
            priority_classes=validators.priority_classes,
            declared_nodes=self._check_declared,
        )

    def _check_declared(self, nodes: int | None) -> None:
        if nodes is None:
            return
        if not 1 <= nodes <= MAX_DECLARED_NODES:
            raise ValidationError(_("Declare from 1 to %(limit)d nodes.") % {"limit": MAX_DECLARED_NODES})
        if not (self.declared_size.get("cpu") and self.declared_size.get("memory")):
            raise ValidationError(_("Also give the CPU and the memory of one node."))

    @property
    def state(self) -> str:
        return "unreachable" if not self.reachable else "closed" if self.closed else "ready"

    @property
    def local(self) -> bool:
        return self.driver == DriverName.LOCAL

    @property
    def broadcast_group(self) -> str:
        return f"pool.{self.pk}"

    @property
    def selector(self) -> dict[str, str]:
        """The labels that a node needs to be part of the pool."""
        return self.profile.settings.node_selector | self.node_selector

    @property
    def all_tolerations(self) -> list[dict]:
        """Its own, and those for the taints that reserve nodes for the profile's devices, as on GKE."""
        profile = self.profile.settings
        resources = filter(None, (profile.accelerator, *profile.extra_resources))
        implied = ({"key": name, "operator": "Exists", "effect": "NoSchedule"} for name in resources)
        return [*self.tolerations, *(each for each in implied if each not in self.tolerations)]

    @property
    def unit(self) -> str:
        return self.profile.settings.unit

    @property
    def queue_system(self) -> str:
        """Who orders the pool's jobs, if not Trainshed. AscendJobs join Volcano where it is installed."""
        implied = self.operator == Operator.ASCENDJOB and Gang.VOLCANO in self.add_ons
        return self.gang or (Gang.VOLCANO.value if implied else "")

    def team_namespaces(self) -> list[str]:
        """Return the namespaces beside its own in which its jobs may be: see `Namespace`."""
        return [each.name for each in self.namespaces.all() if each.name != self.namespace]

    def namespace_problems(self) -> dict[int, str]:
        """Return why no job can start in a workspace's own namespace, by the ID of each such workspace."""
        grants = [grant for grant in self.grants.all() if grant.namespace not in ("", self.namespace)]
        problems = {each.name: each.problem for each in self.namespaces.all()} if grants else {}
        return {
            each.workspace_id: problems[each.namespace] for each in grants if problems.get(each.namespace)
        }

    def defaults_in(self, namespace: str) -> dict:
        """Return the default requests and limits of one of its namespaces."""
        if namespace == self.namespace:
            return self.namespace_defaults
        return self.namespaces.filter(name=namespace).values_list("defaults", flat=True).first() or {}

    def snapshot(self, workspace: Workspace) -> PoolSnapshot:
        grant = self.grants.filter(workspace=workspace).first()
        flavors = list(self.flavors.all())
        folder, storage = grant.folder if grant else "", self.storage.filter(workspaces=workspace)
        uses_volcano = self.queue_system == Gang.VOLCANO
        return PoolSnapshot.model_validate(
            {name: getattr(self, name) for name in PoolSnapshot.model_fields if hasattr(self, name)}
            | {
                "profile": self.profile.data,
                "tolerations": self.all_tolerations,
                "flavors": {flavor.name: flavor.size for flavor in flavors},
                "default_size": next((flavor.size for flavor in flavors if flavor.is_default), Size()),
                "secret_names": sorted(self.secret_env),
                "storage": {item.name: item.snapshot(folder) for item in storage},
                "namespace": (grant and grant.namespace) or self.namespace,
                "folder": folder,
                "gang": self.queue_system,
                "scheduler_name": self.scheduler_name or ("volcano" if uses_volcano else ""),
                "queue": (grant and grant.queue) or self.queue,
            }
        )
