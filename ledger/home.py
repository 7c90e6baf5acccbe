"""The folder that holds all of a ledger's state."""

import os
import secrets
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock
from platformdirs import user_data_path


def open_home() -> tuple[Path, str]:
    """The folder and its secret key. Both are made on first use, for their owner's eyes alone."""
    named = os.environ.get("LEDGER_HOME")
    home = Path(named or user_data_path("weight-ledger", appauthor=False)).expanduser().resolve()
    key = home / "secret_key"
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(home / "secret_key.lock"):
            key.touch(mode=0o600)
            if not key.read_text():
                key.write_text(secrets.token_urlsafe(50))
                # The folder may have been there already, open to others.
                home.chmod(0o700)
            return home, key.read_text()
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot keep the ledger in {home}: {error.strerror}. Set LEDGER_HOME to a folder "
            "that you can write to."
        ) from None
