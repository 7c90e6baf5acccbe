"""SHA-256 of bytes, and of JSON values in their canonical form (RFC 8785)."""

import hashlib
from typing import Any

import rfc8785


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def canonical(value: Any) -> bytes:
    return rfc8785.dumps(value)


def digest(value: Any) -> str:
    return sha256(canonical(value))
