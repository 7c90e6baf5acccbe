from argparse import ArgumentParser
from dataclasses import asdict
from typing import Any

from editor.errors import InputError
from ledger.management.base import LedgerCommand
from ledger.results import ResultFile, WhichScore, read_results
from ledger.results.comparing import Pairing, Side, compare
from ledger.results.task_maps import UNNAMED, is_unnamed

IDS_SHOWN = 5


class Command(LedgerCommand):
    help = "Give the paired gain between two files of results, with no entry."
    needs_ledger = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("base", metavar="BASE", help="the results without the edit")
        parser.add_argument("edit", metavar="EDIT", help="the results with the edit")
        parser.add_argument("--score", default="", metavar="COLUMN", help="the column to compare")

    def run(self, **options: Any) -> None:
        score = options["score"]
        base, edit = read(options["base"], score), read(options["edit"], score)
        if score.lower() not in ("", UNNAMED) and is_unnamed(base) and is_unnamed(edit):
            raise InputError(f"Neither file has a column '{score}'. Leave out --score.")
        pairing = compare(base, edit)
        self.answer(document(pairing), report(pairing))


def read(path: str, score: str) -> ResultFile:
    try:
        return read_results(path, score)
    except WhichScore as error:
        choices = " or ".join(f"'{choice}'" for choice in error.choices)
        raise InputError(f"{path}: Say which column is the score: --score {choices}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def document(pairing: Pairing) -> dict[str, Any]:
    gain = pairing.gain
    return {
        "tasks": gain.tasks,
        "won": gain.won,
        "lost": gain.lost,
        "gain": gain.value,
        "low": gain.low,
        "high": gain.high,
        "p": gain.p,
        "unit": pairing.unit,
        "base": asdict(pairing.base),
        "edit": asdict(pairing.edit),
        "warnings": pairing.warnings,
    }


def report(pairing: Pairing) -> str:
    gain = pairing.gain
    digits = "+.2f" if pairing.share else "+.4g"
    lines = [
        f"Paired tasks: {gain.tasks}. The edit won {gain.won} and lost {gain.lost}.",
        f"Gain: {gain.value:{digits}} {pairing.unit} "
        f"(95% interval {gain.low:{digits}} to {gain.high:{digits}}), p = {gain.p:.2g}",
        *describe("Base", pairing.base, pairing.share),
        *describe("Edit", pairing.edit, pairing.share),
        *(f"Warning: {warning}" for warning in pairing.warnings),
    ]
    return "\n".join(lines)


def describe(name: str, side: Side, share: bool) -> list[str]:
    mean = f"{side.mean:.2f}%" if share else f"{side.mean:.6g}"
    lines = [f"{name}: {mean} on the paired tasks ('{side.score_column}', {side.format})"]
    for what, tasks in (
        ("unmatched, left out", side.unmatched),
        ("never run, left out", side.never_run),
        ("with an empty repeat, averaged over the others", side.partly_run),
        ("listed twice, counted once", side.duplicates),
    ):
        if tasks:
            more = f" and {len(tasks) - IDS_SHOWN} more" if len(tasks) > IDS_SHOWN else ""
            lines.append(f"  {len(tasks)} {what}: {', '.join(tasks[:IDS_SHOWN])}{more}")
    return lines
