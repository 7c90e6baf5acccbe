from argparse import ArgumentParser
from typing import Any

from ledger import accounts, credentials
from ledger.management.acting import add_member_option
from ledger.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Make an API token."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", nargs="?", default="command line", help="what it is for")
        add_member_option(parser)

    def run(self, **options: Any) -> None:
        token = credentials.new_token(accounts.find_member(options["member"]), options["name"])
        self.answer({"token": token}, token)
