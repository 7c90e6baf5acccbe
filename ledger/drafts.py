"""Drafts. One keeps whatever was typed; what is wrong with it is said, and never costs the text."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from editor.documents import MAX_CHARACTERS, Document, Schema, fault, read_yaml
from editor.errors import InputError
from editor.hashing import digest
from editor.recipe import Recipe
from editor.split import refuse_too_few
from ledger import chain, materials
from ledger.errors import Conflict
from ledger.models import Base, Dataset, Entry, Role, User
from ledger.permissions import require, require_owner
from ledger.predictions import MAX_CLAIMS, Commitment

UNTITLED = "Untitled draft"


def _tidy(text: str) -> str:
    if "\0" in text:
        raise fault("The text holds a NUL character. Remove it.")
    return text.replace("\r\n", "\n")


Text = Annotated[str, Field(max_length=MAX_CHARACTERS), AfterValidator(_tidy)]
Line = Annotated[str, Field(max_length=200), AfterValidator(_tidy)]
Cells = Annotated[dict[Line, Line | None], Field(max_length=20)]


class Typed(Schema):
    """A draft as typed. Only its size is checked."""

    title: Line = ""
    hypothesis: Text = ""
    recipe: Text = ""
    prediction: Text = ""
    claims: list[Cells] = Field([], max_length=MAX_CLAIMS)
    plan: Cells = Field({})

    def fields(self) -> dict[str, Any]:
        return self.model_dump() | {"title": " ".join(self.title.split()) or UNTITLED}


def create(user: User, typed: Typed, origin: str | None = None) -> Entry:
    require(user, Role.AUTHOR, "write a draft")
    with chain.locked() as ledger:
        if origin and (known := Entry.objects.filter(origin=origin).first()):
            return known
        number = (Entry.objects.values_list("id", flat=True).first() or 0) + 1
        slug = f"{ledger.prefix}-{number:04}"
        entry = Entry(id=number, slug=slug, author=user, origin=origin, **typed.fields())
        chain.record("drafted", user, entry, chain.created(entry))
    return entry


def require_draft(user: User, entry: Entry, action: str, revision: int | None = None) -> None:
    require_owner(user, entry, action)
    if not entry.is_draft:
        raise Conflict(f"{entry} is filed and sealed. A changed idea needs a new entry.")
    if revision is not None and revision != entry.revision:
        raise Conflict(f"{entry} was changed elsewhere after you opened it.")


def save(user: User, entry: Entry, typed: Typed, revision: int | None) -> None:
    """`revision` is the one that the text was based on, so two tabs cannot overwrite each other."""
    with chain.locked(entry):
        require_draft(user, entry, "edit", revision)
        changed = {k: v for k, v in typed.fields().items() if v != getattr(entry, k)}
        if changed:
            change = chain.updated(entry, revision=entry.revision + 1, **changed)
            chain.record("edited", user, entry, change, fields=sorted(changed))


@dataclass(frozen=True)
class Resolved:
    """A valid recipe, with the records that it names."""

    recipe: Recipe
    base: Base
    dataset: Dataset

    @property
    def inputs(self) -> str:
        spelt = [self.recipe.as_json(), list(self.recipe.gates)]
        return digest([spelt, self.base.source, self.base.revision, self.dataset.file])


def resolve(text: str) -> Resolved:
    document = read_yaml(text)
    recipe = document.parse(Recipe)
    problems = []
    try:
        base = materials.find_base(recipe.model)
    except InputError as error:
        problems.append(document.problem(str(error), ("model",)))
    try:
        dataset = materials.find_upload(Dataset, recipe.episodes)
        refuse_too_few(dataset.tasks)
    except InputError as error:
        problems.append(document.problem(error.problems[0].message, ("episodes",)))
    if problems:
        raise InputError(*problems)
    return Resolved(recipe, base, dataset)


def commitment(entry: Entry) -> Commitment:
    prose = {"hypothesis": entry.hypothesis, "prediction": entry.prediction}
    lists = {"claims": [_filled(row) for row in entry.claims], "plan": _filled(entry.plan)}
    return Document(_filled(prose) | lists).parse(Commitment)


def _filled(cells: dict[str, Any]) -> dict[str, str]:
    return {key: value for key, value in cells.items() if value and value.strip()}
