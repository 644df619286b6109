"""`trainshed up` as a user meets it: from a wheel, outside the checkout."""

import socket
import subprocess
import sys
import zipfile
from contextlib import closing

import httpx
import psutil
import pytest
import yaml

from tests.harness.console import ROOT, TRAINSHED, Console, clean_environment


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    [wheel] = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(folder / "site")
    # Too long for a socket, and the working folder holds a package with one of our names.
    home = folder / f"my data {'x' * 80}"
    (home / "jobs").mkdir(parents=True)
    (home / "jobs/__init__.py").write_text("raise SystemExit('the wrong jobs')")
    program = [sys.executable, "-P", "-m", "portal"]
    with closing(Console(home, {"PYTHONPATH": str(folder / "site")}, program, migrated=False)) as console:
        console.site = folder / "site"
        console.assets = folder / "site/portal/assets"
        yield console.start()


def trainshed(*arguments, **env):
    argv = [*TRAINSHED, *arguments]
    result = subprocess.run(argv, env=clean_environment() | env, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr


def test_the_wheel_serves_its_own_pages_and_files_and_runs_its_example(installed):
    example = yaml.safe_load((installed.assets / "examples/spirals/job.yaml").read_text())
    job_id = installed.submit(example)
    with closing(installed.session()) as pages:
        assert "Start from an example" in pages.get("/jobs/new/").text
        for name in ("vendor/htmx/htmx.min.js", "vendor/tabler/tabler.min.css", "js/site.js"):
            assert pages.get(f"/static/{name}").content == (installed.assets / "static" / name).read_bytes()
    installed.wait(job_id, "succeeded")
    assert "loss" in installed.final_logs(job_id)


def test_the_clients_wheel_is_a_part_of_the_consoles_and_works_without_the_rest(installed, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={tmp_path}"]
    subprocess.run(build, cwd=ROOT / "client", check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    modules = [name for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".py")]
    assert [name for name in modules if not (installed.site / name).exists()] == []
    program = "import sys; sys.modules.update(django=None, portal=None); import trainshed.cli as c; c.main()"
    env = {"PYTHONPATH": str(wheel), "TRAINSHED_URL": installed.url, "TRAINSHED_TOKEN": installed.token}
    argv = [sys.executable, "-c", program, "run", "echo", "alone"]
    assert subprocess.check_output(argv, env=env, cwd=tmp_path) == b"alone\n"


def test_it_listens_on_loopback_alone_and_keeps_its_keys_private(installed):
    processes = psutil.Process(installed.process.pid).children()
    sockets = [each for process in processes for each in process.net_connections("tcp")]
    listening = {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}
    assert listening == {("127.0.0.1", int(installed.port))}
    for name in ("", "secret-key", "encryption-key"):
        assert (installed.data_dir / name).stat().st_mode & 0o077 == 0


def test_a_second_console_on_the_same_data_is_refused(installed):
    assert "already running" in trainshed("up", "--port=0", TRAINSHED_DATA_DIR=str(installed.data_dir))


def test_a_token_for_nobody_is_refused(installed):
    own = {name: installed.env[name] for name in ("TRAINSHED_DATA_DIR", "DATABASE_URL")}
    assert "no user named 'eve'" in trainshed("token", "eve", **own)


def test_a_killed_redis_is_started_again_and_jobs_still_run(installed, eventually):
    redis = installed.part("redis")
    redis.kill()
    eventually(lambda: installed.part("redis") not in (None, redis))
    eventually(lambda: httpx.get(f"{installed.url}/healthz").is_success)
    job_id = installed.submit(
        {"name": "x", "kind": "single", "tasks": [{"pool": "local", "command": "true"}]}
    )
    installed.wait(job_id, "succeeded")


def test_ctrl_c_ends_every_process_and_the_password_is_shown_once(installed):
    children = psutil.Process(installed.process.pid).children()
    assert len(children) == 4
    assert installed.stop() == 0
    assert not any(child.is_running() for child in children)
    installed.start()
    assert installed.output.count("password") == 1
    assert installed.api.get("me/").json()["username"] == "admin"


def test_a_port_in_use_is_named_before_anything_is_created(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in trainshed("up", f"--port={port}", TRAINSHED_DATA_DIR=str(tmp_path))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("REDIS_URL", "unix:///nowhere/redis.sock"),
        ("DATABASE_URL", "nonsense"),
        ("TRAINSHED_LOCAL_POOL", "maybe"),
        ("TRAINSHED_PUBLIC_URL", "trainshed.example.com"),
        ("TRAINSHED_ENCRYPTION_KEYS", "short"),
    ],
)
def test_a_wrong_setting_stops_the_start_and_is_named(tmp_path, variable, value):
    assert variable in trainshed("up", "--port=0", TRAINSHED_DATA_DIR=str(tmp_path), **{variable: value})
