import copy
import json
import random
import textwrap

import pytest
import yaml

from jobs.planning.findings import Invalid
from jobs.submission.importers import MAX_BYTES
from tests.jobs.submission.importers.files import cards, manifest, pod, replicas, task, unmentioned

JOB = """\
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: 007
spec:
  pytorchReplicaSpecs:
    Master: &role
      replicas: 1
      template:
        spec:
          containers:
            - image: train:1
              command: [torchrun, a.py, 1e-4]
              env:
                - {name: VERSION, value: 1.10}
                - {name: FAST, value: no}
    Worker:
      <<: *role
      replicas: "3"
"""
SPEC = "name: sft\nkind: single\ntasks:\n  - pool: cpu\n    image: train:1\n    command: train\n"


def test_anchors_are_expanded_and_scalars_stay_as_written(imported):
    result = imported(JOB)
    assert (result.spec["name"], result.spec["env"]) == ("007", {"VERSION": "1.10", "FAST": "no"})
    assert (task(result)["instances"], task(result)["command"]) == (4, "torchrun a.py 1e-4")


def test_a_file_as_people_save_it_gives_the_same_job(imported):
    for saved in [
        "\ufeff" + JOB.replace("\n", "\r\n"),
        JOB.replace("\n", "\r"),
        f"---\n# nothing\n---\n{JOB}---\n",
        f"kind: Service\napiVersion: v1\n---\n\ufeff{JOB}",
        textwrap.indent(JOB, "    "),
        JOB.replace("  ", "\xa0\xa0").replace("kind: ", "kind:\xa0").replace("- ", "-\xa0"),
        f"```yaml\n{JOB}```\n",
        "apiVersion: v1\nkind: List\nitems:\n-\n" + textwrap.indent(JOB, "  "),
        JOB.replace("PyTorchJob", "pytorchjob "),
    ]:
        assert imported(saved).spec == imported(JOB).spec


def test_json_is_read_even_when_indented_with_tabs(imported):
    assert imported(json.dumps(pod(), indent="\t")).spec == imported(pod()).spec


@pytest.mark.parametrize(
    "placeholder", ["<YOUR_IMAGE>", "${IMAGE}", "$REGISTRY/train", "{{ .Values.image }}", "{{ name }}:1"]
)
def test_an_unfilled_placeholder_leaves_its_field_empty_with_a_note(imported, placeholder):
    for text, line in ((JOB, 12), (SPEC, 5)):
        result = imported(text.replace("train:1", placeholder))
        assert "image" not in task(result)
        assert [note for note in result.notes if note.startswith(f"Line {line}:") and "placeholder" in note]


def test_a_repeated_key_and_a_value_out_of_range_are_noted(imported):
    result = imported(JOB + "      replicas: 999999\n")
    assert not unmentioned(
        result, "Line 20: replicas is given twice", "instances was left out. Enter 4096 or less"
    )


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 30)
)
TEXT_BOMB = "kind: Pod\na: &a " + "x" * 100_000 + "\nb: [" + "*a, " * 1000 + "]"
DOUBLING = [{"name": f"V{n}", "value": f"$(V{n - 1})$(V{n - 1})"} for n in range(60)]
REFUSALS = {
    "nothing to import": " \n# a comment\n",
    "Line 1: This is not a manifest": "python train.py",
    "Line 4: It is indented with a tab": JOB.replace("  name: 007", "\tname: 007"),
    "Line 8: This is not valid YAML": JOB.replace("replicas: 1", "replicas: 1: 2"),
    "Line 19: This is not valid YAML": JOB.replace('"3"', '"3'),
    "Line 18: This alias has no anchor": JOB.replace("&role", ""),
    "Line 1: This alias has no anchor": "a: &a [*a]",
    "Line 5: The job has no spec.pytorchReplicaSpecs": JOB.replace("pytorchReplicaSpecs", "replicaSpecs"),
    "Line 17: A pytorch job has no role Helper": JOB.replace("Worker:", "Helper:"),
    "Line 4: containers should be a list": "kind: Pod\nspec:\n  a: 1\n  containers: {image: x}",
    "Line 3: Fill in the template": "kind: Pod\nspec:\n  {{- if .Values.x }}\n  a: 1\n  {{- end }}",
    "cannot import a Deployment": "apiVersion: apps/v1\nkind: Deployment",
    "Line 2: It holds a control character": "kind: Pod\na: \x1b[0m",
    "not UTF-8": JOB.encode("utf-16").decode(errors="replace"),
    "Line 7: tasks.0.instance: There is no such field": SPEC + "    instance: 8\n",
    "larger than the limit": "#" * (MAX_BYTES + 1),
    "nested more than": "[" * 100 + "]" * 100,
    "aliases expanded, the file passes the limit of 100000 values": ALIAS_BOMB,
    "aliases expanded, the file is larger": TEXT_BOMB,
    "the variables are too long": yaml.safe_dump(pod(env=DOUBLING)),
}


def test_a_file_that_cannot_be_read_gets_its_line_and_cause(imported):
    for cause, text in REFUSALS.items():
        with pytest.raises(Invalid, match=cause):
            imported(text)


def places(data):
    for key, value in list(data.items() if isinstance(data, dict) else enumerate(data)):
        yield data, key
        if isinstance(value, dict | list):
            yield from places(value)


def test_a_wrong_value_anywhere_is_imported_or_refused_but_never_crashes(imported):
    container = {
        "resources": cards(1),
        "env": [{"name": "A", "value": "1"}],
        "volumeMounts": [{"name": "v", "mountPath": "/v"}],
    }
    roles = {"Master": replicas(1, **container), "Worker": replicas(2)}
    originals = [
        pod({"volumes": [{"name": "v", "hostPath": {"path": "/mnt/scratch"}}]}, **container),
        manifest("PyTorchJob", pytorchReplicaSpecs=roles, runPolicy={"backoffLimit": 1}),
        manifest("Job", "batch.volcano.sh/v1", tasks=list(roles.values()), plugins={"mpi": []}),
        yaml.safe_load(
            SPEC + "    resources: {cpu: 1}\n    mounts: [{storage: disk, path: /d}]\nenv: {A: b}"
        ),
    ]
    wrong = [
        None,
        "",
        "%(x)s",
        "<X>",
        "\0",
        "a\nb",
        -1,
        0,
        10**30,
        [],
        ["x"],
        [[1]],
        [None],
        {"a": {"b": 1}},
        "x" * 2000,
    ]
    chance, outcomes = random.Random(7), set()
    for _ in range(150):
        document = copy.deepcopy(chance.choice(originals))
        parent, key = chance.choice(list(places(document)))
        parent[key] = copy.deepcopy(chance.choice(wrong))
        try:
            outcomes.add(bool(imported(document, pool="nvidia").spec))
        except Invalid:
            outcomes.add(False)
    assert outcomes == {True, False}
