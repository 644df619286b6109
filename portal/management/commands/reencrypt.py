from typing import Any

from cryptography.fernet import InvalidToken
from django.apps import apps
from django.core.management.base import BaseCommand, CommandError
from django.db import transaction

from accounts.encryption import EncryptedTextField

BATCH = 200


class Command(BaseCommand):
    help = "Encrypt every stored secret with the first encryption key, so that the others can go."

    def handle(self, *args: Any, **options: Any) -> None:
        count = 0
        for model in apps.get_models():
            fields = [field.name for field in model._meta.fields if isinstance(field, EncryptedTextField)]
            rows = model._base_manager
            keys = list(rows.values_list("pk", flat=True)) if fields else []
            for start in range(0, len(keys), BATCH):
                try:
                    with transaction.atomic():
                        batch = rows.select_for_update().filter(pk__in=keys[start : start + BATCH])
                        count += rows.bulk_update(list(batch.only(*fields)), fields)
                except InvalidToken:
                    raise CommandError(
                        f"No key fits a secret of {model._meta.label}. List the old key after the new one."
                    ) from None
        self.stdout.write(f"Encrypted {count} records with the first key.")
