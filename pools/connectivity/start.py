import secrets

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from kombu.exceptions import OperationalError

from accounts import audit
from accounts.models import User
from pools import validators
from pools.connectivity.report import ConnectivityReport, store
from pools.models import Federation
from pools.tasks import probe_federation


def start(user: User, federation: Federation, image: str = "") -> ConnectivityReport:
    """Hand a test to the worker, unless one is running."""
    if image:
        validators.image(image)
    with transaction.atomic():
        current = ConnectivityReport.of(Federation.objects.select_for_update().get(pk=federation.pk))
        if current and current.state == "running":
            return current
        pools = {pool.name: pool.server for pool in federation.pools.all()}
        if not pools:
            raise ValidationError(_("The federation has no pools to test."))
        report = ConnectivityReport(
            id=secrets.token_hex(4),
            started_at=timezone.now(),
            network=federation.network,
            image=image,
            pools=list(pools),
            servers=pools,
        )
        store(federation, report)
        audit.record(user, "federation.test", federation)
    try:
        probe_federation.delay(federation.pk, report.id)
    except OperationalError as error:
        store(federation, current)
        raise ValidationError(_("The worker cannot be reached. Try again in a moment.")) from error
    return report
