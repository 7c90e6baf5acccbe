"""Adds a recipe's behaviours to results, from their transcripts."""

from editor.behaviours import measure
from editor.recipe import Recipe
from editor.rendering import Chat
from editor.transcripts import read_turns
from ledger.metrics import TaskResult, without_behaviours


def derive(chat: Chat, recipe: Recipe, rows: list[TaskResult]) -> list[TaskResult]:
    derived = []
    for row in rows:
        ratios = measure(recipe, read_turns(row.messages), chat) if row.messages else {}
        metrics = without_behaviours(recipe, row).metrics | {n: c for n, (c, _) in ratios.items()}
        weights = {name: per for name, (_, per) in ratios.items()}
        derived.append(row.model_copy(update={"metrics": metrics, "weights": weights}))
    return derived
