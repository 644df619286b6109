"""A console whose SQLite file is put back from a backup."""

from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import FOREVER, Run, task


def test_a_restored_database_leaves_newer_local_jobs_running(start_console):
    console = start_console(DATABASE_URL="")
    console.stop()
    backup = {path: path.read_bytes() for path in console.data_dir.glob("*.sqlite3*")}
    newer = Run(console.start(), task("local", FOREVER))
    newer.prints("up")
    console.stop()
    for path in console.data_dir.glob("*.sqlite3*"):
        path.unlink()
    for path, content in backup.items():
        path.write_bytes(content)
    console.start()
    eventually(lambda: console.api.get("pools/local/").json()["superseded"])
    assert console.api.get("pools/local/take-over/").json() == {"instances": [f"{newer.id}-1-0"]}
    console.run("manage", "take_over", "local", "--delete")
    assert not list((console.data_dir / "instances").iterdir())
    assert Run(console, task("local", "true")).released()["state"] == "succeeded"
