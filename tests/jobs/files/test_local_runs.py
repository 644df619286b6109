"""Code, mounts and output on the local pool."""

import json
import socket
from contextlib import closing

from playwright.sync_api import expect

from tests.jobs.files.git_server import TOKEN
from tests.jobs.files.packing import upload, zip_of
from tests.jobs.files.runs import CODE, USE_CODE, spec, submit_from, write_files


def test_code_comes_from_git_a_volume_and_an_upload(console, git_server, tmp_path):
    first = git_server.commit("private", {"train.py": ""})
    git_server.keep_moving("private")
    console.post("git-tokens/", {"name": "local", "server": git_server.url, "token": TOKEN})
    git = {"source": "git", "address": f"{git_server.url}/private", "token": "local"}
    write_files(tmp_path / "it's code", CODE)
    storage = {"name": f"files-{git_server.server_port}", "type": "host", "path": str(tmp_path)}
    console.post("pools/local/storage/", storage)
    place = {"storage": storage["name"], "path": "it's code"}
    mounts = [{"storage": storage["name"], "sub_path": "new/set", "path": "/mnt/data"}]

    retries = {"retries": {"limit": 1, "on_user_error": True, "backoff_seconds": 0}}
    once_more = 'git rev-parse HEAD >>"$OUTPUT_DIR/commits"; env; cat ../*.sh; [ $TRAINSHED_ATTEMPT = 2 ]'
    from_git = console.submit(spec("local", once_more, git, retries, instances=2))
    writing = f'{USE_CODE} && touch mnt/data/written "$OUTPUT_DIR/model"'
    from_volume = console.submit(
        spec("local", writing, {"source": "volume", **place}, mounts=mounts, output=place | {"path": "runs"})
    )
    from_upload = console.submit(
        spec("local", USE_CODE, {"source": "upload", "upload": upload(console, "a.zip", zip_of(CODE))})
    )
    no_ref = console.submit(spec("local", "true", git | {"ref": "mian"}, instances=2))

    for job_id in (from_volume, from_upload):
        console.wait(job_id, "succeeded")
        assert console.final_logs(job_id) == "猫\n"
    assert (tmp_path / "new/set/written").exists()
    assert (tmp_path / "runs" / from_volume / "model").exists()
    assert (tmp_path / "it's code/hello.sh").read_bytes() == CODE["hello.sh"]
    assert "has no branch, tag or commit “mian”" in console.wait(no_ref, "failed")["reason"]

    assert console.wait(from_git, "succeeded")["commits"] == {"local": first}
    commits = console.api.get(f"jobs/{from_git}/output/file/?path=commits").text.split()
    assert len(commits) >= 3  # The first attempt's second instance may be stopped before it writes.
    assert set(commits) == {first} != {git_server.git("private", "rev-parse", "HEAD")}
    assert TOKEN not in console.final_logs(from_git, sources="program,trainshed,fetch")
    with closing(console.session()) as pages:
        fields = {"csrfmiddlewaretoken": pages.cookies["csrftoken"], "workspace": "default"}
        pool_test = pages.post("/pools/local/test-job/", data=fields).headers["Location"].split("/")[-2]
    console.wait(pool_test, "succeeded")
    assert "it's code" in console.final_logs(pool_test)
    console.api.delete(f"pools/local/storage/{storage['name']}/").raise_for_status()


def test_a_job_can_be_stopped_while_its_git_server_hangs(console):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}/r"
        job_id = console.submit(spec("local", "true", {"source": "git", "address": address}))
        with silent.accept()[0] as connection:
            console.post(f"jobs/{job_id}/stop/")
            console.wait(job_id, "stopped")
            assert connection.makefile("rb").read().startswith(b"GET /r/info/refs")  # And git has hung up.


def test_the_examples_model_downloads_from_the_job_page(console, page):
    page.goto("/jobs/new/?example=spirals")
    page.get_by_label("Start command").fill("python3 train.py --epochs 2")
    submit_from(page)
    expect(page.locator("#status .lamp-succeeded")).to_be_visible()
    with page.expect_download() as saved:
        page.get_by_role("link", name="Download model.json").click()
    assert saved.value.suggested_filename == "model.json"
    assert json.loads(saved.value.path().read_text())["epoch"] == 2
    page.get_by_role("button", name="model.json").click()
    expect(page.locator("#output-preview pre")).to_contain_text('"epoch": 2')


def test_a_folder_is_uploaded_from_the_wizard(console, page, tmp_path):
    long_name = "深/" * 30 + "deep.txt"
    write_files(tmp_path / "我的 项目", CODE | {long_name: b"deep\n", ".git/config": b"", "empty": b""})
    page.goto("/jobs/new/?pool=local")
    page.get_by_label("Name", exact=True).first.fill("uploaded")
    page.get_by_label("Start command").fill(f"{USE_CODE} && cat {long_name} && test ! -e .git")
    page.get_by_label("Code directory").select_option("upload")

    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose files or an archive").click()
    chooser.value.set_files({"name": "a.zip", "mimeType": "application/zip", "buffer": zip_of({"../b": b""})})
    expect(page.locator(".upload-status")).to_have_text("The path “../b” may not contain “..”.")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a folder").click()
    chooser.value.set_files(tmp_path / "我的 项目")
    expect(page.locator(".upload-status")).to_contain_text("4 files")
    page.reload()
    expect(page.locator(".upload-status")).to_contain_text("empty, hello.sh, my data/, 深/")

    job_id = submit_from(page)
    console.wait(job_id, "succeeded")
    assert console.final_logs(job_id) == "猫\ndeep\n"
