from argparse import ArgumentParser
from typing import Any

from ledger import listing
from ledger.management.base import LedgerCommand
from ledger.models import Entry


class Command(LedgerCommand):
    help = "List entries, with the filters of the Entries page."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("q", nargs="?", metavar="WORDS", help="words that must all occur")
        for name in [*listing.Filters.declared_filters][1:]:
            parser.add_argument(f"--{name}")

    def run(self, **options: Any) -> None:
        rows = [
            *listing.rows(
                listing.filtered(
                    Entry.objects.all(),
                    {name: options[name] for name in listing.Filters.declared_filters},
                )
            )
        ]
        lines = (
            f"{r['id']}  {r['state']:<9}  {r['verdict'] or '':<12}  {r['title']}" for r in rows
        )
        self.answer({"entries": rows}, "\n".join(lines) or "There is no such entry.")
