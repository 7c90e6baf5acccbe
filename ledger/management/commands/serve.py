from argparse import ArgumentParser
from typing import Any

from ledger import accounts, credentials
from ledger.management.base import LedgerCommand
from ledger.models import Queue
from ledger.processes import LocalWorkers, site, stop_on_termination


class Command(LedgerCommand):
    help = "Run the site and local workers."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, help="default: the first free one from 8000")
        parser.add_argument("--host", default="127.0.0.1", help="default: this machine alone")
        parser.add_argument("--no-worker", action="store_true", help="run the site alone")

    def run(self, **options: Any) -> None:
        stop_on_termination()
        address = site(options["host"], options["port"])
        operator = accounts.first_operator()
        text, link = f"The ledger is at {address}/. Ctrl-C stops it.", None
        # Once there is a password, no secret needs to be left in a log.
        if not operator.has_usable_password():
            link = address + credentials.sign_in_path(operator)
            text += f"\nSign in with this link, which works once: {link}"
        with LocalWorkers(*([] if options["no_worker"] else Queue.values)) as workers:
            self.answer({"url": f"{address}/", "link": link}, text)
            workers.tend()
