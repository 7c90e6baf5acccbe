from argparse import ArgumentParser
from typing import Any

from ledger import filing
from ledger.management.acting import EntryCommand
from ledger.models import Entry, User


class Command(EntryCommand):
    help = "File a draft, which seals it."

    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("--park", default="", metavar="ID", help="to park if the quota is full")

    def act(self, user: User, entry: Entry, options: dict[str, Any]) -> None:
        filing.file(user, entry, park=options["park"])
