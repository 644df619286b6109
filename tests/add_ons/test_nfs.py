"""Code, mounts and output on the NFS export that LAB_NFS names, which anyone but root may write to."""

import secrets

from tests.jobs.lifecycle.runs import Run, task


def add_storage(console, pool, export, **fields):
    storage = {"name": "nas", "type": "nfs", "server": export.server, "path": export.path}
    console.post(f"pools/{pool}/storage/", storage | fields)


def test_jobs_share_files_on_an_export_that_squashes_root(console, new_cluster, new_pool, nfs):
    pool, folder = new_pool(new_cluster()), f"test-{secrets.token_hex(4)}"
    add_storage(console, pool, nfs)
    mount = {"storage": "nas", "sub_path": f"{folder}/code", "path": "/work"}
    output = {"storage": "nas", "path": f"{folder}/runs"}
    write = 'echo "echo from rank $RANK" >/work/$RANK.sh && echo $RANK >$OUTPUT_DIR/$RANK'
    Run(console, task(pool, write, 2, mounts=[mount], output=output), one_per_node=True).wait("succeeded")

    code = {"source": "volume", "storage": "nas", "path": f"{folder}/code"}
    read = "sh 0.sh; sh 1.sh; cat /work/*/*; touch /work/new || echo refused"
    mount |= {"sub_path": f"{folder}/runs", "read_only": True}
    reader = Run(console, task(pool, f"{{ {read}; }} 2>/dev/null", code=code, mounts=[mount]))
    reader.wait("succeeded")
    assert reader.logs().splitlines() == ["from rank 0", "from rank 1", "0", "1", "refused"]


def test_a_path_that_the_server_does_not_export_is_named(console, new_cluster, new_pool, nfs):
    pool = new_pool(new_cluster())
    add_storage(console, pool, nfs, path="/not/exported")
    Run(console, task(pool, "true", mounts=[{"storage": "nas", "path": "/data"}])).says("/not/exported")
