"""Takes in entries that were recorded elsewhere. They get no seal, and cannot be screened."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from editor.documents import MAX_CHARACTERS
from editor.errors import InputError
from editor.hashing import digest, sha256
from editor.jsonl import Source, read_bytes, read_text
from ledger import blobs, chain, drafts, search
from ledger.errors import Conflict
from ledger.markdown_entries import ID, Reading, read_entry
from ledger.models import Entry, Original, Role, State, SuppliedFile, User, Verdict
from ledger.permissions import require

MAX_BYTES = 1_000_000
SUFFIXES = (".md", ".markdown")
# A draft would be hidden from all but whoever imported it, and nothing here screens or promotes it.
STATES = set(State.values) - {State.DRAFT, State.SCREENING, State.PROMOTED}


@dataclass(frozen=True)
class Imported:
    file: str
    status: Literal["imported", "already here", "not an entry", "refused"]
    id: str | None = None
    message: str = ""


def import_files(user: User, files: Iterable[tuple[str, Source]]) -> list[Imported]:
    """A file that is refused does not hold up the others."""
    require(user, Role.OPERATOR, "import entries")
    outcomes: dict[int, Imported] = {}
    waiting = []
    for place, (given, source) in enumerate(files):
        name = given.encode(errors="replace").decode()
        try:
            text = read_text(source, MAX_BYTES)
            if "\0" in text:
                raise InputError(
                    "This holds a NUL character, so it is not UTF-8 text. Save it as UTF-8."
                )
            if reading := read_entry(text, name):
                waiting.append((place, name, text, reading))
                continue
            message = "It has no heading for a hypothesis, a recipe or a prediction."
            outcomes[place] = Imported(name, "not an entry", message=message)
        except InputError as error:
            outcomes[place] = Imported(name, "refused", message=str(error))
    # Those whose own id is free go first, so that no entry that needs a new id takes one of theirs.
    for needs_an_id in (False, True):
        for place, name, text, reading in waiting:
            if place not in outcomes and (needs_an_id or _free_id(reading)):
                outcomes[place] = _import(user, name, text, reading)
    return [outcomes[place] for place in sorted(outcomes)]


def _free_id(reading: Reading) -> str:
    wanted = reading.id.lower() if ID.fullmatch(reading.id) else ""
    return "" if Entry.objects.filter(slug=wanted).exists() else wanted


def import_folder(user: User, path: Path) -> list[Imported]:
    """Also takes each claimed file that lies beside its entry, or in a folder named after it."""
    found = sorted(path.rglob("*")) if path.is_dir() else [path]
    files = [file for file in found if file.suffix.lower() in SUFFIXES and file.is_file()]
    if not files:
        raise InputError(f"There is no Markdown file at {path}.")
    names = [str(file.relative_to(path)) if path.is_dir() else file.name for file in files]
    outcomes = import_files(user, zip(names, files, strict=True))
    for file, outcome in zip(files, outcomes, strict=True):
        if outcome.id:
            _supply_neighbours(user, Entry.objects.get(slug=outcome.id), file)
    return outcomes


def _import(user: User, name: str, text: str, reading: Reading) -> Imported:
    origin = "import:" + digest([line.rstrip() for line in text.strip().splitlines()])
    with chain.locked() as ledger:
        if known := Entry.objects.filter(origin=origin).first():
            return Imported(name, "already here", known.slug)
        namesakes = Entry.objects.filter(imported=True, title=reading.title)
        earlier = next(
            (e for e in namesakes if reading.id and reading_of(e).id == reading.id), None
        )
        entry = Entry(
            slug=_free_id(reading) or drafts.next_slug(ledger),
            author=user,
            imported=True,
            origin=origin,
            parent=earlier,
            state=_known(reading.state, STATES) or State.RECORDED,
            verdict=_known(reading.verdict, Verdict.values),
            byline=reading.author or "unknown",
            base_name=reading.base,
            set_name=reading.evaluation_set,
            title=reading.title,
            **{
                k: reading.text_of(k)[:MAX_CHARACTERS]
                for k in ("hypothesis", "recipe", "prediction")
            },
        )
        made = chain.created(entry)
        original = Original(
            entry=entry,
            file_name=Path(name).name[:255],
            text=text,
            reading=reading.model_dump(mode="json"),
        )
        chain.record("imported", user, entry, made, chain.created(original))
        search.index(entry)
    if earlier:
        return Imported(name, "imported", entry.slug, f"It is a changed {earlier}, which is kept.")
    moved = reading.id and reading.id.lower() != entry.slug
    return Imported(name, "imported", entry.slug, f"Its own id is {reading.id}." if moved else "")


def _known(written: str, values: Iterable[str]) -> str:
    word = re.sub(r"^\W+|\W+$", "", written.lower())
    return word if word in values else ""


def reading_of(entry: Entry) -> Reading:
    return Reading.model_validate(entry.original.reading)


def supply(user: User, entry: Entry, source: Source) -> None:
    """Takes a file if the entry claims its hash."""
    require(user, Role.OPERATOR, "supply a file")
    if not entry.imported:
        raise Conflict(f"{entry} was built here, and has its files.")
    data = read_bytes(source)
    if sha256(data) not in {claimed.sha256 for claimed in reading_of(entry).files}:
        raise InputError(f"This file's SHA-256 is {sha256(data)}, which {entry} does not claim.")
    file = blobs.put(data)
    with chain.locked():
        if not entry.supplied.filter(file=file).exists():
            chain.record(
                "file supplied", user, entry, chain.created(SuppliedFile(entry=entry, file=file))
            )


def _supply_neighbours(user: User, entry: Entry, file: Path) -> None:
    reading, home = reading_of(entry), file.parent.resolve()
    for claimed in reading.files:
        for folder in (file.stem, reading.id, ""):
            path = (home / folder / claimed.path).resolve()
            if path.is_relative_to(home) and os.path.isfile(path):
                with suppress(InputError):
                    supply(user, entry, path)
