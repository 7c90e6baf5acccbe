from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils.text import slugify

from editor.jsonl import read_bytes
from ledger import accounts, materials
from ledger.management.acting import add_member_option
from ledger.management.base import LedgerCommand
from ledger.models.materials import Upload


class Command(LedgerCommand):
    help = "Add a file of episodes, or an evaluation set."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("kind", choices=("episodes", "tasks"))
        parser.add_argument("file", type=Path)
        parser.add_argument("--name", help="default: the file's")
        parser.add_argument("--max-tokens", type=int, default=256, help="in an answer to a task")
        parser.add_argument("--min-tokens", type=int, default=50, help="for a clean ending")
        add_member_option(parser)

    def run(self, **options: Any) -> None:
        user, path = accounts.find_member(options["member"]), options["file"]
        name, data = options["name"] or slugify(path.stem), read_bytes(path)
        upload: Upload
        if options["kind"] == "episodes":
            upload = materials.add_dataset(user, name, data)
        else:
            upload = materials.add_evaluation_set(
                user, name, data, "", options["max_tokens"], options["min_tokens"]
            )
        self.answer(
            {"name": str(upload), "tasks": upload.tasks}, f"{upload} has {upload.tasks:,} tasks."
        )
