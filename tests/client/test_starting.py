import json
import re
import secrets

import click
import pytest

from tests.harness.console import ROOT
from trainshed import Ambiguous, Client, TrainshedError
from trainshed.cli.output import Failure
from trainshed.cli.overrides import set_value
from trainshed.cli.run import run

RUN = ("run", "--pool=local", "--workspace=default")


def spec(command, **fields):
    task = {"pool": "local", "command": command}
    return {"name": secrets.token_hex(6), "kind": "single", "workspace": "default", "tasks": [task], **fields}


@pytest.fixture
def client(console):
    with Client(console.url, console.token) as client:
        yield client


def test_run_passes_arguments_as_they_are_and_sends_only_changed_code(trainshed, tmp_path):
    (code := tmp_path / "code").mkdir()
    (code / "show.sh").write_text(f'# {secrets.token_hex(8)}\nprintf "%s|" "$@" "$LR"; echo')
    arguments = [*RUN, "--code=code", "--env= LR=a=b", "--", "sh", "show.sh", "two words", "$HOME", "--name"]
    first = trainshed(*arguments)
    assert first.stdout == "two words|$HOME|--name|a=b|\n"
    assert "Uploading 1 file" in first.stderr
    assert "Submitted show:" in first.stderr
    assert "is not sent again" in trainshed(*arguments, "--").stderr
    (code / "show.sh").write_text("echo changed; exit 3")
    assert trainshed(*arguments, exits=1).stdout == "changed\n"


def test_a_clone_keeps_the_secrets_and_takes_the_changes(trainshed, client, monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", "0123456789ab")
    options = ["--secret=HUB_TOKEN", "-p", "LR=0.10", "-l", "Data=V2", "--detach"]
    first = trainshed(*RUN, *options, "echo ${#HUB_TOKEN} $LR $N").stdout.strip()
    assert trainshed("clone", first[:7].upper(), "--set=env.N=007", "--follow").stdout == "12 0.10 007\n"
    again = client.wait(client.clone(first, name="again"))
    assert (again.state, again.labels, list(client.logs(again))) == (
        "succeeded",
        {"data": "V2"},
        ["12 0.10\n"],
    )


def test_an_ambiguous_name_changes_nothing_and_lists_the_candidates(trainshed, client):
    twin = spec("sleep 300")
    twins, other = [client.submit(twin), client.submit(twin)], client.submit(spec("exit 1"))
    refusal = trainshed("delete", other.name, twin["name"], exits=2).stderr
    assert all(job.id in refusal for job in twins)
    with pytest.raises(Ambiguous):
        client.job(twin["name"])
    assert trainshed("wait", f" {other.name.upper()} ", exits=1).stdout == f"{other.id} failed\n"
    assert "is still" in trainshed("wait", twins[0].id, "--timeout=0", exits=124).stderr

    ids = [job.id for job in twins]
    trainshed("label", *ids, "--add", twin["name"])
    assert {job.id for job in client.jobs(label=twin["name"])} == set(ids)
    trainshed("stop", *ids)
    trainshed("wait", *ids, exits=3)
    assert trainshed("delete", *ids, ids[0]).stdout.splitlines() == [f"{each} deleted" for each in ids]


def test_a_sweep_runs_is_compared_and_its_best_output_is_evaluated(trainshed, client, tmp_path):
    training = spec('echo "step 1 loss=$LR"; echo "$LR" >"$OUTPUT_DIR/model"')
    (tmp_path / "job.json").write_text(json.dumps(training))
    result = trainshed("sweep", "job.json", "--vary", "LR=0.3, 0.1,0.2", "--max-running=2", "--follow")
    assert [line.split()[2:] for line in result.stdout.splitlines()[1:]] == [
        ["succeeded", rate, rate] for rate in ("0.3", "0.1", "0.2")
    ]
    assert "Best: trial 2, loss 0.1" in result.stderr

    sweep = client.get_sweep(training["name"])
    jobs = [trial.job for trial in client.trials(sweep)]
    rows = [line.split() for line in trainshed("compare", *jobs).stdout.splitlines()]
    assert rows[3:] == [["loss", "0.3", "0.1", "0.2"], ["parameters.LR", "0.3", "0.1", "0.2"]]
    assert client.wait(sweep.best.job).metrics == {"loss": 0.1}
    assert trainshed(*RUN, "--after", sweep.best.job, 'cat "$INPUT_DIR/model"').stdout == "0.1\n"
    trainshed("delete", "--sweep", sweep.id)
    assert sweep.id not in trainshed("sweeps").stdout


@pytest.mark.parametrize(
    "text",
    [
        "spec: {name: a, kind: single, tasks: [{command: 'true'}]}\r\nparameters: {LR: [1, 2], B: 1..2}\r\n",
        "\ufeffparameters:\n  LR: {min: 1, max: 4}\nspec: {name: a, kind: single, tasks: [{command: ls}]}",
    ],
)
def test_a_file_may_hold_a_whole_sweep(trainshed, text):
    result = trainshed("submit", "-", "--pool=local", "--workspace=default", "--dry-run", input=text.encode())
    assert "The sweep of 4 trials passes its checks" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--env", "LR"], "NAME=VALUE"),
        (["--secret", "A=hunter2"], "takes only a name"),
        (["--secret", "NOT_EXPORTED"], "does not export"),
        (["--mount", "data"], "STORAGE:/PATH"),
        (["--after", "none such"], "No job is called"),
        (["--set", "tasks.5.image=a"], "numbered from 0"),
        (["--set", "tasks.0.imgae=a"], "imgae"),
        (["--memory", "much"], "memory"),
    ],
)
def test_run_names_what_is_wrong(trainshed, arguments, cause):
    assert cause in trainshed(*RUN, *arguments, "true", exits=2).stderr


def test_the_client_raises_each_error_with_its_field(client):
    with pytest.raises(TrainshedError) as refusal:
        client.submit(spec("true", priority="high"))
    assert [each["field"] for each in refusal.value.errors] == ["priority"]


def test_a_shell_completes_commands_and_only_harmless_names(trainshed, client, monkeypatch):
    start = secrets.token_hex(6)
    for name in (f"{start}-a", f"{start} $(reboot)"):
        client.submit(spec("true", name=name))
    assert "_TRAINSHED_COMPLETE" in trainshed("completion", "bash").stdout
    for words, completed in ((f"wait {start}", f"{start}-a"), ("port-f", "port-forward")):
        line = {"COMP_WORDS": f"trainshed {words}", "COMP_CWORD": str(len(words.split()))}
        for name, value in (line | {"_TRAINSHED_COMPLETE": "bash_complete"}).items():
            monkeypatch.setenv(name, value)
        assert trainshed().stdout == f"plain,{completed}\n"


@pytest.mark.parametrize(
    ("assignment", "changed"),
    [
        ("tasks[0].image=a:1.10", {"tasks": [{"image": "a:1.10"}]}),
        ("tasks.0.command=[ -f a ] && b", {"tasks": [{"command": "[ -f a ] && b"}]}),
        ("tasks.0.mounts.0.path=/d", {"tasks": [{"mounts": [{"path": "/d"}]}]}),
        (" curves =[a, no]", {"curves": ["a", "no"]}),
        ("labels.Example.org/Team=a", {"labels": {"example.org/team": "a"}}),
        ("env.EMPTY=", {"env": {"EMPTY": ""}}),
        ("retries=", {"retries": None}),
    ],
)
def test_set_changes_one_value(assignment, changed):
    set_value(given := {"tasks": [{}]}, assignment)
    assert given == {"tasks": [{}]} | changed


@pytest.mark.parametrize("assignment", ["name.first=a", "tasks.image=a", "curves=[a", "=a", "env..A=1"])
def test_set_refuses_what_has_no_place(assignment):
    with click.Context(run), pytest.raises(Failure, match="--set"):
        set_value({"name": "a", "tasks": [{}]}, assignment)


def test_the_manuals_program_runs(trainshed, capsys):
    [program] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    exec(program.replace('"kind"', '"workspace": "default", "kind"'), {})
    assert capsys.readouterr().out == "succeeded 0.001\n\n"
