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
        parser.add_argument("--temperature", type=float, default=0, help="0 is greedy")
        parser.add_argument("--outside", action="store_true", help="the tasks are run elsewhere")
        parser.add_argument("--columns", default="", help="of outside results, for claims to name")
        add_member_option(parser)

    def run(self, **options: Any) -> None:
        user, path = accounts.find_member(options["member"]), options["file"]
        name, data = options["name"] or slugify(path.stem), read_bytes(path)
        upload: Upload
        if options["kind"] == "episodes":
            upload = materials.add_dataset(user, name, data)
        else:
            upload = materials.add_evaluation_set(
                user, name, data, **{key: options[key] for key in materials.SetOptions.model_fields}
            )
        self.answer(
            {"name": str(upload), "tasks": upload.tasks}, f"{upload} has {upload.tasks:,} tasks."
        )
