"""Secret values that a program prints are hidden in all that is stored or sent."""

import base64
import json
import subprocess
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.logs.masking import Masker
from jobs.logs.plain import as_shown
from jobs.logs.store import Source
from jobs.watcher import events
from jobs.watcher.collector import splitter
from jobs.watcher.collector.splitter import Splitter
from tests.harness.api_server import stamp
from tests.jobs.lifecycle.runs import Run, task

SECRET = "hf_Zq8kP2vX9mL4tR7w"
AWKWARD = "Zq8k'P2\"vX $9m/L4\\tR&7w密码"
STARS = b"*" * len(SECRET)


class Lines(list):
    """Stands in for a log's writer."""

    def append(self, _rank, source, texts, _times):
        self.extend((source, text) for text in texts)


def split(fragments, *secrets, **options):
    lines = Lines()
    into = Splitter(lines, Masker(secrets), 0, options.pop("source", Source.PROGRAM), **options)
    for fragment in fragments:
        texts = [text + b"\n" for text in fragment.split(b"\n")]
        texts[-1] = texts[-1][:-1]
        into.add([text for text in texts if text], [1] * sum(map(bool, texts)))
        into.show_progress()
    into.close()
    return lines


def text_of(lines):
    return b"".join(text for _source, text in lines)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.lists(st.sampled_from([SECRET, "hf_Zq", "\r", "\n", "损失", "x" * 30]), max_size=20),
    st.integers(1, 50),
)
def test_a_secret_is_masked_wherever_chunks_frames_and_long_lines_break(pieces, size):
    printed = "".join(pieces).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitter, "MAX_LINE_BYTES", 40)
        lines = split([printed[start : start + size] for start in range(0, len(printed), size)], SECRET)

    assert text_of(lines) == printed.replace(SECRET.encode(), STARS)


def from_bash(command):
    run = subprocess.run(
        ["bash", "-c", f"exec 2>&1; {command}"],
        env={"KEY": AWKWARD, "LC_ALL": "C.UTF-8"},
        capture_output=True,
    )
    return run.stdout.decode()


@pytest.mark.parametrize(
    "printed",
    [
        lambda: from_bash("env"),
        lambda: from_bash('set -x; : "Bearer $KEY"'),
        lambda: from_bash("export -p"),
        lambda: repr({"key": AWKWARD}),
        lambda: repr(AWKWARD.encode()),
        lambda: json.dumps({"key": AWKWARD}),
        lambda: f"https://host/?key={quote(AWKWARD, safe='')}",
        lambda: AWKWARD.replace("P2", "\x1b[1mP2\x1b[0m"),
    ],
    ids=["env", "set -x", "export", "repr", "bytes", "JSON", "URL", "colours"],
)
def test_a_secret_is_masked_however_it_is_quoted(printed):
    text = printed().encode()
    masked = as_shown(Masker([AWKWARD]).mask(text).replace(b"\n", b" "))

    assert b"Zq8k" in text
    assert not any(part in masked for part in ("Zq8k", "P2", "7w"))


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_is_masked_in_a_basic_authorization_header(user):
    masked = Masker([SECRET]).mask(base64.b64encode(f"{user}:{SECRET}".encode()))

    assert len(masked.replace(b"*", b"").rstrip(b"=")) <= 7


def test_each_line_of_a_key_and_the_password_in_an_address_are_masked():
    masker = Masker(["BEGIN KEY\r\nMIIEvQIBADAN\r\nEND KEY\r\n", "postgres://me:p%40ssword@db/x"])

    assert masker.mask(b"> MIIEvQIBADAN\nwrong: p@ssword\n") == b"> ************\nwrong: ********\n"


def test_a_secret_that_the_end_of_the_output_cuts_off_is_masked():
    assert text_of(split([b"key=" + SECRET[:-1].encode()], SECRET)) == b"key=" + STARS[1:]


def test_very_short_values_hide_nothing():
    assert Masker(["", " ", "1", "yes"]).mask(b"step 1 yes\n") == b"step 1 yes\n"


def test_a_secret_that_is_part_of_the_wrappers_tag_leaves_sources_apart():
    lines = split(
        [b"[trainshed] Starting.\ntrainshed\n"], "trainshed", source=Source.FETCH, wrapper_follows=True
    )

    assert lines == [(Source.TRAINSHED, b"[trainshed] Starting.\n"), (Source.PROGRAM, b"*********\n")]


@pytest.mark.parametrize(
    "message", [f"bad value {SECRET}", f"{SECRET}{'.' * 985}"], ids=["whole", "shortened"]
)
def test_a_containers_termination_message_is_masked(sim, gpu, message):
    job = sim.submit(secret_env={"KEY": SECRET})
    sim.run()
    sim.server.exit(sim.pods(job)[0], 128, reason="StartError", message=message)
    sim.run()

    said = [
        sim.reason(job),
        job.latest_attempt.instances.get().reason,
        *(each.reason for each in job.events.all()),
    ]
    assert "*" * 15 in said[0]
    assert SECRET[-10:] not in str(said)


def test_a_kubernetes_warning_is_masked(sim, gpu):
    sim.workspace.secret_env = {"KEY": SECRET}
    sim.workspace.save()
    job = sim.submit()
    sim.run()
    warning = {
        "metadata": {"uid": "1", "creationTimestamp": stamp()},
        "involvedObject": {"name": sim.pods(job)[0]["metadata"]["name"]},
        "type": "Warning",
        "message": f"invalid variable KEY={SECRET}",
    }
    events.store(gpu, [events.to_event(warning, gpu.name)])

    assert job.events.get(source="kubernetes").reason == f"invalid variable KEY={STARS.decode()}"


def test_a_secret_in_an_exception_reaches_no_log_diagnosis_or_notice(console):
    command = """env; set -x; python3 -c 'import sys; raise ValueError(sys.argv[1])' "$KEY" """
    run = Run(console, task("local", command), secret_env={"KEY": SECRET})
    job, stars = run.released(), STARS.decode()
    notice = console.shell(
        "from jobs.models import Job; from jobs.lifecycle.notifications.outbox import body;"
        f"print(body(Job.objects.get(pk='{run.id}'), 'failed'))"
    )

    assert f"KEY={stars}\n" in run.logs()
    for said in (job["reason"], console.api.get(f"jobs/{run.id}/diagnosis/").text, notice):
        assert f"ValueError: {stars}" in said and SECRET not in said
    files = [path for path in (console.data_dir / "logs" / run.id).rglob("*") if path.is_file()]
    assert files and not any(SECRET.encode() in path.read_bytes() for path in files)


def test_a_long_secret_is_masked_though_rich_breaks_it_at_the_end_of_the_line():
    secret = base64.b64encode(bytes(range(256)))
    printed = b"token=" + secret[:194] + b"\n" + secret[194:] + b"\n"

    assert len(Masker([secret.decode()]).mask(printed).replace(b"*", b"")) <= len(b"token=\n\n") + 4
