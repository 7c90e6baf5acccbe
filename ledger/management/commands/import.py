from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from editor.errors import InputError
from ledger import accounts, imports
from ledger.management.acting import add_member_option
from ledger.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Take in entries that were kept as Markdown files."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, help="a folder, or one file")
        add_member_option(parser)

    def run(self, **options: Any) -> None:
        outcomes = imports.import_folder(accounts.find_member(options["member"]), options["path"])
        lines = [
            f"{o.file}: {o.status}{f' as {o.id}' if o.id else ''}. {o.message}".strip()
            for o in outcomes
        ]
        self.answer({"files": [*map(vars, outcomes)]}, "\n".join(lines))
        if refused := [outcome.file for outcome in outcomes if outcome.status == "refused"]:
            raise InputError(f"Mend these and import again: {', '.join(refused)}.")
