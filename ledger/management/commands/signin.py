from argparse import ArgumentParser
from typing import Any

from ledger import accounts, credentials
from ledger.management.base import LedgerCommand
from ledger.models import Role


class Command(LedgerCommand):
    help = "Print a one-time sign-in link, for a member or a new one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", nargs="?", help="default: the first operator")
        parser.add_argument("--new", choices=Role.labels, help="add the member, with this role")
        parser.add_argument("--url", default="http://127.0.0.1:8000", help="where the site is")

    def run(self, **options: Any) -> None:
        name = options["name"]
        if options["new"]:
            user = accounts.add_member(name or "", accounts.role_named(options["new"]))
        else:
            user = accounts.find_member(name)
        link = options["url"].rstrip("/") + credentials.sign_in_path(user)
        self.answer({"name": user.username, "link": link}, link)
