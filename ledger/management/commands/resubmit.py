from argparse import ArgumentParser
from typing import Any

from ledger import lifecycle
from ledger.management.acting import EntryCommand
from ledger.models import Entry, User


class Command(EntryCommand):
    help = "Resubmit a parked entry."

    def add_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("--park", default="", metavar="ID", help="to park if the quota is full")

    def act(self, user: User, entry: Entry, options: dict[str, Any]) -> None:
        lifecycle.resubmit(user, entry, options["park"])
