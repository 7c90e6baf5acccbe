from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from ledger.dossier import Dossier
from ledger.exports import entry_files, write_folder
from ledger.management.base import LedgerCommand
from ledger.permissions import find_entry


class Command(LedgerCommand):
    help = "Write an entry's adapters, data and page to a folder."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", help="such as lab-0001")
        parser.add_argument("folder", type=Path, help="a new or empty folder")

    def run(self, **options: Any) -> None:
        entry, folder = find_entry(options["id"]), options["folder"]
        files = entry_files(Dossier(entry))
        write_folder(files, folder)
        self.answer(
            {"id": entry.slug, "folder": str(folder), "files": sorted(files)},
            f"Exported {entry}. Open {folder / 'index.html'} to read it.",
        )
