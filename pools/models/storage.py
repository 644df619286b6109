import re
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from accounts.encryption import EncryptedTextField
from accounts.models import Workspace
from pools import validators
from pools.models.names import Named, unique_name
from pools.models.pool import Pool
from pools.snapshot import StorageSnapshot


class StorageType(models.TextChoices):
    PVC = "pvc", _("Persistent volume claim")
    NFS = "nfs", _("NFS export")
    HOST = "host", _("Host folder")
    BUCKET = "bucket", _("S3-compatible bucket")


class Scheme(models.TextChoices):
    S3 = "s3", _("s3:// (Amazon S3, MinIO and others)")
    OBS = "obs", _("obs:// (Huawei Cloud OBS)")
    OSS = "oss", _("oss:// (Alibaba Cloud OSS)")


class Addressing(models.TextChoices):
    AUTO = "auto", _("As the service needs")
    PATH = "path", _("Path: endpoint/bucket (MinIO)")
    VIRTUAL = "virtual", _("Virtual host: bucket.endpoint (OBS, OSS, Amazon S3)")
    DOMAIN = "domain", _("Custom domain: the endpoint is the bucket's own")


# Huawei OBS, Alibaba OSS, Tencent COS and Volcengine TOS refuse path addressing.
VIRTUAL_HOST_DOMAINS = re.compile(
    r".*\.(myhuaweicloud\.(com|eu)|aliyuncs\.com|myqcloud\.com|i?volces\.com)\.?"
)
LOCAL_TYPES = (StorageType.HOST, StorageType.BUCKET)
NEEDED = {
    "pvc": ("claim",),
    "nfs": ("server", "path"),
    "host": ("path",),
    "bucket": ("bucket", "endpoint", "access_key", "secret_key"),
}
OPTIONAL = {"bucket": ("claim", "cluster_endpoint", "region", "ca_certificate", "session_token")}
TYPED_FIELDS = {field for fields in (*NEEDED.values(), *OPTIONAL.values()) for field in fields}


def _required(value: str) -> None:
    if not value:
        raise ValidationError(_("This type of storage needs this."))


class Storage(Named):
    """A volume or a bucket that an admin offers in a pool."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="storage")
    type = models.CharField(_("type"), max_length=16, choices=StorageType)
    read_only = models.BooleanField(_("read-only"), default=False)
    common = models.BooleanField(_("common to its workspaces"), default=False)  # Their folders do not apply.
    workspaces = models.ManyToManyField(Workspace, related_name="storage", blank=True)

    claim = models.CharField(_("claim"), max_length=253, blank=True, validators=[validators.object_name])
    server = models.CharField(_("NFS server"), max_length=253, blank=True, validators=[validators.host])
    path = models.CharField(_("path"), max_length=1000, blank=True, validators=[validators.absolute_path])

    bucket = models.CharField(_("bucket"), max_length=255, blank=True, validators=[validators.bucket])
    scheme = models.CharField(_("service"), max_length=8, choices=Scheme, default=Scheme.S3)
    endpoint = models.CharField(_("endpoint"), max_length=500, blank=True)
    cluster_endpoint = models.CharField(_("in-cluster endpoint"), max_length=500, blank=True)
    region = models.CharField(_("region"), max_length=63, blank=True, validators=[validators.region])
    addressing = models.CharField(_("addressing"), max_length=8, choices=Addressing, default=Addressing.AUTO)
    ca_certificate = models.TextField(_("CA certificate"), blank=True)
    access_key = EncryptedTextField(_("access key"), blank=True, validators=[validators.access_key])
    secret_key = EncryptedTextField(_("secret key"), blank=True, validators=[validators.access_key])
    session_token = EncryptedTextField(_("session token"), blank=True, validators=[validators.access_key])

    class Meta:
        ordering = ["name"]
        constraints = [unique_name("storage", "pool")]

    def clean(self) -> None:
        if self.type not in NEEDED:
            return
        if self.pool.local and self.type not in LOCAL_TYPES:
            raise ValidationError({"type": _("This machine can offer only host folders and buckets.")})
        for field in TYPED_FIELDS - {*NEEDED[self.type], *OPTIONAL.get(self.type, ())}:
            setattr(self, field, "")
        self.clean_each(**dict.fromkeys(NEEDED[self.type], _required))
        self.clean_each(
            endpoint=self._clean_endpoint,
            cluster_endpoint=self._clean_endpoint,
            ca_certificate=validators.clean_certificates,
        )

    def _clean_endpoint(self, text: str) -> str:
        if not text:
            return ""
        address = urlsplit(validators.clean_url(text))
        virtual = self.addressing_at(address.geturl()) == Addressing.VIRTUAL
        if address.path or (virtual and address.netloc.startswith(f"{self.bucket}.")):
            raise ValidationError(_("Give the service's address alone, without the bucket's name."))
        return address.geturl()

    def addressing_at(self, endpoint: str) -> str:
        """Return the addressing for one of the two endpoints, with "auto" decided."""
        if self.addressing != Addressing.AUTO:
            return str(self.addressing)
        return "virtual" if VIRTUAL_HOST_DOMAINS.fullmatch(urlsplit(endpoint).hostname or "") else "path"

    @property
    def location(self) -> str:
        places = {
            "pvc": self.claim,
            "nfs": f"{self.server}:{self.path}",
            "host": self.path,
            "bucket": f"{self.scheme}://{self.bucket}/",
        }
        return places[self.type]

    @property
    def pod_endpoint(self) -> str:
        """Where the pool's pods reach the bucket."""
        return self.cluster_endpoint or self.endpoint

    def folder_for(self, granted: str) -> str:
        """Return the folder to which a workspace is confined here, given the one in its grant."""
        return "" if self.common else granted

    def snapshot(self, granted_folder: str = "") -> StorageSnapshot:
        snapshot = StorageSnapshot.model_validate(self, from_attributes=True)
        snapshot.folder = self.folder_for(granted_folder)
        return snapshot
