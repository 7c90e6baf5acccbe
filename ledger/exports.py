"""An entry as a folder that opens with no ledger."""

import json
import os
import tempfile
from pathlib import Path

from django.conf import settings
from django.template.loader import render_to_string

from editor.adapter import Files, write_files
from editor.errors import InputError
from ledger.dossier import Dossier
from ledger.presenters.entry import page_context


def entry_files(dossier: Dossier) -> Files:
    files = {
        f"{arm}/{name}": data
        for arm in dossier.arms
        for name, data in dossier.arm_files(arm).items()
    }
    context = page_context(dossier) | {
        "offline": True,
        "stylesheet": (settings.ASSETS / "static" / "ledger.css").read_text(encoding="utf-8"),
    }
    files["index.html"] = render_to_string("entry/export.html", context).encode()
    files["entry.json"] = json.dumps(dossier.as_json(), indent=1, ensure_ascii=False).encode()
    return files


def write_folder(files: Files, target: Path) -> None:
    """Overwrites nothing, and moves the files in only once all are written."""
    try:
        target.mkdir(parents=True, exist_ok=True)
        if any(target.iterdir()):
            raise InputError(f"{target} is not empty. Name a new or an empty folder.")
        with tempfile.TemporaryDirectory(dir=target) as staging:
            write_files(files, Path(staging))
            for path in list(Path(staging).iterdir()):
                os.replace(path, target / path.name)
    except OSError as error:
        raise InputError(f"Cannot write to {target}: {error.strerror}.") from None
