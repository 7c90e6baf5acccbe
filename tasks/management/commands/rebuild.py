from argparse import ArgumentParser
from typing import Any

from editor.errors import InputError
from editor.hashing import sha256
from editor.statistics import Statistics
from editor.weights import make_adapters
from ledger import blobs
from ledger.dossier import Dossier
from ledger.management.base import LedgerCommand
from ledger.permissions import find_entry


class Command(LedgerCommand):
    help = "Build an entry's adapters again from its saved statistics, and compare hashes."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", help="such as lab-0001")

    def run(self, **options: Any) -> None:
        dossier = Dossier(find_entry(options["id"]))
        saved = blobs.get(dossier.files.statistics, f"The statistics file of {dossier.entry}")
        rebuilt = make_adapters(dossier.recipe, Statistics.from_bytes(saved))
        files = {
            f"{arm}/{name}": {"recorded": dossier.arms[arm].get(name), "rebuilt": sha256(data)}
            for arm, adapter in rebuilt.items()
            for name, data in adapter.files().items()
        }
        differing = [name for name, found in files.items() if found["recorded"] != found["rebuilt"]]
        self.answer(
            {"id": dossier.entry.slug, "identical": not differing, "files": files},
            f"{len(files) - len(differing)} of the {len(files)} files of {dossier.entry} "
            "were rebuilt byte for byte.",
        )
        if differing:
            raise InputError(f"These differ from the record: {', '.join(differing)}.")
