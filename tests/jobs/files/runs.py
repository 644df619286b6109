"""What the tests of real runs share."""

import re
from concurrent.futures import ThreadPoolExecutor

CODE = {
    "hello.sh": b'#!/bin/sh\ncat "my data/\xe6\xa0\x87\xe7\xad\xbe.txt"\n',
    "my data/标签.txt": "猫\n".encode(),
}
# It shows that the code is whole, may be run and may be changed.
USE_CODE = './hello.sh && echo more >>hello.sh && touch "my data/new" new'


def spec(pool, command, code=None, spec_fields=None, **task):
    task = {"pool": pool, "command": command, "code": code, **task}
    if pool != "local":
        task.setdefault("image", "lab/busybox:1")
    return {
        "name": "files",
        "kind": "pytorch",
        "workspace": "default",
        "tasks": [task],
        **(spec_fields or {}),
    }


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        (folder / name).chmod(0o555 if name.endswith(".sh") else 0o444)


def put_objects(s3, prefix, files):
    with ThreadPoolExecutor(8) as threads:
        list(
            threads.map(
                lambda name: s3.client.put_object(Bucket=s3.bucket, Key=prefix + name, Body=files[name]),
                files,
            )
        )


def bucket_storage(s3, **fields):
    keys = {"access_key": s3.key, "secret_key": s3.secret}
    return {
        "name": "bucket",
        "type": "bucket",
        "bucket": s3.bucket,
        "endpoint": s3.endpoint,
        **keys,
        **fields,
    }


def submit_from(page):
    """From the wizard's first step. Returns the job's ID."""
    page.get_by_role("button", name="Review", exact=True).click()
    page.get_by_role("button", name=re.compile("^Submit")).click()
    page.wait_for_url(re.compile(r"/jobs/[a-z0-9]{10}/$"))
    return page.url.split("/")[-2]
