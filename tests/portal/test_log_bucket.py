import pytest
from django.core.exceptions import ImproperlyConfigured

from portal.log_bucket import NAME, log_bucket

GIVEN = {
    "": "s3://logs/a",
    "_ENDPOINT": "https://s3.example/",
    "_ACCESS_KEY": "k",
    "_SECRET_KEY": "swordfish",
}


def read(changes):
    return log_bucket(lambda name: (GIVEN | changes).get(name.removeprefix(NAME), ""))


@pytest.mark.parametrize(
    ("address", "prefix"), [("s3://logs", ""), ("S3://Logs/", ""), ("obs://logs//a/./日志/", "a/日志/")]
)
def test_an_address_gives_the_bucket_and_a_folder(address, prefix):
    found = read({"": address})
    assert (found.prefix, found.storage["bucket"]) == (prefix, "logs")
    assert found.storage["endpoint"] == "https://s3.example" and "swordfish" not in repr(found)


@pytest.mark.parametrize(
    ("name", "value"), [("", "logs"), ("_ENDPOINT", "s3.example"), ("_ENDPOINT", ""), ("_SECRET_KEY", "")]
)
def test_a_wrong_setting_is_named(name, value):
    with pytest.raises(ImproperlyConfigured, match=f"{NAME}{name} "):
        read({name: value})
