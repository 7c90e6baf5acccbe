"""Commands that act on one entry, in a member's name."""

from argparse import ArgumentParser
from typing import Any

from ledger import accounts, listing
from ledger.management.base import LedgerCommand
from ledger.models import Entry, User
from ledger.permissions import find_entry


def add_member_option(parser: ArgumentParser) -> None:
    parser.add_argument("--as", dest="member", metavar="NAME", help="default: the first operator")


class EntryCommand(LedgerCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", help="such as lab-0001")
        add_member_option(parser)
        self.add_options(parser)

    def add_options(self, parser: ArgumentParser) -> None:
        """Those of the command itself."""

    def run(self, **options: Any) -> None:
        entry = find_entry(options["id"])
        said = self.act(accounts.find_member(options["member"]), entry, options)
        entry.refresh_from_db()
        self.answer(listing.row(entry), said or f"{entry} is {entry.state}.")

    def act(self, user: User, entry: Entry, options: dict[str, Any]) -> str | None:
        """May give what to say in place of the entry's state."""
        raise NotImplementedError
