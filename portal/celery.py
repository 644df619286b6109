import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")

app = Celery("trainshed")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()  # Tasks are sent from many threads, and the current app is per thread.
app.autodiscover_tasks()
