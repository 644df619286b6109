"""Secret values go back to the browser encrypted, so that they last from step to step without being shown."""

from cryptography.fernet import InvalidToken

from accounts.encryption import decrypt, encrypt
from accounts.models import User


def seal(user: User, value: str) -> str:
    return encrypt(stamp(user) + value)


def unseal(user: User, sealed: str) -> str | None:
    """Return the value, unless the text was altered or sealed for someone else."""
    try:
        text = decrypt(sealed)
    except (InvalidToken, ValueError):
        return None
    return text.removeprefix(stamp(user)) if text.startswith(stamp(user)) else None


def stamp(user: User) -> str:
    return f"job wizard of user {user.pk}\n"
