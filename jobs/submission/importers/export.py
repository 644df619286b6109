"""A job as a spec, or as manifests that `kubectl apply` runs without the console."""

import base64
import hashlib
import json
from typing import Any

import yaml
from django.utils.translation import gettext as _

from jobs.models import Job
from jobs.planning import KINDS, invalid, make_plan
from jobs.planning.plan import new_job_id
from jobs.planning.render import MASK, standalone
from jobs.planning.render.fetching import ARCHIVE
from jobs.planning.spec import parse
from jobs.submission.importers.notes import Notes
from jobs.submission.importers.reading import read_documents
from jobs.submission.importers.tree import YamlNode
from jobs.submission.preflight import prepare_attempt

# The manifests carry their spec in a ConfigMap, since pods do not say all that a spec does.
SPEC_KEY = "trainshed-spec.yaml"
DIGEST_KEY = "manifests.sha256"


class Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style: str | None
        if not text.replace("\n", "").isprintable():
            style = '"'
        elif "\n" in text:
            # A line of nothing but spaces would not survive being pasted.
            style = '"' if " \n" in text or text.endswith("\n\n") else "|"
        else:
            # kubectl reads more as numbers and booleans than PyYAML does: 1e-4, 0o7, y, n.
            style = "'" if len(text) == 1 or text[:1] in "+-.0123456789" else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


Dumper.add_representer(str, Dumper.represent_text)


def dump(*documents: Any) -> str:
    return yaml.dump_all(documents, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=10**9)


def export_spec(job: Job) -> str:
    return dump(parse(job.spec).stored())


def export_manifests(job: Job) -> str:
    """Return the job as manifests. Raises Invalid for a job that cannot run without the console."""
    # A new ID keeps these objects, and their output folder, apart from those of the job itself.
    fresh = {"replaced": {}, "job_id": new_job_id(), "attempt": 1, "placements": {}}
    plan = make_plan((job.last_resolved() or prepare_attempt(job).plan.resolved).model_copy(update=fresh))
    if any(origin.streamed for origin in plan.resolved.origins.values()):
        message = _(
            "The upload is too large for a manifest. Keep the code in a bucket, in git or on a volume."
        )
        raise invalid("", message)
    manifests = standalone(KINDS[plan.spec.kind].without_console(plan))
    add_upload(job, manifests)
    metadata = manifests[0]["metadata"]
    record = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata | {"name": f"{metadata['name']}-spec"},
        "data": {SPEC_KEY: export_spec(job), DIGEST_KEY: digest(manifests)},
    }
    advice = [_("Run with “kubectl apply --server-side -f FILE”; clean up with “kubectl delete -f FILE”.")]
    if any("stringData" in manifest for manifest in manifests):
        advice.append(_("First replace each %(mask)s in a Secret with its value.") % {"mask": MASK})
    return "".join(f"# {line}\n" for line in advice) + dump(record, *manifests)


def add_upload(job: Job, manifests: list[dict[str, Any]]) -> None:
    """Put uploaded code into its Secret. Unlike a secret value, nobody could type it back in."""
    for manifest in manifests:
        if manifest["kind"] == "Secret" and ARCHIVE in manifest.get("data", {}):
            upload = job.workspace.uploads.filter(pk=job.spec["tasks"][0]["code"]["upload"].lower()).first()
            if upload is None:
                raise invalid("", _("This job's uploaded code is no longer kept."))
            manifest["data"][ARCHIVE] = base64.b64encode(upload.path.read_bytes()).decode()


def embedded_spec(documents: list[YamlNode], notes: Notes) -> YamlNode | None:
    """Return the spec inside manifests that `export_manifests` wrote."""
    config_maps = (each for each in documents if each.at("kind").word() == "ConfigMap")
    record = next((each for each in config_maps if each.at("data", SPEC_KEY)), None)
    if record is None:
        return None
    manifests = [each.plain() for each in documents if each is not record]
    if record.at("data", DIGEST_KEY).word() != digest(manifests):
        message = _(
            "These manifests were edited after their export. Their spec was imported, without the edits."
        )
        notes.add(message, record)
    return next(iter(read_documents(record.at("data", SPEC_KEY).text(), notes)), None)


def digest(manifests: list[dict[str, Any]]) -> str:
    unchanging = [as_written(manifest) for manifest in manifests if manifest.get("kind") != "Secret"]
    return hashlib.sha256(json.dumps(unchanging, sort_keys=True).encode()).hexdigest()


def as_written(value: Any) -> Any:
    """Turn scalars into text, which is how an import reads them."""
    if isinstance(value, dict):
        return {key: as_written(each) for key, each in value.items()}
    if isinstance(value, list):
        return [as_written(each) for each in value]
    return value if value is None or isinstance(value, str) else json.dumps(value)
