"""Adds a recipe's behaviours to results, from their transcripts."""

from editor.behaviours import measure
from editor.recipe import Recipe
from editor.rendering import Chat
from editor.transcripts import read_turns
from ledger.metrics import TaskResult


def derive(chat: Chat, recipe: Recipe, rows: list[TaskResult]) -> list[TaskResult]:
    """A behaviour's name is the recipe's alone, so a column that was posted under it is dropped."""
    derived = []
    for row in rows:
        ratios = measure(recipe, read_turns(row.messages), chat) if row.messages else {}
        found = {name: ratio for name, ratio in ratios.items() if ratio[1]}
        metrics = {
            name: value for name, value in row.metrics.items() if name not in recipe.behaviours
        }
        metrics |= {name: count / per for name, (count, per) in found.items()}
        weights = {name: per for name, (_, per) in found.items()}
        derived.append(row.model_copy(update={"metrics": metrics, "weights": weights}))
    return derived
