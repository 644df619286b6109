import os
import warnings

from celery import Celery, signals
from celery.exceptions import SecurityWarning

from core.broadcasts import start_sender

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")

app = Celery("trainshed")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()  # Tasks are sent from many threads, and the current app is per thread.
app.autodiscover_tasks()


@signals.setup_logging.connect
def keep_djangos_logging(**arguments: object) -> None:
    """Do nothing. Celery sets up logging of its own unless this signal has a receiver."""


def run_worker(threads: int) -> None:
    # Threads, because tasks mostly wait for a cluster.
    options = ["--pool=threads", f"--concurrency={threads}", "--without-gossip", "--without-mingle"]
    warnings.simplefilter("ignore", SecurityWarning)  # It advises a --uid option that we do not have.
    start_sender()
    app.start(["--quiet", "worker", *options, "--without-heartbeat"])
