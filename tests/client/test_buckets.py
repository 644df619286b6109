from tests.pools.test_storage import EMPTY_LISTING


def test_a_bucket_is_added_and_its_temporary_keys_are_renewed(trainshed, console, serve, monkeypatch):
    server = serve(lambda _request: (200, EMPTY_LISTING))
    command = ("bucket", "local", "renewed", "--keys-from-env")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    assert "needs AWS_ACCESS_KEY_ID" in trainshed(*command, exits=2).output

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    for token, options in (("first", ("--bucket=data", f"--endpoint={server.url}")), ("second", ())):
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", f"key-{token}")
        monkeypatch.setenv("AWS_SESSION_TOKEN", token)
        assert trainshed(*command, *options).output == "renewed s3://data/\n"
        assert server.requests[-1].headers["X-Amz-Security-Token"] == token
    console.api.delete("pools/local/storage/renewed/").raise_for_status()
