"""What a request for a job's output names. The job page and the API share it."""

from dataclasses import dataclass
from typing import Any

from django.http import Http404, QueryDict
from django.utils.translation import gettext as _
from rest_framework import serializers

from jobs.files.folders import BucketFolder, DiskFolder, Unreadable
from jobs.files.output import Output, outputs_of
from jobs.models import Job
from jobs.spec.values import sub_path

# Formats that hold no script, so a browser may draw them. SVG and HTML are previewed as text.
PICTURES = {
    "png": "image/png",
    "jpg": "image/jpeg",
    "jpeg": "image/jpeg",
    "gif": "image/gif",
    "webp": "image/webp",
}


class OutputQuery(serializers.Serializer):
    pool = serializers.CharField(
        default="", allow_blank=True, help_text="For a cross-pool job: whose output."
    )
    path = serializers.CharField(
        default="", allow_blank=True, trim_whitespace=False, max_length=4096, help_text="Within the output."
    )

    def validate_path(self, path: str) -> str:
        try:
            return sub_path(path)
        except ValueError as failure:
            raise serializers.ValidationError(str(failure)) from failure


class ListQuery(OutputQuery):
    cursor = serializers.CharField(default="", allow_blank=True, trim_whitespace=False, max_length=4096)


class FileQuery(OutputQuery):
    limit = serializers.IntegerField(required=False, min_value=1, help_text="Only the first so many bytes.")
    inline = serializers.BooleanField(default=False, help_text="Show a picture instead of saving it.")


@dataclass(frozen=True)
class Place:
    outputs: list[Output]
    output: Output
    given: dict[str, Any]

    @property
    def path(self) -> str:
        return self.given["path"]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def picture_type(self) -> str:
        return PICTURES.get(self.name.rpartition(".")[2].lower(), "")

    @property
    def folder(self) -> DiskFolder | BucketFolder:
        if self.output.folder is None:
            raise Unreadable(
                _("The console cannot reach these files. They are at %(place)s.")
                % {"place": self.output.location}
            )
        return self.output.folder


def find_place(job: Job, query: type[OutputQuery], parameters: QueryDict) -> Place:
    """Raises the API's ValidationError, or Http404 if the job has no such output."""
    asked = query(data=parameters)
    asked.is_valid(raise_exception=True)
    outputs = outputs_of(job)
    output = next((each for each in outputs if asked.validated_data["pool"] in ("", each.pool)), None)
    if output is None:
        raise Http404
    return Place(outputs, output, asked.validated_data)
