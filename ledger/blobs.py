"""Files stored under their SHA-256, and checked against it on every read."""

from django.core.exceptions import SuspiciousFileOperation
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from editor.hashing import sha256
from ledger.errors import Damaged


def location(digest: str) -> str:
    return f"{digest[:2]}/{digest}"


def put(data: bytes) -> str:
    digest = sha256(data)
    default_storage.save(location(digest), ContentFile(data))
    return digest


def get(digest: str, what: str = "A stored file") -> bytes:
    try:
        with default_storage.open(location(digest)) as file:
            data = file.read()
    except (FileNotFoundError, IsADirectoryError, SuspiciousFileOperation):
        raise Damaged(f"{what} ({digest[:12]}) is missing. Restore it from a backup.") from None
    if sha256(data) != digest:
        raise Damaged(f"{what} ({digest[:12]}) differs from its hash. Restore it from a backup.")
    return data


def put_all(files: dict[str, bytes]) -> dict[str, str]:
    return {name: put(data) for name, data in files.items()}


def get_all(digests: dict[str, str], what: str) -> dict[str, bytes]:
    return {name: get(digest, f"{what}/{name}") for name, digest in digests.items()}
