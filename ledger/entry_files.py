"""Reads a draft from a YAML file."""

from pathlib import Path

from editor.documents import MAX_CHARACTERS, Document, read_yaml
from editor.errors import InputError
from editor.jsonl import read_text
from ledger.drafts import Typed


def read_draft(path: Path, onto: Typed) -> Typed:
    """The file is a recipe alone, or an entry whose `recipe` is text or the name of a file."""
    text = read_text(path, 4 * MAX_CHARACTERS)
    document = read_yaml(text)
    if "kind" in document.data:
        document = Document({"recipe": text})
    elif isinstance(recipe := document.data.get("recipe"), dict):
        message = (
            "Write 'recipe: |' above the recipe, or name its file, so that it is kept as typed."
        )
        raise InputError(document.problem(message, ("recipe",)))
    elif isinstance(recipe, str) and "\n" not in recipe and recipe.endswith((".yaml", ".yml")):
        document.data["recipe"] = read_text(path.parent / recipe, 4 * MAX_CHARACTERS)
    typed = document.parse(Typed)
    return onto.model_copy(update={name: getattr(typed, name) for name in typed.model_fields_set})
