"""Pre-flight refuses what cannot work, and nothing that can."""

import re
import textwrap
from pathlib import Path

import pytest
from django.utils import timezone

from jobs.models import Job
from jobs.planning import continuations, examples
from jobs.submission import actions
from jobs.submission.preflight import check, prepare_attempt
from jobs.submission.preflight.syntax import mistakes
from pools.bootstrap import ensure_local_pool
from tests.factories import make_admin, make_workspace
from tests.jobs.planning.plans import task
from tests.pools.factories import make_node, make_pool

DIGEST = "sha256:" + "0a" * 32


@pytest.fixture
def admin(db, monkeypatch):
    monkeypatch.setattr("jobs.submission.preflight.report.cluster_checks", lambda *_: [])
    team = make_workspace()
    ensure_local_pool()
    pool = make_pool("gpu", [team], [make_node("n1")], tools_image="tools:1")
    pool.storage.create(name="disk", type="pvc", claim="disk").workspaces.add(team)
    return make_admin(workspace=team)


def spec(own, **fields):
    return {"name": "j", "kind": "single", "tasks": [own]} | fields


def errors(user, own, **fields):
    return [f"{each.field}: {each.message}" for each in check(user, spec(own, **fields)).errors]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ('cd a\npython train.py --name "run 1', 'Line 2: the quote " is not closed.'),
        ("echo it's", "Line 1: the quote ' is not closed."),
        ("if true; then\n  python train.py", "must end with `fi`"),
        ("python train.py --shape (1,2)", "Line 1: the shell cannot read"),
        ("python train.py &&", "must be followed by"),
        ("python train.py --data <DATA>", "cannot read"),
        ("torchrun --nnodes 2 \\ \ntrain.py", "Line 1: a backslash"),
        ("python train.py \\\n  --lr 1\\\t\n  --steps 2", "Line 2: a backslash"),
        ("python train.py \\\u00a0\n  --steps 2", "Line 1: a backslash"),
        ("python train.py \\ # the rate\n  lr=1", "Line 1: a backslash"),
        ("python train.py \\# the rate\n  --lr 1", "Line 1: a backslash"),
        ("mpirun \\\n -np 2 \\   ## 进程数 (两个)\n ./train", "Line 2: a backslash"),
        ("python train.py \\ # don't\n  --lr 1", "a comment cannot follow a backslash"),
        ("torchrun --nnodes $NNODES \\     --node_rank 0 train.py", "Line 1: a backslash"),
        ("python train.py --a 1 \\ --b 2 \\ --c 3", "Line 1: a backslash"),
        ("python train.py \\\n  # --a 1\n  --b 2", "Line 3: --b would be run as a program"),
        ("set -eu\npython train.py \\\n\n  --b 2\necho done", "Line 4: --b would be run"),
        ("cd a\nbash -c 'python train.py --name \"a'", 'Line 2: the quote " is not closed.'),
    ],
)
def test_a_command_that_cannot_run_is_refused_with_its_line(admin, command, expected):
    (message,) = errors(admin, task(command=command))
    assert message.startswith("tasks.0.command: ")
    assert expected in message


@pytest.mark.parametrize(
    "command",
    [
        "python train.py \\\r\n  --lr 1 # it's fine",
        "cat <<'EOF' >a.py\nprint(\"it's \\ \n--x\nEOF\npython a.py",
        "cat <<EOF\nno end",
        "cut -f1 -d\\ \n  ls",
        "tr -d \\  <a; ls my\\ folder a\\ #1",
        "python train.py --sep \\ \n  echo done",
        "python plot.py --colour \\#ff0000\nls",
        "python -c 'a = 1 \\ \n  -2'",
        "torchrun train.py --a \"b \\ \" --c 'd \\ # e'",
        "((cd a); ls)",
        "python train.py dir=${now:%Y}",
        "shopt -s extglob\nls !(a|b)",
        "python train.py\nexit\nit's only notes (from here on",
        "python train.py\n--old 1\necho done",
        "A=1",
        pytest.param("$(" * 20000 + "a" + ")" * 20000, id="nested"),
    ],
)
def test_a_command_that_can_run_is_not_refused(admin, command):
    assert errors(admin, task(command=command)) == []


def test_a_roles_command_is_checked_and_a_script_in_another_language_is_not(admin):
    own = task(command="#!/usr/bin/env python3\nprint(1)", roles={"worker": {"command": "pip install 'a"}})
    (message,) = errors(admin, own, kind="slurm")
    assert message.startswith("tasks.0.roles.worker.command: ")


def test_what_could_not_be_checked_is_said():
    assert "not checked" in str(*mistakes("a|" * 30000 + "a"))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("mpirun \\  ## why\n -np 2 \\ \n ./a \\ # c", "mpirun \\\n -np 2 \\\n ./a "),
        ("torchrun --a 1 \\    --b 2 x.py", "torchrun --a 1 \\\n  --b 2 x.py"),
        ("ls my\\ folder \\ ", "ls my\\ folder \\ "),
    ],
)
def test_stray_backslashes_are_mended(command, expected):
    assert continuations.mended(command) == expected


def test_the_examples_and_the_manuals_commands_have_no_slip():
    texts = [each.spec["tasks"][0]["command"] for each in examples.catalogue().values()]
    for page in (Path(__file__).parents[3] / "docs").glob("*.md"):
        texts += map(textwrap.dedent, re.findall(r"```(?:ba)?sh\n(.*?)```", page.read_text(), re.DOTALL))
    assert len(texts) > 15
    assert [(text, mistakes(text)) for text in texts if mistakes(text)] == []


def test_the_public_scripts_pass_and_the_vendors_lines_are_mended(shared_dir):
    scripts = {path.name: mistakes(path.read_text()) for path in shared_dir.glob("samples/*.sbatch")}
    # That one really has a quote too many.
    assert [name for name in scripts if scripts[name]] == ["accelerate-multicpu.sbatch"]
    text = "\n".join(path.read_text() for path in shared_dir.glob("reference/*.txt"))
    broken = [re.search(r"torchrun --nproc.*\\  .*", text)[0], re.search(r"mpirun \\\n(.+\n)+", text)[0]]
    for command in broken:
        assert mistakes(command)[0].blocks
        assert mistakes(continuations.mended(command)) == []


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ("Lab/Torch:V1", "Write lab/torch:V1."),
        ("registry.example/Team/a", "lower case"),
        *((image, "one tag") for image in ("lab/torch:", "a:1:2", "a:-1", "a:2.1+cu121", "a:" + "1" * 129)),
        *((image, "digest") for image in ("a@", "a@sha256:abc", "a:1@" + DIGEST.upper())),
        *(
            (image, "not an image")
            for image in (":1", "/a", "a/", "a//b", "a-/b", "a..b", "h:x/a", "a" * 256)
        ),
    ],
)
def test_an_image_name_that_no_node_takes_is_refused(admin, image, expected):
    (message,) = errors(admin, task(image=image))
    assert expected in message


@pytest.mark.parametrize(
    "image",
    ["a", "localhost:5000/a__b/c--d.e:V1_x", "Registry.Example/a", "[::1]:5000/a", f"a:1@{DIGEST}", "Hub/a"],
)
def test_a_valid_image_name_passes(admin, image):
    assert errors(admin, task(image=image)) == []


def test_a_stored_job_goes_on_though_a_new_one_would_be_refused(admin):
    job = actions.submit(admin, spec(task()))
    job.spec["tasks"][0] |= {"image": "Lab/Torch:", "command": "echo 'a"}
    assert prepare_attempt(job).errors == []
    assert len(check(admin, job.spec).errors) == 2


@pytest.fixture
def bare_machine(monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")  # Leaves the console's own Python.


@pytest.mark.usefixtures("bare_machine")
@pytest.mark.parametrize(
    ("name", "missing"), [("ddp", "“torchrun”"), ("tensorflow-mirrored", "module tensorflow")]
)
def test_an_example_that_this_machine_cannot_run_is_refused(admin, name, missing):
    example = examples.find(name).spec
    found = errors(admin, example["tasks"][0] | {"pool": "local"}, kind=example["kind"])
    assert missing in " ".join(found)


@pytest.mark.usefixtures("bare_machine")
@pytest.mark.parametrize(
    ("command", "refused"),
    [
        ("cd src && A=1 exec deepspeed train.py", True),
        ("set -e\naccelerate launch a.py\necho done", True),
        ("python3 -m torch.distributed.run a.py", True),
        ("python3 -m pip install torch && torchrun a.py", False),
        (". venv/bin/activate; torchrun a.py", False),
        ("PATH=/opt/bin:$PATH torchrun a.py", False),
        ("./prepare.sh; torchrun a.py", False),
        ("torchrun a.py || python3 a.py", False),
        ("nvidia-smi; python3 a.py", False),
        ("train() { python3 a.py; }; train", False),
        ("$LAUNCHER a.py", False),
    ],
)
def test_a_missing_program_blocks_only_where_nothing_could_provide_it(admin, command, refused):
    assert bool(errors(admin, task("local", command=command))) == refused


def test_continuing_under_another_user_is_refused_unless_it_can_write(admin):
    own = task(output={"storage": "disk"})
    first = actions.submit(admin, spec(own)).pk
    Job.objects.update(state="failed", started_at=timezone.now())
    (message,) = errors(admin, own | {"run_as_user": 2000}, continues=first)
    assert message.startswith("tasks.0.run_as_user: ")
    assert "as user 1000" in message
    for identity in ({}, {"run_as_user": 0}, {"run_as_user": 2000, "groups": [1000]}):
        assert errors(admin, own | identity, continues=first) == []
    Job.objects.update(started_at=None)
    assert errors(admin, own | {"run_as_user": 2000}, continues=first) == []
