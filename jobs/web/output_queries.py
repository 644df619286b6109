"""What a request for a job's output names. The job page and the API share it."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django.http import Http404, QueryDict
from django.utils.translation import gettext as _
from rest_framework import serializers

from core.api.errors import validated
from core.api.pagination import PageQuery
from jobs.files.folders import Folder, FolderPage, Unreadable
from jobs.files.output import START_SECONDS, Output, outputs_of
from jobs.models import Job
from jobs.planning.spec.values import sub_path
from jobs.submission.resolve import last_or_next_resolved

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
    node = serializers.CharField(
        default="",
        allow_blank=True,
        max_length=253,
        help_text="For a host folder: one of the list's `nodes`.",
    )
    path = serializers.CharField(
        default="", allow_blank=True, trim_whitespace=False, max_length=4096, help_text="Within the output."
    )

    def validate_path(self, path: str) -> str:
        try:
            return sub_path(path)
        except ValueError as failure:
            raise serializers.ValidationError(str(failure)) from failure


class ListQuery(OutputQuery, PageQuery):
    cursor = serializers.CharField(default="", allow_blank=True, trim_whitespace=False, max_length=4096)


class FileQuery(OutputQuery):
    limit = serializers.IntegerField(required=False, min_value=1, help_text="Only the first so many bytes.")
    inline = serializers.BooleanField(default=False, help_text="Show a picture instead of saving it.")


class ArchiveQuery(OutputQuery):
    type = serializers.ChoiceField(["zip", "tar"], default="zip")


@dataclass(frozen=True)
class OutputPath:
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
    def folder(self) -> Folder:
        if self.output.folder is None:
            raise Unreadable(
                _("The console cannot reach these files. They are at %(place)s.")
                % {"place": self.output.location}
            )
        return self.output.folder

    @property
    def query(self) -> str:
        """The parameters that name its output."""
        return urlencode(
            {"pool": self.output.pool} | ({"node": self.output.node} if self.output.node else {})
        )

    def page(self) -> FolderPage:
        with closing(self.folder) as folder:
            return folder.list(self.path, self.given["cursor"], self.given["limit"])


def find_output_path(
    job: Job, query: type[OutputQuery], parameters: QueryDict, wait: float | None = START_SECONDS
) -> OutputPath:
    """Return the output and path that a request names. Raises the API's ValidationError, or Http404."""
    given = validated(query, parameters)
    outputs = outputs_of(job, last_or_next_resolved(job), given["node"], wait)
    output = next((each for each in outputs if given["pool"] in ("", each.pool)), None)
    if output is None:
        raise Http404
    if given["node"] and output.folder and given["node"] not in output.nodes:
        raise serializers.ValidationError({"node": _("The job has no host folder on this node.")})
    return OutputPath(outputs, output, given)
