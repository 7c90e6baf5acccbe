from argparse import ArgumentParser
from typing import Any

from ledger import lifecycle
from ledger.management.acting import EntryCommand
from ledger.models import Entry, User


class Command(EntryCommand):
    help = "Park a waiting entry."

    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("--reason", default="")

    def act(self, user: User, entry: Entry, options: dict[str, Any]) -> None:
        lifecycle.park(user, entry, options["reason"])
