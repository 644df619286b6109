from itertools import groupby
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.text import format_lazy
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.bootstrap import DEFAULT_WORKSPACE
from accounts.models import Workspace
from core import yaml_text
from core.variables import SecretVariablesField, VariablesField
from pools.changes import LOCAL_SETTINGS
from pools.kube.credentials import placed_files, placed_folder
from pools.kubeconfig import PLUGIN_REFUSED, Kubeconfig, read_kubeconfig
from pools.models import Pool, Profile
from pools.models.pool import DEFAULT_MIN_RUN_SECONDS, DEFAULT_PROFILE, CredentialSource, Operator
from pools.profiles.built_in import description_of
from pools.validators import MAX_CARDS
from pools.web.forms.base import ChangeForm
from pools.web.forms.fields import (
    CODE,
    KEPT,
    BytesField,
    CpuField,
    DurationField,
    LabelsField,
    PriorityClassesField,
    SecretTextarea,
    TolerationsField,
)

CLUSTER_FIELDS = ("credentials", "upload", "kubeconfig", "kubeconfig_file", "namespace")
HARDWARE_FIELDS = ("profile", "node_selector", "tolerations")
DECLARED = ("cpu", "memory", "accelerators", "storage")
VENDORS = {"nvidia": "NVIDIA", "ascend": "Ascend", "ppu": "PPU", "cpu": "CPU"}


class PoolForm(ChangeForm):
    upload = forms.FileField(label=_("Upload a kubeconfig"), required=False, widget=forms.FileInput(KEPT))
    kubeconfig = forms.CharField(
        label=_("Or paste it"),
        required=False,
        strip=False,
        widget=SecretTextarea(CODE | KEPT | {"rows": 5, "placeholder": "apiVersion: v1\nkind: Config"}),
        help_text=_("It must hold its credentials inline. It is encrypted, and never shown again."),
    )
    kubeconfig_file = forms.ChoiceField(label=_("File on the server"), required=False)
    profile = forms.ModelChoiceField(
        Profile.objects.all(),
        label=_("Profile"),
        to_field_name="name",
        help_text=_("The accelerator and the network, with the mounts and variables that they need."),
    )
    node_selector = LabelsField(
        "gpu-model=a100",
        label=_("Node selector"),
        help_text=_("One KEY=VALUE a line, such as host-arch=huawei-arm. Empty: every node of the cluster."),
    )
    tolerations = TolerationsField(
        "team=vision:NoSchedule",
        label=_("Tolerations"),
        help_text=_(
            "The taints that jobs may ignore, one a line, as KEY[=VALUE][:EFFECT]. "
            "The accelerator's own taint needs no line."
        ),
    )
    shown_when = {
        "upload": ("credentials", "upload"),
        "kubeconfig": ("credentials", "upload"),
        "kubeconfig_file": ("credentials", "file"),
    }

    class Meta:
        model = Pool
        fields = ["name", "description", "credentials", "kubeconfig_file", "namespace", *HARDWARE_FIELDS]
        widgets = {"credentials": forms.RadioSelect}
        help_texts = {"name": _("Job specs refer to it, so it cannot be changed later.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["profile"] = self.instance.profile.name if self.instance.pk else DEFAULT_PROFILE
        self.fields["profile"].widget.choices = _profile_choices()
        placed: Any = self.fields["kubeconfig_file"]
        files = filter(None, dict.fromkeys([*placed_files(), self.instance.kubeconfig_file]))
        placed.choices = [("", "–"), *((name, name) for name in files)]
        placed.help_text = format_lazy(
            _("Whoever runs the server puts these in {folder}. Only they may use exec plugins."),
            folder=placed_folder(),
        )

    @property
    def refused_a_plugin(self) -> bool:
        return self.has_error("kubeconfig", PLUGIN_REFUSED)

    def clean(self) -> None:
        if self.cleaned_data.get("credentials") != CredentialSource.UPLOAD:
            return
        try:
            if given := self._given_kubeconfig():
                self.take(given)
        except ValidationError as error:
            self.add_error("kubeconfig", error)

    def take(self, given: Kubeconfig) -> None:
        self.instance.kubeconfig = given.text

    def _given_kubeconfig(self) -> Kubeconfig | None:
        upload, text = self.cleaned_data.get("upload"), self.cleaned_data.get("kubeconfig", "")
        if upload and text.strip():
            raise ValidationError(gettext("A file is chosen too. Give the file or the text, not both."))
        if upload:
            try:
                text = upload.read(yaml_text.MAX_CHARACTERS + 1).decode()
            except UnicodeDecodeError as error:
                raise ValidationError(gettext("The file is not UTF-8 text. Save it as UTF-8.")) from error
        return read_kubeconfig(text) if upload or text.strip() else None


class NewPoolForm(PoolForm):
    workspaces = forms.ModelMultipleChoiceField(
        Workspace.objects.all(),
        label=_("Grant it to"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("Workspaces that share a pool are not isolated from each other's code."),
    )
    sections = {
        "": ("name", "description"),
        _("Cluster"): CLUSTER_FIELDS,
        _("Hardware"): HARDWARE_FIELDS,
        _("Access"): ("workspaces",),
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["workspaces"] = Workspace.objects.filter(name=DEFAULT_WORKSPACE)
        self.fields["namespace"].required = False
        self.fields["namespace"].help_text = _("Where jobs run. Empty: the kubeconfig's, or else “default”.")

    def clean(self) -> None:
        super().clean()
        if self.cleaned_data.get("namespace") == "":
            self.cleaned_data["namespace"] = "default"

    def take(self, given: Kubeconfig) -> None:
        super().take(given)
        if self.cleaned_data.get("namespace") == "":
            self.cleaned_data["namespace"] = given.namespace


class SettingsForm(PoolForm):
    declared_cpu = CpuField("64", label=_("CPU of one node"))
    declared_memory = BytesField("512Gi", label=_("Memory of one node"))
    declared_accelerators = forms.IntegerField(
        label=_("Accelerators of one node"), required=False, min_value=0, max_value=MAX_CARDS
    )
    declared_storage = BytesField("1000Gi", label=_("Ephemeral storage of one node"))
    retention_hours = forms.FloatField(
        label=_("Longest retention, in hours"),
        min_value=0,
        max_value=24 * 365,
        help_text=_("How long a job may keep its containers and their resources after its command ends."),
    )
    max_run_seconds = DurationField(
        3600,
        label=_("Longest run time, in hours"),
        help_text=_("Jobs end after this long, whatever their own time limit. Empty: no limit."),
    )
    min_run_seconds = DurationField(
        60,
        label=_("Minimum run, in minutes"),
        help_text=_("No job is preempted before it has run for this long. Empty: 5."),
    )
    priority_classes = PriorityClassesField(
        "high=50",
        label=_("Priority classes"),
        help_text=_(
            "One CLASS=PRIORITY a line. Jobs of that priority or more get the class: "
            "a PriorityClass with Volcano, a WorkloadPriorityClass with Kueue."
        ),
    )
    env = VariablesField(label=_("Default variables"))
    secret_env = SecretVariablesField(label=_("Secret variables"))
    sections = {
        "": ("description",),
        _("Cluster"): (*CLUSTER_FIELDS, "cluster_domain"),
        _("Hardware"): HARDWARE_FIELDS,
        _("Declared capacity"): ("declared_nodes", *(f"declared_{name}" for name in DECLARED)),
        _("Operator and queue"): ("operator", "gang", "scheduler_name", "queue", "priority_classes"),
        _("Limits"): ("allows_root", "max_run_seconds", "retention_hours", "idle_minutes"),
        _("Preemption"): ("preempts_by_priority", "min_run_seconds"),
        _("Variables"): ("env", "secret_env"),
    }

    class Meta(PoolForm.Meta):
        fields = [
            *PoolForm.Meta.fields,
            *(
                "declared_nodes",
                "operator",
                "gang",
                "scheduler_name",
                "queue",
                "priority_classes",
                "cluster_domain",
                "allows_root",
                "idle_minutes",
                "max_run_seconds",
                "min_run_seconds",
                "preempts_by_priority",
                "env",
                "secret_env",
            ),
        ]
        help_texts = {
            "declared_nodes": _(
                "For a serverless or autoscaled pool, or one whose nodes Trainshed may not see: the most "
                "nodes that it can have. Empty: use the cluster's real nodes."
            ),
            "operator": _("The operators that the check-up found. Other kinds of job still use plain pods."),
            "gang": _("Volcano or Kueue decides the order of jobs, and starts each one whole."),
            "scheduler_name": _("Empty: “volcano” with Volcano, else the cluster's default."),
            "queue": _("The Volcano queue or Kueue local queue. A workspace's grant can name another."),
            "cluster_domain": _("The end of the cluster's own DNS names. The check-up tells if it differs."),
            "allows_root": _("Slurm jobs need this for their daemons."),
            "preempts_by_priority": _("Otherwise only jobs that are marked preemptible give way."),
            "idle_minutes": _(
                "When a job's accelerators have all been idle for this long, its owner is told. It is "
                "stopped later, and only if another job waits for them. Empty: never."
            ),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        pool = self.instance
        self.initial.update({f"declared_{name}": amount for name, amount in pool.declared_size.items()})
        self.initial["retention_hours"] = f"{pool.max_retention_seconds / 3600:.8g}"
        self.fields["secret_env"].widget.attrs |= KEPT
        if pool.kubeconfig:
            self.fields["kubeconfig"].help_text = _("Leave both empty to keep the stored credentials.")
        operator: Any = self.fields["operator"]
        operator.choices = [
            each for each in Operator.choices if each[0] in ("", pool.operator, *pool.add_ons)
        ]
        if pool.local:
            kept = {*LOCAL_SETTINGS, "retention_hours"}
            self.fields = {name: field for name, field in self.fields.items() if name in kept}

    def clean_min_run_seconds(self) -> int:
        seconds = self.cleaned_data["min_run_seconds"]
        return DEFAULT_MIN_RUN_SECONDS if seconds is None else seconds

    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        self.instance.max_retention_seconds = round(given.get("retention_hours", 0) * 3600)
        self.instance.declared_size = {
            n: given[f"declared_{n}"] for n in DECLARED if given.get(f"declared_{n}")
        }


def _profile_choices() -> list[tuple[str, list[tuple[str, str]]]]:
    def group(profile: Profile) -> str:
        return VENDORS[profile.settings.vendor] if profile.built_in else gettext("Your own")

    profiles = sorted(Profile.objects.all(), key=lambda profile: (profile.built_in, group(profile)))
    return [
        (
            title,
            [(each.name, " · ".join(filter(None, (each.name, description_of(each))))) for each in members],
        )
        for title, members in groupby(profiles, group)
    ]
