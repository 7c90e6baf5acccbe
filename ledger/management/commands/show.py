from argparse import ArgumentParser
from typing import Any

from ledger.dossier import Dossier
from ledger.management.base import LedgerCommand
from ledger.permissions import find_entry
from ledger.presenters.document import as_json
from ledger.presenters.plain_text import as_text


class Command(LedgerCommand):
    help = "Print an entry, whole."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", help="such as lab-0001")

    def run(self, **options: Any) -> None:
        dossier = Dossier(find_entry(options["id"]))
        self.answer(as_json(dossier), as_text(dossier))
