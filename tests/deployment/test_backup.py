"""The steps of docs/deployment.md for a backup, a restore and a new encryption key."""

import shutil
import subprocess
from contextlib import closing

import pytest
from cryptography.fernet import Fernet

from tests.harness.console import Console


@pytest.mark.database
def test_a_backup_restored_elsewhere_under_a_new_key_keeps_logs_tokens_and_secrets(start_console, tmp_path):
    task = {"pool": "local", "command": 'printf %s "$HF_TOKEN" | wc -c'}
    spec = {"name": "count", "kind": "single", "tasks": [task]}
    old = start_console()
    old.api.patch("workspaces/default/", json={"secret_env": {"HF_TOKEN": "swordfish"}}).raise_for_status()
    before = old.submit(spec)
    assert old.final_logs(before).strip() == "9"
    old.stop()

    with closing(Console(tmp_path, migrated=False)) as new:
        shutil.copytree(old.data_dir, new.data_dir, symlinks=True)
        if database := old.env["DATABASE_URL"]:
            dump = subprocess.check_output(["pg_dump", "--format=custom", database])
            subprocess.run(["pg_restore", "--dbname", new.env["DATABASE_URL"]], input=dump, check=True)

        key = Fernet.generate_key().decode()
        new.env["TRAINSHED_ENCRYPTION_KEYS"] = f"{key},{(new.data_dir / 'encryption-key').read_text()}"
        new.run("manage", "reencrypt")
        new.env["TRAINSHED_ENCRYPTION_KEYS"] = key
        new.token = old.token
        new.start()
        assert new.final_logs(before).strip() == new.final_logs(new.submit(spec)).strip() == "9"
