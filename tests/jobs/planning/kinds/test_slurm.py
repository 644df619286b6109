import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.planning.kinds import KINDS
from jobs.planning.kinds.slurm import directives, submission_of
from jobs.planning.kinds.slurm.config import file_name
from tests.jobs.planning.plans import plan_of, rendered, task

SLURM = KINDS["slurm"]
SIZE = {"cpu": 16, "memory": "64Gi", "accelerators": 4}


def script(*lines):
    return "\n".join(["#!/bin/bash", *(f"#SBATCH {line}" for line in lines), "srun train"])


def slurm_plan(command, resources=SIZE, **fields):
    return plan_of(task(instances=2, resources=resources, command=command), kind="slurm", **fields)


def mounted(plan):
    return rendered(plan, "ConfigMap")[0]["data"]["usr_config_user_script"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--nodes=2 --nodes 3 -N4 -N 5", ["--nodes=2", "--nodes=3", "--nodes=4", "--nodes=5"]),
        ("-J a#b", ["--job-name=a"]),
        ("""-J "a #b"' c'\\ d -o $HOME/x   \t# 作业名 it's""", ["--job-name=a #b c d", "--output=$HOME/x"]),
        ("--exclusive --requeue -p gpu", ["--exclusive", "--requeue", "--partition=gpu"]),
        ("--comment='' --tasks-per-node=2", ["--comment", "--ntasks-per-node=2"]),
        ("", []),
    ],
)
def test_directives_are_read_as_sbatch_reads_them(line, expected):
    header = directives.parse(script(line))
    assert ([str(each) for each in header.directives], header.problems) == (expected, [])


def test_lines_that_sbatch_would_pass_over_or_refuse_are_named():
    text = "#!/bin/sh\n\n  #SBATCH -N 2\n##SBATCH -N 3\n"
    text += "#SBATCH --job-name = x\n#SBATCH -J 'x\n#SBATCH -N\nls\n#SBATCH -N 4"
    header = directives.parse(text)
    assert (header.directives, header.indented, header.late) == ([], [3], [9])
    assert [each.line for each in header.problems] == [5, 6, 7]
    assert directives.parse("\ufeff" + text.replace("\n", "\r\n")) == header
    found = list(SLURM.check(slurm_plan(text)))
    assert [each.message.split()[1] for each in found] == ["5", "6", "7", "9:", "3:"]
    assert not any(each.blocks for each in found)


def test_times_memory_and_cards_are_read_in_every_form():
    times = ["5", "5:30", "1:00:01", "2-3", "1-0:30", "1-0:0:1", "UNLIMITED", "soon"]
    assert list(map(directives.seconds, times)) == [300, 330, 3601, 183600, 88200, 86401, 0, None]
    assert list(map(directives.megabytes, ["512", "2g", "1TB", "0", "x"])) == [512, 2048, 2**20, 0, None]
    asked = directives.parse(script("--gres=gpu --gres=nic:2,gpu:a100:4 --gres=nic:2 -G l40s:2")).directives
    assert list(map(directives.cards, asked)) == [1, 4, None, 2]


def test_the_sbatch_line_comes_from_the_chosen_resources_and_the_script_is_mounted_as_written():
    text = script("--job-name=mnist_cnn_tb   # 作业名", "--output=/mnt/test/mnist_train_%j.out")
    plan = slurm_plan(text)
    assert SLURM.suggestions(plan)[0].text == (
        "sbatch --job-name=mnist_cnn_tb --output=/mnt/test/mnist_train_%j.out --nodes=2 --ntasks=2 "
        "--ntasks-per-node=1 --cpus-per-task=16 --gres=gpu:4 --mem=65536M --exclusive /usr/config/user_script"
    )
    assert mounted(plan) == text + "\n"
    assert list(SLURM.check(plan)) == []
    assert [(each.role, each.size.accelerators) for each in plan.instances] == [
        ("master", 0),
        ("worker", 4),
        ("worker", 4),
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--ntasks-per-node=4", "--ntasks=8 --ntasks-per-node=4 --cpus-per-task=4"),
        ("--ntasks-per-node=8 -c 2", "--ntasks=16 --ntasks-per-node=8 --cpus-per-task=2"),
        ("--ntasks-per-node=8 --gres=gpu:8", "--ntasks-per-node=4 --cpus-per-task=4 --gres=gpu:4"),
        ("--ntasks-per-node=64", "--ntasks=8 --ntasks-per-node=4"),
        (
            "-N 4 -n 4 --gpus-per-task=8 -c 96",
            "--ntasks=2 --ntasks-per-node=1 --cpus-per-task=16 --gpus-per-task=4",
        ),
        ("-n 5", "--nodes=2 --ntasks=5 --cpus-per-task=5"),
        ("--mem-per-gpu=16G", "--gres=gpu:4 --mem-per-gpu=16G --exclusive"),
        ("--mem-per-cpu=5G", "--mem=65536M"),
        ("-t 1:00:00", "--exclusive --time=1:00:00 /usr"),
        ("-t 3:00:00", "--exclusive /usr"),
        ("--export=NONE", "--export=ALL "),
    ],
)
def test_what_fits_is_kept_and_the_form_overrides_the_rest(line, expected):
    assert expected in SLURM.suggestions(slurm_plan(script(line), time_limit_seconds=7200))[0].text


def test_every_resource_directive_gets_a_warning_and_an_overridden_one_becomes_a_comment():
    kept = ["--cpus-per-task=2", "--mem=1G", "--nodes=2", "--ntasks=4", "--ntasks-per-node=2", "--time=5"]
    overridden = ["--mem-per-cpu=1G", "--gres=gpu:8", "--partition=big", "--account=physics"]
    plan = slurm_plan(script(*kept, *overridden))
    found = list(SLURM.check(plan))
    assert {(each.field, each.blocks) for each in found} == {("tasks.0.command", False)}
    for line, each in zip(kept + overridden, found, strict=True):
        assert f"{line} {'fits' if line in kept else 'is overridden'}" in each.message
    assert [str(each) for each in directives.parse(mounted(plan)).directives] == kept


@pytest.mark.parametrize("command", ["python train.py", script("--array=1-4"), script("-N 1", "hetjob")])
def test_what_cannot_run_here_is_an_error(command):
    assert [each.field for each in SLURM.check(slurm_plan(command)) if each.blocks] == ["tasks.0.command"]


def test_output_patterns_become_the_files_name_and_stay_text():
    word = file_name("/o ut/%x-%j.%4j.%N.%u.%%j.$(id)'", "a`b`", "host")
    printed = subprocess.check_output(["/bin/sh", "-c", f"USER=ada; printf %s {word}"], text=True)
    assert printed == "/o ut/a`b`-1.0001.host.ada.%j.$(id)'"


NAMES = ["nodes", "ntasks", "ntasks-per-node", "cpus-per-task", "gpus-per-task", "gres", "mem", "job-name"]
VALUES = st.integers(0, 70).map(str) | st.sampled_from(["gpu:8", "2-4", "", "x", "'$(id); %s'", "9" * 30])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.dictionaries(st.sampled_from(NAMES), VALUES), st.integers(0, 9), st.integers(0, 8))
def test_whatever_a_script_asks_for_the_request_fits_the_cluster(asked, cores, cards):
    text = script(*(f"--{name}={value}" for name, value in asked.items()))
    plan = slurm_plan(text, {"cpu": cores, "accelerators": cards})
    submission = submission_of(plan)
    options = dict(word[2:].partition("=")[::2] for word in shlex.split(submission.line)[1:])
    per_node = -(-int(options["ntasks"]) // 2)
    assert options == submission.options
    assert int(options["ntasks"]) >= int(options["nodes"]) == 2
    assert per_node * int(options["cpus-per-task"]) <= submission.cpus <= max(cores or 256, cards)
    assert per_node * int(options.get("gpus-per-task", 0)) in (0, cards)
    assert not any(each.blocks for each in SLURM.check(plan))


def test_published_scripts_are_read_and_accepted(shared_dir):
    paths = sorted(shared_dir.glob("samples/*.sbatch"))
    assert paths
    for path in paths:
        text = path.read_text()
        plan = slurm_plan(text[text.index("#!") :])
        assert submission_of(plan).header.problems == []
        assert not any(each.blocks for each in SLURM.check(plan))
