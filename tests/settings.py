"""Settings for tests that run inside pytest. The `console` fixture uses the real ones, and real Redis."""

import atexit
import os
import shutil
import tempfile

os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")
os.environ["REDIS_URL"] = ""
os.environ["TRAINSHED_DATA_DIR"] = tempfile.mkdtemp(prefix="trainshed-test-")
atexit.register(shutil.rmtree, os.environ["TRAINSHED_DATA_DIR"], ignore_errors=True)

from portal.settings import *
from portal.settings import DATA_DIR, DATABASES

# A file rather than memory, so that threads wait for each other's writes as they do in production.
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["TEST"] = {"NAME": DATA_DIR / "test.sqlite3"}

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
CHANNEL_LAYERS = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
CELERY_BROKER_URL = "memory://"
SERVESTATIC_AUTOREFRESH = True  # Or every test client would scan the static folders.
