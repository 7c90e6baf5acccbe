from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from editor.errors import InputError
from ledger import chain
from ledger.dossier import Dossier
from ledger.exports import entry_files, site_files
from ledger.folders import write_folder
from ledger.management.base import LedgerCommand
from ledger.permissions import find_entry


class Command(LedgerCommand):
    help = "Write an entry, or the whole ledger, to a folder that opens offline."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", nargs="?", help="such as lab-0001")
        parser.add_argument("folder", type=Path, help="a new or empty folder")
        parser.add_argument(
            "--all", action="store_true", help="every entry but the drafts, as a site"
        )

    def run(self, **options: Any) -> None:
        if bool(options["id"]) == options["all"]:
            raise InputError("Give an entry's id and a folder, or --all and a folder.")
        folder = options["folder"]
        with chain.snapshot():
            entry = None if options["all"] else find_entry(options["id"])
            digest = write_folder(entry_files(Dossier(entry)) if entry else site_files(), folder)
        self.answer(
            {"id": entry and entry.slug, "folder": str(folder), "hash": digest},
            f"Exported {entry or 'the ledger'}. Open {folder / 'index.html'} to read it.\n"
            f"The folder's hash, for 'verify --head': {digest}",
        )
